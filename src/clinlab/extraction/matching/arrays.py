"""Operations on arrays whose rows have different lengths."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clinlab.extraction.matching.tokens import Ints, Mask


def expand(starts: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """Write out the ranges from `starts`. Gives the number of each item's range, and the item."""
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, np.arange(len(rows)) + (starts - (np.cumsum(counts) - counts))[rows]


def join(keys: NDArray[Any], sorted_keys: NDArray[Any], most: int | None = None) -> tuple[Ints, Ints]:
    """The pairs of places at which the two arrays are equal, with at most `most` pairs for each of `keys`."""
    # Searching in order is several times quicker, because memory is then read in order.
    order = np.argsort(keys)
    starts, ends = np.empty((2, len(keys)), np.int64)
    starts[order], ends[order] = (np.searchsorted(sorted_keys, keys[order], side) for side in ("left", "right"))
    return expand(starts, ends - starts if most is None else np.minimum(ends - starts, most))


def is_among(keys: NDArray[Any], sorted_keys: NDArray[Any]) -> Mask:
    found = np.zeros(len(keys), bool)
    if len(sorted_keys):
        order = np.argsort(keys)
        found[order] = sorted_keys.take(np.searchsorted(sorted_keys, keys[order]), mode="clip") == keys[order]
    return found


def first_of_each(values: NDArray[Any]) -> Ints:
    """The place at which each distinct value first occurs."""
    # np.unique would use a stable sort, which takes several times as long.
    order = np.argsort(values)
    return np.minimum.reduceat(order, np.flatnonzero(starts_a_run(values[order])))


def starts_a_run(values: NDArray[Any]) -> Mask:
    """Whether each value differs from the one before it."""
    return np.append(True, values[1:] != values[:-1])[: len(values)]


def rank_in_run(values: NDArray[Any]) -> Ints:
    """How many equal values come directly before each value."""
    places = np.arange(len(values))
    return places - np.maximum.accumulate(places * starts_a_run(values))


def combined(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.uint64]:
    """One hash for each ordered pair."""
    mixed = (first.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9) + second.astype(np.uint64)
