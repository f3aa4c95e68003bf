"""Combining the retrievers' scores for a concept into one score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float32]

# The values that tuning tries. Of two that do equally well, the earlier one wins.
SHARES = (0.5, 0.6, 0.4, 0.7, 0.3, 0.8, 0.2, 0.9, 0.1, 1.0, 0.0)
DISCOUNTS = (0.0, 0.03, 0.1, 0.2, 0.4, 1.0)
_MAX_TUNING_MENTIONS = 2000
_STANDARD_ERRORS = 2


@dataclass(frozen=True)
class Fusion:
    """Takes the mean or the maximum of the retrievers' scores."""

    kind: str
    retrievers: tuple[str, ...]
    weighted_retriever: str | None = None
    """The retriever that has a share of its own."""
    share: float | None = None
    """That retriever's share of the mean. The others divide the rest. With None, all retrievers have equal shares."""
    train_discount: float = 0.0

    def __call__(self, similarities: Scores) -> Scores:
        """Reduce (blocks, retrievers, ...) to (...). The blocks are the terminology and any training mentions."""
        if len(similarities) == 1:
            return self.across_retrievers(similarities[0])
        return self.across_retrievers(np.maximum(similarities[0], similarities[1] - self.train_discount))

    def across_retrievers(self, scores: Scores) -> Scores:
        """Reduce (retrievers, ...) to (...)."""
        fused: Scores
        if self.kind == "max":
            fused = scores.max(axis=0)
        elif self.share is None:
            fused = scores.mean(axis=0)
        else:
            others = (1 - self.share) / (len(self.retrievers) - 1)
            shares = [self.share if kind == self.weighted_retriever else others for kind in self.retrievers]
            # A share of 0 is skipped, because 0 times the -inf of an empty column would be NaN.
            fused = np.add.reduce([share * each for share, each in zip(shares, scores, strict=True) if share])
        return fused

    def unweighted(self) -> "Fusion":
        """The same fusion with equal shares and no discount."""
        return Fusion(self.kind, self.retrievers)

    def tuned(
        self,
        similarities: Scores,
        is_gold: NDArray[np.bool_],
        shares: Sequence[float | None],
        discounts: Sequence[float],
    ) -> "Fusion":
        """The share and discount that most clearly improve the gold concepts' ranks, or this fusion if none does.

        `similarities` is (blocks, retrievers, mentions, candidates), and `is_gold` is (mentions, candidates).
        """
        rows = np.flatnonzero(is_gold.any(axis=1))
        rows = rows[:: 1 + len(rows) // _MAX_TUNING_MENTIONS]
        similarities, is_gold = similarities[:, :, rows], is_gold[rows]

        def reciprocal_ranks(fusion: Fusion) -> NDArray[np.float64]:
            scores = fusion(similarities)
            return 1 / (scores >= scores[is_gold][:, None]).sum(axis=1)

        before = reciprocal_ranks(self)

        def lower_bound_of_gain(fusion: Fusion) -> float:
            gains = reciprocal_ranks(fusion) - before
            return float(gains.sum() - _STANDARD_ERRORS * np.linalg.norm(gains))

        choices = [replace(self, share=share, train_discount=amount) for share, amount in product(shares, discounts)]
        return max([self, *choices], key=lower_bound_of_gain)
