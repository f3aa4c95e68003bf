"""Bootstrap intervals and paired tests over documents. All figures of a table share one set of resamples."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 1999
_BATCH = 250

DocumentCounts = NDArray[np.float64]
"""An array of shape (2, documents). The figure is the sum of the first row divided by the sum of the second."""


def intervals(counts: Sequence[DocumentCounts]) -> list[tuple[float, float]]:
    """The 95% percentile interval of each figure, when the documents are drawn again with replacement."""
    from scipy.stats import bootstrap

    stacked = np.stack(counts)  # (systems, 2, documents)
    size = stacked.shape[-1]

    def figures(drawn: NDArray, axis: int) -> NDArray:
        times_drawn = np.apply_along_axis(
            np.bincount, axis, drawn.astype(np.intp), minlength=size
        )  # (resamples, documents)
        return ratios(_weighted_sums(times_drawn, stacked)).T

    found = bootstrap(
        (np.arange(size),), figures, n_resamples=RESAMPLES, batch=_BATCH, vectorized=True, method="percentile", rng=0
    )
    low, high = found.confidence_interval
    return list(zip(low.tolist(), high.tolist(), strict=True))


def paired_tests(pairs: Sequence[tuple[DocumentCounts, DocumentCounts]]) -> list[float]:
    """Two-sided p for each pair, from swapping the two systems' answers in documents chosen at random."""
    if not pairs:
        return []
    from scipy.stats import permutation_test

    gaps = np.stack([first - second for first, second in pairs])  # (pairs, 2, documents)
    both = np.stack([(first + second).sum(axis=-1) for first, second in pairs])  # (pairs, 2)

    def distances(signs: NDArray, axis: int) -> NDArray:
        # A sign of -1 swaps a document. Then both + shift and both - shift are twice each system's sums.
        shift = _weighted_sums(signs, gaps)
        # Rounding lets a swap that changes nothing tie with what was observed.
        return np.abs(ratios(both + shift) - ratios(both - shift)).round(12)

    found = permutation_test(
        (np.ones(gaps.shape[-1]),),
        distances,
        permutation_type="samples",
        vectorized=True,
        n_resamples=RESAMPLES,
        batch=_BATCH,
        alternative="greater",
        rng=0,
    )
    return np.atleast_1d(found.pvalue).tolist()


def corrected(p_values: Sequence[float]) -> list[float]:
    """Benjamini-Hochberg adjusted p-values."""
    if not p_values:
        return []
    from scipy.stats import false_discovery_control

    return np.atleast_1d(false_discovery_control(p_values)).tolist()


def _weighted_sums(weights: NDArray, counts: NDArray) -> NDArray:
    """Sum over the documents, which are the last axis of both arrays, once for each row of weights."""
    return np.tensordot(weights.astype(np.float64), counts, axes=(-1, -1))


def ratios(sums: NDArray) -> NDArray:
    """The last axis holds a numerator and a denominator. The ratio is 0 where the denominator is 0."""
    hits, totals = sums[..., 0], sums[..., 1]
    return np.divide(hits, totals, out=np.zeros_like(hits), where=totals > 0)
