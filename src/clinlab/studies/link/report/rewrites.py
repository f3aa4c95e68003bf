"""The `simplification` records of a run's predictions, as arrays."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clinlab.core.records import Retrieval, Simplification, Split
from clinlab.report.runs import Run
from clinlab.scoring.linking import has_one_code

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class RetrievalOutcomes:
    """How one candidate list for each mention did."""

    score: NDArray[np.float64]
    rank: NDArray[np.float64]
    """Infinite where the gold code is not in the list."""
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
    before: RetrievalOutcomes
    after: RetrievalOutcomes
    """With each rewrite that there is."""
    result: RetrievalOutcomes
    """With the rewrites that the run applied."""
    asked: Mask
    documents: NDArray[np.intp]
    """A number for each mention's document."""

    @property
    def reach(self) -> float:
        """The highest threshold whose effect is known: the lowest score above all that the LLM was asked about."""
        scores = self.before.score
        return float(scores[scores > scores[self.asked].max(initial=-np.inf)].min(initial=np.inf))

    def changes_at(self, k: int) -> tuple[Mask, Mask]:
        """The mentions whose gold code entered the top k, and those whose code left it."""
        before, after = self.before.rank <= k, self.result.rank <= k
        return after & ~before, before & ~after

    def counts_at(self, k: int) -> NDArray[np.float64]:
        """For each document: its gold codes in the top k with the rewrites, the same without them, and its mentions."""
        hits = [np.bincount(self.documents, lists.rank <= k) for lists in (self.result, self.before)]
        return np.array([*hits, np.bincount(self.documents)], dtype=float)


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
