"""Find concepts in the abstracts of NCBI Disease train and development, against MedCAT and FastHPOCR.

No system sees an annotation. The times are seconds of CPU on one core.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks.harness import PEERS, Bench, Measured, Row
from benchmarks.scale import ALIASES, write_linking_task
from clinlab.core.cache import StageCache
from clinlab.corpus.document import Document, Span
from clinlab.corpus.reading import read_documents
from clinlab.runs.plan import compose_settings
from clinlab.scoring.extraction import count_note, measures
from clinlab.studies.extract.extractor import with_main_ids
from clinlab.studies.link.data import load_link_data
from clinlab.studies.link.terminologies.hpo import installed_ontology
from clinlab.terminology.concepts import Terminology
from clinlab.terminology.reading import read_terminology

WARM_UP = ["The patient has short stature, seizures and a history of breast cancer (BC)."]


def run(bench: Bench) -> Iterator[Row]:
    settings = compose_settings("link", ["data=ncbi_disease", *bench.root("linking/ncbi_disease")])
    corpus, medic = load_link_data(settings.data, settings.kb, ("train", "validation"), StageCache())
    abstracts = [*corpus.splits["train"], *corpus.splits["validation"]]
    texts = [abstract.text for abstract in abstracts]
    hpo = read_terminology(installed_ontology(), roots=["HP:0000118"])
    # GSC+ has no download, so HPO is timed without a score unless --data has it.
    gsc = Path(bench.data or bench.work, "extraction", "gsc_dev.jsonl")
    phenotypes = list(read_documents(gsc)) if gsc.exists() else []

    scored = [note.text for note in phenotypes]
    done = {system: _find(bench, system, hpo, texts, scored) for system in ("MedCAT", "FastHPOCR", "clinlab")}
    yield from _rows("HPO", done, texts, "GSC+ development", with_main_ids(phenotypes, hpo))
    done = {system: _find(bench, system, medic, texts) for system in ("MedCAT", "clinlab")}
    yield from _rows("MEDIC", done, texts, "NCBI Disease", with_main_ids(abstracts, medic))

    write_linking_task(bench.work, ALIASES)
    done = {"clinlab": _find(bench, "clinlab", read_terminology(bench.work / "terms.tsv", "table"), texts)}
    yield from _rows(f"{ALIASES:,} generated aliases", done, texts, "", [])


def _find(
    bench: Bench, system: str, terminology: Terminology, texts: list[str], scored: list[str] | None = None
) -> Measured:
    """Time a system on `texts`. It gives its mentions in `scored`, or else in those."""
    task = {
        "system": system,
        "concepts": [(concept.id, concept.aliases, concept.parents) for concept in terminology.concepts],
        "ontology": str(installed_ontology()),
        "warm_up": WARM_UP,
        "texts": texts,
        "scored": scored,
    }
    return bench.script(PEERS / "find_concepts.py", task, peer=None if system == "clinlab" else "extractors")


def _rows(
    terminology: str, done: dict[str, Measured], texts: list[str], corpus: str, gold: Sequence[Document]
) -> Iterator[Row]:
    """The rows of building, and then of finding. Ours come once beside each peer, since each row has one ratio."""
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    ours, peers = done["clinlab"], {system: each for system, each in done.items() if system != "clinlab"}

    def quality(output: dict[str, Any]) -> str:
        speed = f"{megabytes / output['find']:.2f} MB/s"
        return f"{speed}, document F1 {_f1(gold, output['found']):.3f} on {corpus}" if gold else speed

    jobs = {"build": f"Build from {terminology}", "find": f"Find {terminology} in {megabytes:.2f} MB"}
    for stage, job in jobs.items():
        for system, each in [*peers.items(), *([] if peers else [("clinlab", ours)])]:
            theirs, our = (quality(side.output) if stage == "find" else "" for side in (each, ours))
            yield Row(job, system, each.output[stage], each.peak_mib, theirs)
            if peers:
                yield Row(job, "clinlab", ours.output[stage], ours.peak_mib, our, each.output[stage])


def _f1(gold: Sequence[Document], found: Sequence[Sequence[tuple[int, int, str]]]) -> float:
    predicted = ([Span(start, end, codes=(code,)) for start, end, code in mentions] for mentions in found)
    return measures(count_note(note.spans, spans) for note, spans in zip(gold, predicted, strict=True))["document"][
        "f1"
    ]
