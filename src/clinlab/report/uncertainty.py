"""Intervals and tests that cover seeds and documents together.

Seeds and documents are crossed random effects, as readers and cases are in the Dorfman-Berbaum-Metz-Hillis method.
A figure's variance has a part from each, and it is judged by Student's t. Resampling cannot take the place of that:
three seeds have too few permutations to reach .05, and a bootstrap of them understates their variance.
"""

from collections.abc import Hashable, Mapping, Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clinlab.report import statistics
from clinlab.report.statistics import DocumentCounts, ratios

CountsBySeed = Mapping[Hashable, DocumentCounts]
"""One system's counts under each seed. A system that no seed changes has only one entry."""
Floats = NDArray[np.float64]


class _Estimate(NamedTuple):
    """A figure or a difference, with what Student's t needs to know of it."""

    value: float
    standard_error: float
    degrees_of_freedom: float


class _Variance(NamedTuple):
    """One part of an estimate's variance."""

    value: float
    degrees_of_freedom: int


def intervals(systems: Sequence[CountsBySeed]) -> list[tuple[float, float]]:
    """The 95% interval of each system's figure, which is its mean over the seeds."""
    fixed = [_only(seeds) for seeds in systems if not varies(seeds)]
    resampled = iter(statistics.intervals(fixed) if fixed else ())
    return [_t_interval(seeds) if varies(seeds) else next(resampled) for seeds in systems]


def p_values(pairs: Sequence[tuple[CountsBySeed, CountsBySeed]]) -> list[float]:
    """Two-sided p for each pair of systems, on the same documents."""
    fixed = [(_only(first), _only(second)) for first, second in pairs if not (varies(first) or varies(second))]
    permuted = iter(statistics.paired_tests(fixed))
    return [_t_test(first, second) if varies(first) or varies(second) else next(permuted) for first, second in pairs]


def varies(seeds: CountsBySeed) -> bool:
    """Whether the seeds gave different counts."""
    first, *others = seeds.values()
    return not all(np.array_equal(first, other) for other in others)


def _only(seeds: CountsBySeed) -> DocumentCounts:
    return next(iter(seeds.values()))


def _t_interval(seeds: CountsBySeed) -> tuple[float, float]:
    from scipy.special import expit, logit, stdtrit

    value, error, freedom = _estimate(seeds, {})
    if not 0 < value < 1:
        return value, value
    # On the logit scale the interval stays between 0 and 1, and is longer on the side that has more room.
    half_width = stdtrit(freedom, 0.975) * error / (value * (1 - value))
    return float(expit(logit(value) - half_width)), float(expit(logit(value) + half_width))


def _t_test(first: CountsBySeed, second: CountsBySeed) -> float:
    from scipy.special import stdtr

    value, error, freedom = _estimate(first, second)
    p = 2 * stdtr(freedom, -abs(value) / error) if error else float(np.isclose(value, 0))
    # If only a few documents differ, and all in one direction, the variance is tiny and the t test is too sure.
    # So p is never lower than a sign test of those documents could give.
    one, other = (np.mean(list(seeds.values()), axis=0) for seeds in (first, second))
    differing = np.count_nonzero(~np.isclose(one, other).all(axis=0))
    return float(min(1.0, max(p, 2 * 0.5**differing)))


def _estimate(first: CountsBySeed, second: CountsBySeed) -> _Estimate:
    """The first system's figure minus the second's. With an empty second, it is the first's figure alone."""
    figures, influences = zip(_jackknife(first), _jackknife(second), strict=True)
    by_document = _mean(influences[0]) - _mean(influences[1])
    documents = np.size(by_document)
    seed_parts = _seed_variances(*figures)
    # The interaction of seeds and documents is part of both variances, so it is subtracted from one of them.
    interaction = sum(part.value for part in _seed_variances(*influences))
    from_documents = max(0.0, float(np.var(by_document, ddof=1)) - interaction) / documents
    from_seeds = sum(part.value for part in seed_parts)
    value, variance = float(_mean(figures[0]) - _mean(figures[1])), from_seeds + from_documents
    if not from_seeds:
        return _Estimate(value, sqrt(variance), documents - 1)
    # Welch's rule joins the seeds of the two systems.
    seed_freedom = from_seeds**2 / sum(part.value**2 / part.degrees_of_freedom for part in seed_parts)
    # That rule would square the shares below, and with three seeds reject up to 8% of true null hypotheses: seeds that
    # agree by chance shrink the error and raise the degrees of freedom at once. Two seeds do so more often still.
    share = from_seeds / variance
    weight = share ** min(1.0, seed_freedom / 2)
    return _Estimate(value, sqrt(variance), 1 / (weight / seed_freedom + (1 - weight) / (documents - 1)))


def _jackknife(seeds: CountsBySeed) -> tuple[dict[Hashable, Floats], dict[Hashable, Floats]]:
    """Each seed's figure, and each document's influence on it: how far its pseudo-value is from their mean."""
    figures, influences = {}, {}
    for seed, counts in seeds.items():
        sums = counts.sum(axis=1)
        without_each = ratios(sums - counts.T)
        figures[seed] = ratios(sums)
        influences[seed] = (len(without_each) - 1) * (without_each.mean() - without_each)
    return figures, influences


def _mean(by_seed: Mapping[Hashable, Floats]) -> Floats:
    return np.asarray(np.mean(list(by_seed.values()), axis=0) if by_seed else 0.0)


def _seed_variances(first: Mapping[Hashable, Floats], second: Mapping[Hashable, Floats]) -> list[_Variance]:
    """The parts of the variance that seeds give to the first mean minus the second. Arrays' variances are averaged.

    One seed gives two systems the same initial weights and order of data, so the seeds that they share are paired.
    """

    def variance(values: Sequence[Floats]) -> float:
        return float(np.var(values, axis=0, ddof=1).mean())

    shared = [first[seed] / len(first) - second[seed] / len(second) for seed in first if seed in second]
    paired = len(shared) if len(shared) > 1 else 0
    parts = [_Variance(paired * variance(shared), paired - 1)] if paired else []
    for own in (list(first.values()), list(second.values())):
        if len(own) > 1:
            parts.append(_Variance((len(own) - paired) * variance(own) / len(own) ** 2, len(own) - 1))
    return parts
