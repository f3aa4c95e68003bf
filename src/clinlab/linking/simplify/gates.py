"""Deciding which rewrites to use: by a threshold, as in the paper, or by a fitted model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clinlab.linking.mentions import Candidates

THRESHOLDS = [step / 20 for step in range(1, 21)]
_STANDARD_ERRORS = 2
_MIN_GAINS_AND_LOSSES = 10


def benefit(gold: NDArray[np.int32], before: Candidates, after: Candidates) -> NDArray[np.float64]:
    """What each rewrite adds to the sum of recall@1 and recall@k, which are the measures that the paper tuned on."""

    def recall_sum(candidates: Candidates) -> NDArray[np.float64]:
        ranks = candidates.ranks(gold)
        return (ranks == 1).astype(np.float64) + (ranks > 0)

    return recall_sum(after) - recall_sum(before)


def helps(benefits: NDArray[np.float64]) -> bool:
    """Whether the gains outweigh the losses by more than chance would explain."""
    return bool(benefits.sum() > _STANDARD_ERRORS * np.sqrt(np.square(benefits).sum()))


def tune_threshold(similarity: NDArray[np.float64], benefits: NDArray[np.float64]) -> float | None:
    """The lowest threshold that has the highest benefit, or None if no threshold helps."""
    helpful = [threshold for threshold in THRESHOLDS if helps(benefits[similarity < threshold])]
    return max(helpful, key=lambda threshold: benefits[similarity < threshold].sum(), default=None)


def describe_change(
    queries: Sequence[str], rewrites: Sequence[str], before: Candidates, after: Candidates
) -> NDArray[np.float64]:
    """(rewrites, features) for a learned gate. Model folders hold weights for the columns, so add new ones last."""
    words = [
        (set(query.lower().split()), set(rewrite.split())) for query, rewrite in zip(queries, rewrites, strict=True)
    ]
    columns: list[Any] = [
        np.ones(len(words)),
        [np.log1p(len(old)) for old, _ in words],
        [np.log1p(len(new)) for _, new in words],
        [len(old & new) / max(1, len(new)) for old, new in words],
    ]
    for one, other in ((before, after), (after, before)):
        scores = np.nan_to_num(one.scores, neginf=0)
        rank_in_other = other.ranks(one.concepts[:, 0])
        columns += [
            np.nan_to_num(one.similarity, neginf=0),
            scores[:, 0],
            scores[:, 0] - scores[:, :2].min(axis=1),
            rank_in_other == 1,
            rank_in_other == 0,
        ]
    return np.column_stack(columns).astype(np.float64)


def fit_gate(features: NDArray[np.float64], benefits: NDArray[np.float64]) -> list[float] | None:
    """Weights whose product with a rewrite's features is positive where it is likelier to help than to harm.

    Returns None if there are too few gains or losses to learn from.
    """
    from sklearn.linear_model import LogisticRegression

    if min((benefits > 0).sum(), (benefits < 0).sum()) < _MIN_GAINS_AND_LOSSES:
        return None
    changed = benefits != 0
    seen = features[changed, 1:]
    mean, spread = seen.mean(axis=0), seen.std(axis=0) + 1e-6
    model = LogisticRegression(C=0.3, max_iter=1000)
    model.fit((seen - mean) / spread, benefits[changed] > 0, sample_weight=np.abs(benefits[changed]))
    weights = model.coef_[0] / spread
    return [float(model.intercept_[0] - weights @ mean), *weights.tolist()]
