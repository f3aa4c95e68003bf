"""Index MEDIC and find candidates for NCBI Disease test, against xMEN."""

from collections.abc import Iterator

from benchmarks.harness import PEERS, Bench, Row
from clinlab.core.cache import StageCache
from clinlab.core.records import SPLITS
from clinlab.corpus.writing import write_documents
from clinlab.modeling.hub import locate
from clinlab.runs.plan import compose_settings
from clinlab.studies.link.data import load_link_data

# These features would give clinlab more to search with than xMEN has, so they are switched off.
NO_EXTRAS = [f"candidates.{key}=false" for key in ("abbreviations", "train_aliases", "composites")]


def run(bench: Bench) -> Iterator[Row]:
    settings = compose_settings("link", ["data=ncbi_disease", "encoder=minilm", *bench.root("linking/ncbi_disease")])
    corpus, terminology = load_link_data(settings.data, settings.kb, SPLITS, StageCache())
    test = corpus.splits["test"]
    mentions = [(note.quote(span), span.codes[0]) for note in test for span in note.spans if len(span.codes) == 1]
    concepts = [
        {"concept_id": concept.id, "canonical_name": concept.name, "aliases": concept.synonyms, "types": []}
        for concept in terminology.concepts
    ]
    write_documents(test, bench.work / "test.jsonl")
    medic = [f"kb.path={bench.data / 'linking/medic/medic_06Jul2012.txt'}"] if bench.data else []
    files = ["data=files", "data.test=test.jsonl", "kb=medic", *medic, "encoder=minilm", "export=false"]
    ours = bench.study("link", "candidates", *files, *NO_EXTRAS)

    task = {"encoder": str(locate(settings.encoder).folder), "concepts": concepts, "mentions": [m for m, _ in mentions]}
    peer = bench.script(PEERS / "xmen_search.py", task, peer="xmen")
    found = list(zip((terminology.resolve(code) for _, code in mentions), peer.output["ranked"], strict=True))
    recall = {f"recall@{k}": sum(gold in ranked[:k] for gold, ranked in found) / len(found) for k in (1, 64)}

    for stage, job in [("index", "Index MEDIC"), ("search", f"Find candidates for {len(found)} mentions")]:
        theirs, our = (
            ", ".join(f"{name} {figures[name]:.3f}" for name in recall) if stage == "search" else ""
            for figures in (recall, ours.output["metrics"]["test"])
        )
        yield Row(job, "xMEN", peer.output[stage], peer.peak_mib, theirs)
        yield Row(job, "clinlab", ours.output["seconds"][stage], ours.peak_mib, our, peer.output[stage])
