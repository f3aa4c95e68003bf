"""Tag the NCBI and BC5CDR test sets with one trained model, against transformers' batched pipeline."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Bench, Row
from benchmarks.quality import disease_f1

_SCRIPT = Path(__file__).with_name("tag_notes.py")


def run(bench: Bench) -> Iterator[Row]:
    sites = ["data=disease_federation", "data.include=[ncbi,bc5cdr]", *bench.root("ner")]
    bench.study("ner", "tagger", *sites, "strategy=pooled", "rounds=10", "evaluate=validation", "data.limit=2000")
    notes = [note for site in bench.disease_sites() for note in site.splits["test"]]
    task = {"model": str(bench.work / "tagger" / "model"), "texts": [note.text for note in notes]}
    systems = {
        "pipeline": {"dtype": "float32"},
        "pipeline, bf16 and sorted by length": {"dtype": "bfloat16", "sort": True},
        "clinlab": {"precision": bench.precision},
    }
    peer_seconds: list[float] = []
    for system, options in systems.items():
        done = bench.script(_SCRIPT, task | options)
        quality = f"F1 {disease_f1(notes, done.output['spans']):.3f}"
        best_peer = min(peer_seconds) if system == "clinlab" else None
        yield Row(f"Tag {len(notes):,} sentences", system, done.output["seconds"], done.peak_mib, quality, best_peer)
        peer_seconds.append(done.output["seconds"])
