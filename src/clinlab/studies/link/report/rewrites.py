"""The `simplification` records of a run's predictions, as arrays."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clinlab.core.records import Retrieval, Simplification, Split
from clinlab.report.runs import Run
from clinlab.report.statistics import DocumentCounts
from clinlab.scoring.linking import has_one_code

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class RetrievalOutcomes:
    """How well the search did for each mention. Each array has one entry for each mention."""

    score: NDArray[np.float64]
    """The top similarity."""
    rank: NDArray[np.float64]
    """The gold code's place, from 1. It is infinite where the code is not among the candidates."""
    tokens: NDArray[np.int64]

    @classmethod
    def of(cls, retrievals: Sequence[Retrieval]) -> "RetrievalOutcomes":
        return cls(
            np.array([found["score"] or 0.0 for found in retrievals]),
            np.array([found["rank"] or np.inf for found in retrievals], dtype=float),
            np.array([found["tokens"] for found in retrievals]),
        )


@dataclass(frozen=True)
class RewriteOutcomes:
    """How well the search did for the mentions of one split, without and with their rewrites."""

    before: RetrievalOutcomes
    after: RetrievalOutcomes
    """With every rewrite that the LLM gave, whether or not the run applied it."""
    result: RetrievalOutcomes
    """With the rewrites that the run applied."""
    asked: Mask
    """Whether the LLM was asked about each mention."""
    documents: NDArray[np.intp]
    """A number for each mention's document."""

    @property
    def highest_known_threshold(self) -> float:
        """A higher threshold would simplify mentions that the LLM was not asked about, so its effect is unknown."""
        scores = self.before.score
        return float(scores[scores > scores[self.asked].max(initial=-np.inf)].min(initial=np.inf))

    def changes_at(self, k: int) -> tuple[Mask, Mask]:
        """The mentions whose gold code entered the top k, and those whose code left it."""
        before, after = self.before.rank <= k, self.result.rank <= k
        return after & ~before, before & ~after

    def counts_at(self, k: int, outcomes: RetrievalOutcomes) -> DocumentCounts:
        """For each document, its gold codes in the top k and its mentions."""
        return np.array([np.bincount(self.documents, outcomes.rank <= k), np.bincount(self.documents)], dtype=float)


def threshold_of(run: Run) -> float | None:
    """The similarity under which a run simplified a mention, as it was given or tuned."""
    given = run.config.get("simplify.threshold")
    return given if isinstance(given, int | float) else run.get("details", "simplification", "threshold")


def read_rewrites(run: Run) -> dict[Split, RewriteOutcomes]:
    records: dict[Split, list[Simplification]] = defaultdict(list)
    documents: dict[Split, list[str]] = defaultdict(list)
    for row in run.predictions():
        if "simplification" in row and has_one_code(row):
            records[row["split"]].append(row["simplification"])
            documents[row["split"]].append(row["document"])
    return {
        split: RewriteOutcomes(
            RetrievalOutcomes.of([record["before"] for record in found]),
            RetrievalOutcomes.of([record["after"] or record["before"] for record in found]),
            RetrievalOutcomes.of([(record["applied"] and record["after"]) or record["before"] for record in found]),
            np.array([record["after"] is not None for record in found]),
            np.unique(documents[split], return_inverse=True)[1],
        )
        for split, found in records.items()
    }
