"""Batches of like length."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def batches_by_length(lengths: Sequence[int] | NDArray[np.integer], max_tokens: int) -> list[NDArray[np.intp]]:
    """Positions of sequences, longest first, in batches that hold at most `max_tokens` even when padded."""
    sizes = np.asarray(lengths, dtype=np.int64)
    order = np.argsort(-sizes, kind="stable")
    batches, start = [], 0
    while start < len(order):
        count = max(1, max_tokens // max(1, int(sizes[order[start]])))
        batches.append(order[start : start + count])
        start += count
    return batches
