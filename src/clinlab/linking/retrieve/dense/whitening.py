"""Shrinking the directions in which the names of one concept differ (within-class covariance normalisation).

If a corpus words its mentions differently from the terminology, this removes that difference from the vectors. It has
a closed form, so nothing is trained.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

_RIDGE = 0.01
_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Whitening:
    """A linear map that is applied to the vectors of both aliases and queries."""

    centre: Vectors
    matrix: Vectors

    @classmethod
    def fit(cls, centre: Vectors, mentions: Vectors, synonyms: Vectors) -> Self:
        """`mentions` and `synonyms` are (strings, dimensions) differences from the means of their concepts."""
        scatters = [(differences.T @ differences).astype(float) for differences in (mentions, synonyms)]
        normalised = [scatter * len(scatter) / max(scatter.trace(), 1e-6) for scatter in scatters]
        # All the synonyms together weigh as much as one mention for each dimension.
        mention_count, dimensions = mentions.shape
        variances, axes = np.linalg.eigh(np.average(normalised, axis=0, weights=(mention_count, dimensions)))
        return cls(centre, (axes / np.sqrt(variances + _RIDGE)).astype(np.float32))

    def __call__(self, vectors: Vectors) -> Vectors:
        whitened = np.empty_like(vectors)
        for start in range(0, len(vectors), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            whitened[rows] = unit_length((vectors[rows] - self.centre) @ self.matrix)
        return whitened


def unit_length(vectors: Vectors) -> Vectors:
    """The vectors, each scaled to a length of 1. A vector of zeros stays as it is."""
    scaled: Vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
    return scaled
