"""Grouping sequences of similar length into batches."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def batches_by_length(lengths: Sequence[int] | NDArray[np.integer], max_tokens: int) -> list[NDArray[np.intp]]:
    """The positions of the sequences in each batch, longest first. A padded batch holds at most `max_tokens`."""
    sizes = np.asarray(lengths, dtype=np.int64)
    order = np.argsort(-sizes, kind="stable")
    batches, start = [], 0
    while start < len(order):
        count = max(1, max_tokens // max(1, int(sizes[order[start]])))
        batches.append(order[start : start + count])
        start += count
    return batches
