"""One score for a concept, from each retriever's scores for its aliases and for its training mentions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float32]

SHARES = (0.5, 0.6, 0.4, 0.7, 0.3, 0.8, 0.2, 0.9, 0.1, 1.0, 0.0)
DISCOUNTS = (0.0, 0.03, 0.1, 0.2, 0.4, 1.0)
_TUNING_MENTIONS = 2000


@dataclass(frozen=True)
class Fusion:
    kind: str
    retrievers: tuple[str, ...]
    dense_share: float | None = None
    """Of the mean; the other retrievers divide the rest. None gives all the same."""
    train_discount: float = 0.0

    def __call__(self, parts: Scores) -> Scores:
        """`parts` is (source, retriever, ...). The sources are the terminology and, if there is a second, examples."""
        return self.across(parts[0] if len(parts) == 1 else np.maximum(parts[0], parts[1] - self.train_discount))

    def across(self, scores: Scores) -> Scores:
        """`scores` is (retriever, ...)."""
        fused: Scores
        if self.kind == "max" or self.dense_share is None:
            fused = scores.max(axis=0) if self.kind == "max" else scores.mean(axis=0)
        else:
            rest = (1 - self.dense_share) / (len(self.retrievers) - 1)
            shares = [self.dense_share if kind == "dense" else rest for kind in self.retrievers]
            fused = np.add.reduce([share * each for share, each in zip(shares, scores, strict=True) if share])
        return fused

    def plain(self) -> "Fusion":
        return Fusion(self.kind, self.retrievers)

    def tuned(
        self, parts: Scores, right: NDArray[np.bool_], shares: Sequence[float | None], discounts: Sequence[float]
    ) -> "Fusion":
        """The choice that most surely raises the right concepts' reciprocal ranks, or this one if none does."""
        rows = np.flatnonzero(right.any(axis=1))
        rows = rows[:: 1 + len(rows) // _TUNING_MENTIONS]
        parts, right = parts[:, :, rows], right[rows]

        def reciprocal_ranks(fusion: Fusion) -> NDArray[np.float64]:
            scores = fusion(parts)
            return 1 / (scores >= scores[right][:, None]).sum(axis=1)

        before = reciprocal_ranks(self)

        def sure_gain(fusion: Fusion) -> float:
            gains = reciprocal_ranks(fusion) - before
            return float(gains.sum() - 2 * np.linalg.norm(gains))

        choices = [replace(self, dense_share=share, train_discount=less) for share, less in product(shares, discounts)]
        return max([self, *choices], key=sure_gain)
