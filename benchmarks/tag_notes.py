"""One side of the tagging benchmark. The time leaves out imports, loading and a first small batch."""

import json
import sys
from pathlib import Path
from time import perf_counter

from transformers import pipeline

from clinlab.modeling.settings import TrainerSettings
from clinlab.studies.ner.tagger import Tagger

task = json.loads(Path(sys.argv[1]).read_text())

if "precision" in task:
    tagger = Tagger.load(task["model"], TrainerSettings(precision=task["precision"]))

    def tag(texts: list[str]) -> list[list[tuple[int, int]]]:
        return [[(span.start, span.end) for span in note.spans] for note in tagger.predict(texts)]

else:
    peer = pipeline("token-classification", task["model"], aggregation_strategy="first", dtype=task["dtype"])

    def tag(texts: list[str]) -> list[list[tuple[int, int]]]:
        ordered = sorted(texts, key=len) if task.get("sort") else texts
        found = dict(zip(ordered, peer(ordered, batch_size=32), strict=True))
        return [[(int(span["start"]), int(span["end"])) for span in found[text]] for text in texts]


tag(task["texts"][:8])
start = perf_counter()
spans = tag(task["texts"])
Path(sys.argv[2]).write_text(json.dumps({"seconds": perf_counter() - start, "spans": spans}))
