"""Searching one block's vectors."""

import os
import sys
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from math import isqrt
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from clinlab.linking.aliases import Block
from clinlab.linking.encoding.nearest import ExactSearch
from clinlab.linking.retrieve.base import NO_ALIAS, Hits
from clinlab.linking.retrieve.dense.whitening import Vectors

Integers = NDArray[np.integer]

_ALWAYS_EXACT = 1000
"""A smaller terminology has too few vectors to train an index on."""
_LISTS_PROBED = 1 / 8


@dataclass
class BlockVectors:
    block: Block
    vectors: Vectors
    aliases: Integers
    """The alias of each vector."""
    rows: Integers
    """The vector of each of the block's aliases: its own, or that of one with the same words."""
    device: torch.device | None = None
    index: Any = None
    """An index of faiss, for inexact search."""

    def add_index(self, kind: str) -> None:
        """Both inexact kinds keep a byte for each number; approximate also reads only the nearest of many lists."""
        if kind == "exact" or len(self.vectors) < _ALWAYS_EXACT:
            return
        import faiss

        if sys.platform == "darwin":
            # There, faiss brings an OpenMP runtime of its own, whose threads crash beside PyTorch's.
            os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "True")
            faiss.omp_set_num_threads(1)
        lists = isqrt(len(self.vectors))
        layout = f"IVF{lists},SQ8" if kind == "approximate" else "SQ8"
        self.index = faiss.index_factory(self.vectors.shape[1], layout, faiss.METRIC_INNER_PRODUCT)
        if kind == "approximate":
            self.index.cp.min_points_per_centroid, self.index.cp.max_points_per_centroid = 1, 64
            self.index.nprobe = max(1, round(lists * _LISTS_PROBED))
        self.index.train(self.vectors)
        self.index.add(self.vectors)

    def nearest(self, queries: Vectors, depth: int) -> Hits:
        depth = min(depth, len(self.vectors))
        if self.index is None:
            scores, rows = self._exact(queries, depth)
        else:
            _, rows = self.index.search(queries, depth)
            scores = products(queries, self.vectors, rows)
        return Hits(np.where(rows < 0, NO_ALIAS, self.aliases[rows]), scores)

    @cached_property
    def _exact(self) -> ExactSearch:
        return ExactSearch(self.vectors, self.device)

    def row_of(self, string: str) -> int | None:
        place = bisect_left(self.block.strings, string)
        return int(self.rows[place]) if self.block.strings[place : place + 1] == [string] else None

    def holds(self, aliases: Integers) -> NDArray[np.bool_]:
        return (aliases >= self.block.start) & (aliases < self.block.start + len(self.rows))

    def rows_of(self, aliases: Integers) -> Integers:
        return self.rows[aliases - self.block.start]


def products(queries: Vectors, vectors: Vectors, chosen: Integers) -> Vectors:
    """Each query's inner products with its own row of chosen vectors; -inf for row -1."""
    found = np.full(chosen.shape, -np.inf, np.float32)
    # One query's vectors fit the processor's cache, which makes this loop faster than gathering them all.
    for query, rows, wanted, scores in zip(queries, chosen, chosen >= 0, found, strict=True):
        scores[wanted] = vectors[rows[wanted]] @ query
    return found
