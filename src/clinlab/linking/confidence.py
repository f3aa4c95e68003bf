"""The probability that a link is right."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logsumexp
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from clinlab.linking.mentions import NO_CANDIDATE, Candidates

_MIN_LINKS = 10
"""Calibration needs at least this many right links, and as many wrong ones."""
_SHARPNESS = 20.0


@dataclass(frozen=True)
class Calibration:
    """A logistic model of the first candidate's score, its lead over the others, and whether it is an exact match."""

    weights: list[float]
    bias: float

    @classmethod
    def fit(cls, retrieved: Candidates, final: Candidates, right: NDArray[np.bool_]) -> Self | None:
        """`retrieved` is before reranking, and `final` after it. Returns None if there are too few links."""
        if min(right.sum(), (~right).sum()) < _MIN_LINKS:
            return None
        features = _features(retrieved, final)
        scaler = StandardScaler().fit(features)
        model = LogisticRegression().fit(scaler.transform(features), right)
        weights = model.coef_[0] / scaler.scale_
        return cls(weights.tolist(), float(model.intercept_[0] - weights @ scaler.mean_))

    def __call__(self, retrieved: Candidates, final: Candidates) -> NDArray[np.float64]:
        confidence = expit(_features(retrieved, final)[:, : len(self.weights)] @ self.weights + self.bias)
        return np.where(final.concepts[:, 0] == NO_CANDIDATE, 0.0, confidence)


def _features(retrieved: Candidates, final: Candidates) -> NDArray[np.float64]:
    """(mentions, features). Model folders hold weights for these columns, so add new ones only at the end.

    A reranker's probabilities do not show whether any candidate fits at all, so the retrieval scores are used too.
    """
    # The extra column of zeros is the runner-up of a mention that has only one candidate.
    before, after = (np.pad(each.scores.clip(min=0).astype(float), ((0, 0), (0, 1))) for each in (retrieved, final))
    winner_score = np.take_along_axis(before, (retrieved.ranks(final.concepts[:, 0]) - 1)[:, None], axis=1)[:, 0]
    log_softmax_share = _SHARPNESS * winner_score - logsumexp(_SHARPNESS * before, axis=1)
    lead = np.sqrt((after[:, 0] - after[:, 1]).clip(min=0))
    # A single exact match is reliable even if a near miss scores almost as high.
    is_only_exact_match = retrieved.exact.sum(axis=1) == 1
    return np.column_stack(
        [retrieved.similarity, winner_score, log_softmax_share, after[:, 0], lead, is_only_exact_match]
    )
