"""Shrinking the directions in which the names of one concept differ (within-class covariance normalisation).

It is found in closed form. Where mentions are worded unlike the terminology, it takes that wording out of the vectors.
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
    centre: Vectors
    matrix: Vectors

    @classmethod
    def fit(cls, centre: Vectors, mentions: Vectors, synonyms: Vectors) -> Self:
        """Fit on differences from the concepts' means. The synonyms count for one mention in each dimension."""
        scatters = [(part.T @ part).astype(float) for part in (mentions, synonyms)]
        scaled = [each * len(each) / max(each.trace(), 1e-6) for each in scatters]
        scatter = np.average(scaled, axis=0, weights=mentions.shape)
        variances, axes = np.linalg.eigh(scatter)
        return cls(centre, (axes / np.sqrt(variances + _RIDGE)).astype(np.float32))

    def __call__(self, vectors: Vectors) -> Vectors:
        whitened = np.empty_like(vectors)
        for start in range(0, len(vectors), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            whitened[rows] = unit((vectors[rows] - self.centre) @ self.matrix)
        return whitened


def unit(vectors: Vectors) -> Vectors:
    units: Vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
    return units
