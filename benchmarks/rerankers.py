"""Train and apply both rerankers on the same NCBI Disease mentions and 64 candidates, and print their speed as JSON.

python benchmarks/rerankers.py [--mentions N] [OVERRIDES]

Overrides are those of `clinlab link`, such as trainer.precision=32-true. The corpus and MEDIC are read from
CLINLAB_TEST_DATA if it is set, and are otherwise downloaded.
"""

import argparse
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np
import torch

from clinlab.linking.extraction import extract_mentions
from clinlab.linking.mentions import NO_CANDIDATE, Candidates, Mention, gold_concepts
from clinlab.linking.rerank.fitting import fit_reranker
from clinlab.linking.search import CandidateSearch
from clinlab.linking.workbench import Workbench
from clinlab.modeling.fitting import Fitting
from clinlab.modeling.hardware import choose_hardware
from clinlab.pipelines.link.data import load_link_data
from clinlab.pipelines.link.settings import LinkSettings
from clinlab.runs.composing import compose_settings
from clinlab.store.cache import StageCache
from clinlab.terminology.concepts import Terminology

CANDIDATES = 64
KINDS = ("pairwise", "shared")


@dataclass(frozen=True)
class Sample:
    terminology: Terminology
    mentions: list[Mention]
    candidates: Candidates


def link_settings(overrides: Sequence[str] = ()) -> LinkSettings:
    """NCBI Disease with TF-IDF candidates: what is timed does not depend on how they were found."""
    given = ["data=ncbi_disease", "candidates=tfidf", f"candidates.k={CANDIDATES}", "backbone=minilm"]
    if data := os.environ.get("CLINLAB_TEST_DATA"):
        given += [f"data.root={data}/linking/ncbi_disease", f"kb.path={data}/linking/medic/medic_06Jul2012.txt"]
    settings: LinkSettings = compose_settings("link", [*given, *overrides])
    return settings


def draw_sample(count: int, overrides: Sequence[str] = ()) -> Sample:
    """Training mentions with a full list of candidates that holds the right one, so that none is left out."""
    settings = link_settings(overrides)
    cache = StageCache(settings.cache_dir)
    corpus, terminology = load_link_data(settings.data, settings.kb, ["train", "validation"], cache)
    mentions = extract_mentions(corpus.splits["train"], terminology, abbreviations=False)
    found = CandidateSearch(terminology, [], settings.candidates, settings.encoder, None, Workbench(cache))(mentions)
    usable = (found.ranks(gold_concepts(mentions, terminology)) > 0) & (found.concepts != NO_CANDIDATE).all(axis=1)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(usable))[:count]
    return Sample(terminology, [mentions[row] for row in rows], found[rows])


def measure(kind: str, sample: Sample, overrides: Sequence[str] = ()) -> dict[str, float]:
    """Mentions a second in one epoch of training, and in reranking. Loading and saving the model are left out."""
    alike = [f"reranker.k={CANDIDATES}", "reranker.deduplicate=false", "reranker.epochs=1"]
    settings = link_settings([f"reranker={kind}", *alike, *overrides])
    train = (sample.mentions, sample.candidates)
    with TemporaryDirectory() as empty:
        fitting = Fitting(StageCache(Path(empty)), settings.trainer)
        reranker = fit_reranker(
            settings.reranker, settings.backbone, settings.optimizer, sample.terminology, train, None, fitting
        )
        start = perf_counter()
        reranker.rerank(*train, sample.terminology)
        applying = perf_counter() - start
    trained = reranker.details["counts"]["train"]["trained_on"] * reranker.settings.epochs
    return {"train": trained / fitting.stopwatch.seconds["train"], "apply": len(sample.mentions) / applying}


def compare(count: int, overrides: Sequence[str] = ()) -> dict[str, Any]:
    sample, settings = draw_sample(count, overrides), link_settings(overrides)
    speeds = {kind: measure(kind, sample, overrides) for kind in KINDS}
    return {
        "mentions": len(sample.mentions),
        "candidates": CANDIDATES,
        "backbone": settings.backbone.name,
        "hardware": asdict(choose_hardware(settings.trainer)) | {"threads": torch.get_num_threads()},
        "mentions_per_second": speeds,
        "shared_over_pairwise": {job: speeds["shared"][job] / speed for job, speed in speeds["pairwise"].items()},
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--mentions", type=int, default=32)
    parser.add_argument("overrides", nargs="*")
    arguments = parser.parse_args()
    print(json.dumps(compare(arguments.mentions, arguments.overrides), indent=2))
