"""Cosine similarity of an encoder's vectors, searched with faiss."""

from collections.abc import Sequence
from functools import cached_property, partial
from math import isqrt
from pathlib import Path
from typing import TYPE_CHECKING

import faiss
import numpy as np
from numpy.typing import NDArray
from safetensors.torch import load_file

from clinlab.linking.retrieve.base import Hits, Materials, Retriever, shifted, side_by_side
from clinlab.linking.workbench import Arrays
from clinlab.modeling.hardware import choose_hardware

if TYPE_CHECKING:
    from clinlab.linking.retrieve.encoder import Encoder

Vectors = NDArray[np.float32]

_ALWAYS_EXACT = 1000
"""A smaller terminology has too few vectors to train an index on."""
_LISTS_PROBED = 1 / 8


class Dense(Retriever):
    reads_pairs = True

    def __init__(self, materials: Materials) -> None:
        super().__init__(materials)
        assert materials.model
        self._folder = materials.model.folder
        self._hardware = choose_hardware(materials.bench.trainer)
        encoder = materials.encoder
        self._int8 = encoder.int8 and self._hardware.accelerator == "cpu"
        self._encoding = (
            materials.model.key,
            encoder.pooling,
            encoder.max_tokens,
            self._hardware.precision,
            self._int8,
        )
        self.key = (self._encoding, materials.settings.index)

    def prepare(self) -> None:
        self._vectors = [
            self.materials.bench.index(
                f"{block.name}-vectors", (self._encoding, block.key), partial(self._encode, block.strings), _mapped
            )["vectors"]
            for block in self.aliases.blocks
        ]
        self._index = _inexact_index(self._vectors[0], self.materials.settings.index)

    def represent(self, queries: Sequence[str]) -> Vectors:
        for block, vectors in zip(self.aliases.blocks[1:], self._vectors[1:], strict=True):
            if set(queries) <= set(block.strings):
                return vectors[np.searchsorted(np.array(block.strings, object), np.array(queries, object))]
        encode = partial(self._encode, queries)
        return self.materials.bench.result("query-vectors", (self._encoding, queries), encode)["vectors"]

    def search(self, queries: Vectors, depth: int) -> Hits:
        found = []
        for block, vectors in zip(self.aliases.blocks, self._vectors, strict=True):
            if self._index is not None and block.start == 0:
                _, aliases = self._index.search(queries, min(depth, len(vectors)))
                scores = _products(queries, vectors, aliases)
            else:
                scores, aliases = faiss.knn(queries, vectors, min(depth, len(vectors)), faiss.METRIC_INNER_PRODUCT)
            found.append(Hits(shifted(aliases, block.start), scores))
        return side_by_side(found)

    def score(self, queries: Vectors, rows: NDArray[np.integer], aliases: NDArray[np.integer]) -> Vectors:
        scores = np.empty(len(rows), np.float32)
        for block, vectors in zip(self.aliases.blocks, self._vectors, strict=True):
            inside = (aliases >= block.start) & (aliases < block.start + len(vectors))
            filled = np.bincount(rows[inside], minlength=len(queries))
            mask = np.arange(filled.max()) < filled[:, None]
            table = np.full(mask.shape, -1)
            table[mask] = aliases[inside] - block.start
            scores[inside] = _products(queries, vectors, table)[mask]
        return scores

    def _encode(self, strings: Sequence[str]) -> Arrays:
        return {"vectors": self._encoder.encode(strings, self.materials.bench.trainer)}

    @cached_property
    def _encoder(self) -> "Encoder":
        with self.materials.bench.stopwatch("load"):
            # Lightning and transformers take seconds to import, which a cached run is spared.
            from clinlab.linking.retrieve.encoder import Encoder

            return Encoder(self._folder, self.materials.encoder, self._hardware.dtype, int8=self._int8)


def _mapped(file: Path) -> Arrays:
    # Unlike the NumPy loader, this one maps the file into memory, so parallel jobs share one copy.
    return {name: tensor.numpy() for name, tensor in load_file(file).items()}


def _products(queries: Vectors, vectors: Vectors, chosen: NDArray[np.integer]) -> Vectors:
    """Each query's inner products with its own row of chosen vectors, without gathering them. Skips -1."""
    products = np.empty(chosen.shape, np.float32)
    arrays = [products, np.ascontiguousarray(queries), vectors, np.ascontiguousarray(chosen, np.int64)]
    faiss.fvec_inner_products_by_idx(*map(faiss.swig_ptr, arrays), vectors.shape[1], *chosen.shape)
    return products


def _inexact_index(vectors: Vectors, kind: str) -> faiss.Index | None:
    """An index of a byte for each number, which approximate also divides into lists, of which it reads the nearest."""
    if kind == "exact" or len(vectors) < _ALWAYS_EXACT:
        return None
    lists = isqrt(len(vectors))
    layout = f"IVF{lists},SQ8" if kind == "approximate" else "SQ8"
    index = faiss.index_factory(vectors.shape[1], layout, faiss.METRIC_INNER_PRODUCT)
    if kind == "approximate":
        index.cp.min_points_per_centroid, index.cp.max_points_per_centroid = 1, 64
        index.nprobe = max(1, round(lists * _LISTS_PROBED))
    index.train(vectors)
    index.add(vectors)
    return index
