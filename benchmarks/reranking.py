"""Train and apply rerankers on the same NCBI Disease mentions and 64 candidates, against xMEN's cross-encoder."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

from benchmarks.harness import PEERS, Bench, Row
from clinlab.core.cache import StageCache
from clinlab.linking.from_documents import extract_mentions
from clinlab.linking.index_store import IndexStore
from clinlab.linking.mentions import NO_CANDIDATE, Candidates, Mention, gold_concepts
from clinlab.linking.rerank.fitting import fit_reranker
from clinlab.linking.search import CandidateSearch
from clinlab.modeling.fitting import TrainingContext
from clinlab.modeling.hub import locate
from clinlab.runs.plan import compose_settings
from clinlab.studies.link.data import load_link_data
from clinlab.studies.link.settings import LinkSettings
from clinlab.terminology.concepts import Terminology

CANDIDATES = 64
MENTIONS = 8
"""xMEN needs tens of seconds for each mention on a CPU. With so few, our start-up weighs more than in a real run."""
KINDS = ("pairwise", "shared")


@dataclass(frozen=True)
class Sample:
    """The mentions and candidates that every reranker is timed on."""

    terminology: Terminology
    mentions: list[Mention]
    candidates: Candidates


def link_settings(bench: Bench, *overrides: str) -> LinkSettings:
    """NCBI Disease with TF-IDF candidates. The times do not depend on how the candidates were found."""
    given = ["data=ncbi_disease", "candidates=tfidf", f"candidates.k={CANDIDATES}", "backbone=minilm"]
    settings: LinkSettings = compose_settings("link", [*given, *bench.root("linking/ncbi_disease"), *overrides])
    return settings


def draw_sample(settings: LinkSettings) -> Sample:
    """Training mentions with a full list of candidates that holds the right one, so that none is left out."""
    cache = StageCache(settings.cache_dir)
    corpus, terminology = load_link_data(settings.data, settings.kb, ["train", "validation"], cache)
    mentions = extract_mentions(corpus.splits["train"], terminology, abbreviations=False)
    found = CandidateSearch(terminology, [], settings.candidates, settings.encoder, None, IndexStore(cache))(mentions)
    usable = (found.ranks(gold_concepts(mentions, terminology)) > 0) & (found.concepts != NO_CANDIDATE).all(axis=1)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(usable))[:MENTIONS]
    return Sample(terminology, [mentions[row] for row in rows], found[rows])


def measure(bench: Bench, kind: str, sample: Sample) -> dict[str, float]:
    """Mentions per second, in one epoch of training and in reranking. Loading and saving the model are left out."""
    alike = [f"reranker.k={CANDIDATES}", "reranker.deduplicate=false", "reranker.epochs=1"]
    settings = link_settings(bench, f"reranker={kind}", *alike, f"trainer.precision={bench.precision}")
    train = (sample.mentions, sample.candidates)
    with TemporaryDirectory() as empty:
        fitting = TrainingContext(StageCache(Path(empty)), settings.trainer)
        reranker = fit_reranker(
            settings.reranker, settings.backbone, settings.optimizer, sample.terminology, train, None, fitting
        )
        start = perf_counter()
        reranker.rerank(*train, sample.terminology)
        applying = perf_counter() - start
    trained = reranker.details["counts"]["train"]["trained_on"] * reranker.settings.epochs
    return {"train": trained / fitting.stopwatch.seconds["train"], "apply": len(sample.mentions) / applying}


def run(bench: Bench) -> Iterator[Row]:
    settings = link_settings(bench)
    sample = draw_sample(settings)
    mentions = []
    for mention, places, scores in zip(
        sample.mentions, sample.candidates.concepts, sample.candidates.scores, strict=True
    ):
        concepts = [sample.terminology.concepts[place] for place in places]
        mentions.append(
            {
                "context_left": mention.document.text[: mention.span.start],
                "mention": mention.text,
                "context_right": mention.document.text[mention.span.end :],
                "label": mention.gold,
                "candidates": [concept.id for concept in concepts],
                "synonyms": [concept.aliases for concept in concepts],
                "types": [concept.types for concept in concepts],
                "scores": scores.tolist(),
            }
        )
    task = {"model": str(locate(settings.backbone).folder), "mentions": mentions}
    peer = bench.script(PEERS / "xmen_rerank.py", task, peer="xmen")
    speeds = {kind: measure(bench, kind, sample) for kind in KINDS}
    for stage, seconds in peer.output.items():
        job = f"{stage.title()} a reranker, {MENTIONS} mentions"
        yield Row(job, "xMEN", seconds, peer.peak_mib)
        for kind in KINDS:
            yield Row(job, f"clinlab {kind}", MENTIONS / speeds[kind][stage], None, peer_seconds=seconds)
