"""Cosine similarity of an encoder's vectors."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache, partial
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors.torch import load_file
from scipy.sparse import csr_array

from clinlab.core.cache import StageCache
from clinlab.linking.aliases import Aliases, Block
from clinlab.linking.encoding.int8 import runs_int8
from clinlab.linking.encoding.sentence_modules import read_modules
from clinlab.linking.index_store import Arrays
from clinlab.linking.retrieve.base import Hits, Retriever, RetrieverContext, side_by_side
from clinlab.linking.retrieve.dense.vectors import BlockVectors, Integers, products
from clinlab.linking.retrieve.dense.whitening import Vectors, Whitening, unit
from clinlab.linking.settings import EncoderSettings
from clinlab.modeling.hardware import Hardware, choose_device, choose_hardware
from clinlab.modeling.hub import ModelFiles

if TYPE_CHECKING:
    from clinlab.linking.encoding.encoder import Encoder

_WORD = re.compile(r"\w+")
_SYNONYMS_SAMPLED = 50_000


class Dense(Retriever):
    reads_pairs = True

    def __init__(self, context: RetrieverContext) -> None:
        super().__init__(context)
        assert context.model
        encoder, settings = context.encoder, context.settings
        self._hardware = choose_hardware(context.index_store.trainer)
        self._int8 = encoder.int8 and self._hardware.accelerator == "cpu" and runs_int8()
        self._recipe = (context.model, encoder, self._hardware, self._int8)
        modules = read_modules(context.model.folder, encoder.pooling, encoder.prompt)
        self._encoding = (context.model.key, modules, encoder.max_tokens, self._hardware, self._int8)
        self.key = (self._encoding, encoder.skip_inverted, settings.whiten, settings.index)

    def prepare(self) -> None:
        self._blocks = [self._encoded(block) for block in self.aliases.blocks]
        listed, table = self._blocks[0], self.aliases
        concepts = table.sense_concepts[table.listed]
        self._sizes = np.bincount(concepts, minlength=len(table.terminology.concepts))
        shares = (1 / self._sizes[concepts]).astype(np.float32)
        places = concepts, listed.rows_of(table.sense_aliases[table.listed])
        averaging = csr_array((shares, places), shape=(len(self._sizes), len(listed.vectors)))
        self._whitening = self._fit_whitening(averaging) if self.context.settings.whiten else None
        if self._whitening:
            for block in self._blocks:
                block.vectors = self._whitening(block.vectors)
        self._centroids = unit(averaging @ listed.vectors)
        listed.add_index(self.context.settings.index)

    def represent(self, queries: Sequence[str]) -> Vectors:
        vectors, listed = self._vectors_of(queries), self._blocks[0]
        # A query that is an alias takes that alias's vector, and so matches it fully even if it was skipped.
        for place, query in enumerate(queries):
            if (row := listed.row_of(query)) is not None:
                vectors[place] = listed.vectors[row]
        return vectors

    def search(self, queries: Vectors, depth: int) -> Hits:
        return side_by_side([block.nearest(queries, depth) for block in self._blocks])

    def score(self, queries: Vectors, rows: Integers, aliases: Integers) -> Vectors:
        scores = np.empty(len(rows), np.float32)
        for block in self._blocks:
            inside = block.holds(aliases)
            counts = np.bincount(rows[inside], minlength=len(queries))
            filled = np.arange(counts.max()) < counts[:, None]
            chosen = np.full(filled.shape, -1)
            chosen[filled] = block.rows_of(aliases[inside])
            scores[inside] = products(queries, block.vectors, chosen)[filled]
        return scores

    def typicality(self, queries: Vectors, concepts: Integers) -> Vectors:
        known = (concepts >= 0) & (self._sizes[concepts] > 0)
        return np.where(known, products(queries, self._centroids, concepts), np.nan)

    def _vectors_of(self, queries: Sequence[str]) -> Vectors:
        for block in self._blocks[1:]:
            if None not in (rows := [block.row_of(query) for query in queries]):
                return block.vectors[np.array(rows)]
        encode = partial(self._encode, queries)
        vectors = self.context.index_store.result("query-vectors", (self._encoding, queries), encode)["vectors"]
        return self._whitening(vectors) if self._whitening else vectors

    def _encoded(self, block: Block) -> BlockVectors:
        skips = block.start == 0 and self.context.encoder.skip_inverted
        stand_ins = _stand_ins(self.aliases) if skips else np.arange(len(block.strings))
        kept, rows = np.unique(stand_ins, return_inverse=True)
        strings = self.aliases.strings[block.start + kept].tolist()
        key, encode = (self._encoding, strings), partial(self._encode, strings)
        vectors = self.context.index_store.index(f"{block.name}-vectors", key, encode, _mapped)["vectors"]
        return BlockVectors(block, vectors, block.start + kept, rows, choose_device(self.context.index_store.trainer))

    def _fit_whitening(self, averaging: csr_array) -> Whitening | None:
        listed, train, table = self._blocks[0], self._blocks[-1], self.aliases
        mentions = np.flatnonzero(~table.listed & (self._sizes[table.sense_concepts] > 0))
        # Fewer mentions than dimensions cannot show a direction to be more than chance.
        if len(mentions) < listed.vectors.shape[1]:
            return None
        means = averaging @ listed.vectors

        def differences(block: BlockVectors, senses: Integers) -> Vectors:
            return block.vectors[block.rows_of(table.sense_aliases[senses])] - means[table.sense_concepts[senses]]

        synonyms = np.flatnonzero(table.listed)[:: ceil(table.listed.sum() / _SYNONYMS_SAMPLED)]
        alike = np.sqrt(self._sizes[table.sense_concepts[synonyms], None], dtype=np.float32)
        centre = listed.vectors.mean(axis=0, dtype=float).astype(np.float32)
        return Whitening.fit(centre, differences(train, mentions), np.divide(differences(listed, synonyms), alike))

    def _encode(self, strings: Sequence[str]) -> Arrays:
        index_store = self.context.index_store
        with index_store.stopwatch("load"):
            in_a_run = index_store.keeps_queries and isinstance(index_store.source, StageCache)
            encoder = _last_encoder(*self._recipe) if in_a_run else self._own_encoder
        return {"vectors": encoder.encode(strings, index_store.trainer)}

    @cached_property
    def _own_encoder(self) -> "Encoder":
        return _load_encoder(*self._recipe)


def _load_encoder(model: ModelFiles, settings: EncoderSettings, hardware: Hardware, int8: bool) -> "Encoder":
    # Lightning and transformers take seconds to import, which a cached run is spared.
    from clinlab.linking.encoding.encoder import Encoder

    return Encoder(model.folder, settings, hardware.dtype, int8=int8)


# A sweep's next point often has only a few new strings, which take less time to encode than the model does to load.
_last_encoder = lru_cache(maxsize=1)(_load_encoder)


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
