"""Cosine similarity of an encoder's vectors, searched with faiss."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import isqrt
from pathlib import Path
from typing import TYPE_CHECKING

import faiss
import numpy as np
from numpy.typing import NDArray
from safetensors.torch import load_file

from clinlab.linking.aliases import Aliases, Block
from clinlab.linking.retrieve.base import NO_ALIAS, Hits, Materials, Retriever, side_by_side
from clinlab.linking.retrieve.int8 import runs_int8
from clinlab.linking.workbench import Arrays
from clinlab.modeling.hardware import choose_hardware

if TYPE_CHECKING:
    from clinlab.linking.retrieve.encoder import Encoder

Vectors = NDArray[np.float32]
Integers = NDArray[np.integer]

_WORD = re.compile(r"\w+")
_ALWAYS_EXACT = 1000
"""A smaller terminology has too few vectors to train an index on."""
_LISTS_PROBED = 1 / 8


@dataclass(frozen=True)
class _Shelf:
    """One block's vectors."""

    block: Block
    vectors: Vectors
    aliases: Integers
    """The alias of each vector."""
    rows: Integers
    """The vector of each of the block's aliases: its own, or that of one with the same words."""
    index: faiss.Index | None

    def nearest(self, queries: Vectors, depth: int) -> Hits:
        depth = min(depth, len(self.vectors))
        if self.index is None:
            scores, rows = faiss.knn(queries, self.vectors, depth, faiss.METRIC_INNER_PRODUCT)
        else:
            _, rows = self.index.search(queries, depth)
            scores = _products(queries, self.vectors, rows)
        return Hits(np.where(rows < 0, NO_ALIAS, self.aliases[rows]), scores)

    def row_of(self, string: str) -> int | None:
        place = bisect_left(self.block.strings, string)
        return int(self.rows[place]) if self.block.strings[place : place + 1] == [string] else None


class Dense(Retriever):
    reads_pairs = True

    def __init__(self, materials: Materials) -> None:
        super().__init__(materials)
        assert materials.model
        encoder = materials.encoder
        self._folder = materials.model.folder
        self._hardware = choose_hardware(materials.bench.trainer)
        self._int8 = encoder.int8 and self._hardware.accelerator == "cpu" and runs_int8()
        self._encoding = (materials.model.key, encoder.pooling, encoder.max_tokens, self._hardware, self._int8)
        self.key = (self._encoding, encoder.skip_inverted, materials.settings.index)

    def prepare(self) -> None:
        self._shelves = [self._shelf(block) for block in self.aliases.blocks]

    def represent(self, queries: Sequence[str]) -> Vectors:
        listed, *learnt = self._shelves
        for shelf in learnt:
            if None not in (rows := [shelf.row_of(query) for query in queries]):
                return shelf.vectors[np.array(rows)]
        encode = partial(self._encode, queries)
        vectors = self.materials.bench.result("query-vectors", (self._encoding, queries), encode)["vectors"]
        # A query that is an alias takes that alias's vector, and so matches it fully even if it was skipped.
        for place, query in enumerate(queries):
            if (row := listed.row_of(query)) is not None:
                vectors[place] = listed.vectors[row]
        return vectors

    def search(self, queries: Vectors, depth: int) -> Hits:
        return side_by_side([shelf.nearest(queries, depth) for shelf in self._shelves])

    def score(self, queries: Vectors, rows: Integers, aliases: Integers) -> Vectors:
        scores = np.empty(len(rows), np.float32)
        for shelf in self._shelves:
            places = aliases - shelf.block.start
            inside = (places >= 0) & (places < len(shelf.rows))
            counts = np.bincount(rows[inside], minlength=len(queries))
            filled = np.arange(counts.max()) < counts[:, None]
            chosen = np.full(filled.shape, -1)
            chosen[filled] = shelf.rows[places[inside]]
            scores[inside] = _products(queries, shelf.vectors, chosen)[filled]
        return scores

    def _shelf(self, block: Block) -> _Shelf:
        listed = block.start == 0
        skips = listed and self.materials.encoder.skip_inverted
        kept, rows = np.unique(
            _stand_ins(self.aliases) if skips else np.arange(len(block.strings)), return_inverse=True
        )
        strings = self.aliases.strings[block.start + kept].tolist()
        encode = partial(self._encode, strings)
        vectors = self.materials.bench.index(f"{block.name}-vectors", (self._encoding, strings), encode, _mapped)[
            "vectors"
        ]
        index = _inexact_index(vectors, self.materials.settings.index) if listed else None
        return _Shelf(block, vectors, block.start + kept, rows, index)

    def _encode(self, strings: Sequence[str]) -> Arrays:
        return {"vectors": self._encoder.encode(strings, self.materials.bench.trainer)}

    @cached_property
    def _encoder(self) -> "Encoder":
        with self.materials.bench.stopwatch("load"):
            # Lightning and transformers take seconds to import, which a cached run is spared.
            from clinlab.linking.retrieve.encoder import Encoder

            return Encoder(self._folder, self.materials.encoder, self._hardware.dtype, int8=self._int8)


def _stand_ins(aliases: Aliases) -> Integers:
    """For each of the terminology's aliases, the one with fewest commas among those of the same words and concepts."""
    strings, concepts = aliases.blocks[0].strings, aliases.sense_concepts.tolist()
    bounds = aliases.first_senses.tolist()
    chosen: dict[tuple[object, ...], int] = {}
    stand_ins = np.empty(len(strings), np.int64)
    for alias in np.argsort([string.count(",") for string in strings], stable=True).tolist():
        words = " ".join(sorted(_WORD.findall(strings[alias])))
        stand_ins[alias] = chosen.setdefault((words, *concepts[bounds[alias] : bounds[alias + 1]]), alias)
    return stand_ins


def _mapped(file: Path) -> Arrays:
    # Unlike the NumPy loader, this one maps the file into memory, so parallel jobs share one copy.
    return {name: tensor.numpy() for name, tensor in load_file(file).items()}


def _products(queries: Vectors, vectors: Vectors, chosen: Integers) -> Vectors:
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
