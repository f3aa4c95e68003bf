"""Exact search by inner product, on a CPU or a GPU.

It does not use faiss, whose wheel for macOS brings an OpenMP runtime that crashes when PyTorch's is loaded too.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Vectors = NDArray[np.float32]

_QUERIES_AT_ONCE, _VECTORS_AT_ONCE = 512, 32_768
_GROUP_SIZE = 8


class ExactSearch:
    """Finds the vectors with the highest inner products by comparing each query with all of them."""

    def __init__(self, vectors: Vectors, device: torch.device | None = None) -> None:
        """The vectors are copied to a GPU if they take less than half of its free memory."""
        fits = device is not None and device.type == "cuda" and 2 * vectors.nbytes < torch.cuda.mem_get_info(device)[0]
        self._device = device if fits else None
        self._vectors = self._on_device(vectors)

    def __call__(self, queries: Vectors, depth: int) -> tuple[Vectors, NDArray[np.int64]]:
        """The scores and rows of each query's `depth` nearest vectors, best first."""
        scores, rows = np.empty((len(queries), depth), np.float32), np.empty((len(queries), depth), np.int64)
        with torch.autocast((self._device or torch.device("cpu")).type, enabled=False):
            for start in range(0, len(queries), _QUERIES_AT_ONCE):
                part = slice(start, start + _QUERIES_AT_ONCE)
                scores[part], rows[part] = (each.cpu().numpy() for each in self._search(queries[part], depth))
        return scores, rows

    def _search(self, queries: Vectors, depth: int) -> tuple[Tensor, Tensor]:
        placed_queries, scores, rows = self._on_device(queries), [], []
        for start in range(0, len(self._vectors), _VECTORS_AT_ONCE):
            best, columns = _highest(
                torch.as_tensor(placed_queries @ self._vectors[start : start + _VECTORS_AT_ONCE].T), depth
            )
            scores.append(best)
            rows.append(columns + start)
        best, places = torch.cat(scores, dim=1).topk(depth)
        return best, torch.cat(rows, dim=1).gather(1, places)

    def _on_device(self, vectors: Vectors) -> Any:
        # On AMD's CPUs, NumPy multiplies about 1.5 times as fast as PyTorch.
        return torch.tensor(vectors, device=self._device) if self._device else vectors


def _highest(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The highest scores of each row and their columns, in any order."""
    groups, left_over = divmod(scores.shape[1], _GROUP_SIZE)
    if left_over or groups < count:
        return scores.topk(min(count, scores.shape[1]), sorted=False)
    # The columns are divided into groups: group g has the columns g, g + groups, g + 2 * groups and so on.
    # The best scores all lie in the groups with the highest maxima, and taking maxima is much quicker than topk.
    grouped = scores.unflatten(1, (_GROUP_SIZE, groups))
    chosen = grouped.amax(dim=1).topk(count, sorted=False).indices
    shortlist = grouped.gather(2, chosen[:, None].expand(-1, _GROUP_SIZE, -1))  # (rows, group size, count)
    best, places = shortlist.flatten(1).topk(count, sorted=False)
    place_in_group, group = places // count, chosen.gather(1, places % count)
    return best, place_in_group * groups + group
