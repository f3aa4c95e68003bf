"""Searching one block's vectors with faiss."""

from bisect import bisect_left
from dataclasses import dataclass
from math import isqrt

import faiss
import numpy as np
from numpy.typing import NDArray

from clinlab.linking.aliases import Block
from clinlab.linking.retrieve.base import NO_ALIAS, Hits
from clinlab.linking.retrieve.whitening import Vectors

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
    index: faiss.Index | None = None

    def add_index(self, kind: str) -> None:
        """Both inexact kinds keep a byte for each number; approximate also reads only the nearest of many lists."""
        if kind == "exact" or len(self.vectors) < _ALWAYS_EXACT:
            return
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
            scores, rows = faiss.knn(queries, self.vectors, depth, faiss.METRIC_INNER_PRODUCT)
        else:
            _, rows = self.index.search(queries, depth)
            scores = products(queries, self.vectors, rows)
        return Hits(np.where(rows < 0, NO_ALIAS, self.aliases[rows]), scores)

    def row_of(self, string: str) -> int | None:
        place = bisect_left(self.block.strings, string)
        return int(self.rows[place]) if self.block.strings[place : place + 1] == [string] else None

    def holds(self, aliases: Integers) -> NDArray[np.bool_]:
        return (aliases >= self.block.start) & (aliases < self.block.start + len(self.rows))

    def rows_of(self, aliases: Integers) -> Integers:
        return self.rows[aliases - self.block.start]


def products(queries: Vectors, vectors: Vectors, chosen: Integers) -> Vectors:
    """Each query's inner products with its own row of chosen vectors, without gathering them; -inf for row -1."""
    found = np.empty(chosen.shape, np.float32)
    arrays = [found, np.ascontiguousarray(queries), vectors, np.ascontiguousarray(chosen, np.int64)]
    faiss.fvec_inner_products_by_idx(*map(faiss.swig_ptr, arrays), vectors.shape[1], *chosen.shape)
    return found
