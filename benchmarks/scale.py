"""Time linking and NER on generated data, at the papers' sizes and at a tenth of those."""

from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from random import Random

from benchmarks.harness import Bench, Row
from clinlab.core.cache import StageCache
from clinlab.core.records import SPLITS
from clinlab.corpus.document import Document, Span
from clinlab.corpus.writing import write_documents
from clinlab.runs.plan import compose_settings
from clinlab.studies.link.data import load_link_data

ALIASES, ALIASES_OF_A_CONCEPT = 1_080_000, 9
MENTIONS = {"train": 6_843, "validation": 1_433, "test": 2_848}
NOTES = 320_000


def run(bench: Bench) -> Iterator[Row]:
    for share in (0.1, 1):
        aliases = round(ALIASES * share)
        done = bench.study("link", f"link-{aliases}", *write_linking_task(bench.work, aliases), "export=false")
        quality = f"recall@64 {done.output['metrics']['test']['recall@64']:.3f}"
        yield Row(f"Link to {aliases:,} generated aliases", "clinlab", done.seconds, done.peak_mib, quality)
    for share in (0.1, 1):
        notes = round(NOTES * share)
        done = bench.study("ner", f"ner-{notes}", f"data.simulator.us.train={notes}", "rounds=5", "export=false")
        yield Row(f"Five rounds on {notes:,} simulated notes", "clinlab", done.seconds, done.peak_mib)


def write_linking_task(folder: Path, aliases: int) -> list[str]:
    """Write concepts whose names are random words of the Human Phenotype Ontology, and mentions that reword them."""
    settings = compose_settings("link", [])
    _, ontology = load_link_data(settings.data, settings.kb, SPLITS, StageCache())
    words = sorted({word for concept in ontology.concepts for word in concept.name.lower().split() if word.isalpha()})
    random = Random(0)
    random.shuffle(words)
    frequencies = list(accumulate(1 / (rank + 20) for rank in range(len(words))))

    def draw(count: int) -> list[str]:
        return random.choices(words, cum_weights=frequencies, k=count)

    def reword(core: list[str]) -> str:
        return " ".join(random.sample([*core, *draw(1)], len(core) + 1))

    cores = [draw(random.randint(2, 3)) for _ in range(aliases // ALIASES_OF_A_CONCEPT)]
    with (folder / "terms.tsv").open("w") as terms:
        terms.write("code\tterm\n")
        terms.writelines(f"C{n}\t{reword(core)}\n" for n, core in enumerate(cores) for _ in range(ALIASES_OF_A_CONCEPT))
    for split, count in MENTIONS.items():
        mentions = [(f"C{n}", reword(cores[n])) for n in random.choices(range(len(cores)), k=count)]
        notes = (
            Document(f"{split}{n}", text, (Span(0, len(text), "Finding", (code,)),))
            for n, (code, text) in enumerate(mentions)
        )
        write_documents(notes, folder / f"{split}.jsonl")
    splits = [f"data.{split}={split}.jsonl" for split in MENTIONS]
    return ["data=files", *splits, "kb.path=terms.tsv", "kb.format=table", "encoder=minilm"]
