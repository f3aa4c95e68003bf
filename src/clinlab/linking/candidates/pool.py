"""From the aliases that the retrievers found to scored concepts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clinlab.linking.aliases import Aliases
from clinlab.linking.candidates.fusion import Fusion, Scores
from clinlab.linking.index_store import Arrays
from clinlab.linking.mentions import NO_CANDIDATE
from clinlab.linking.retrieve.base import NO_ALIAS, Retriever

Integers = NDArray[np.int64]

_HITS_AT_ONCE = 1_000_000
_USAGE_SHARPNESS = 20.0
"""A training mention counts fully if it is the query, and 1/e as much for each 0.05 of similarity that it lacks."""


@dataclass(frozen=True)
class Channel:
    """One retriever's view of one wording of the queries."""

    retriever: Retriever
    queries: Any
    depth: int


@dataclass(frozen=True)
class Pooler:
    aliases: Aliases
    channels: Sequence[Sequence[Channel]]
    """For each wording, a channel for each retriever. Wordings are averaged, and retrievers are fused."""
    fusion: Fusion
    width: int

    def pool(self, queries: Integers, groups: Integers) -> Arrays:
        """The best concepts for each request: a query's row, in ascending order, and a group to leave out.

        Every array ends in (request, place).
        """
        shape = (len(queries), self.width)
        pool: Arrays = {
            "concepts": np.full(shape, NO_CANDIDATE, np.int32),
            "aliases": np.full(shape, NO_ALIAS, np.int32),
            "parts": np.full((self._sources, len(self.fusion.retrievers), *shape), -np.inf, np.float32),
            "usage": np.zeros(shape, np.float32),
            "typicality": np.full(shape, np.nan, np.float32),
        }
        hits = self._sources * sum(channel.depth for wording in self.channels for channel in wording)
        step = max(1, _HITS_AT_ONCE // max(1, hits))
        for start in range(0, len(queries), step):
            chunk = slice(start, start + step)
            rows, found = self._concepts(*np.unique(queries[chunk], return_inverse=True), groups[chunk])
            order = np.lexsort((-self.fusion(found["parts"]), rows))
            columns = np.arange(len(rows)) - np.searchsorted(rows, rows)
            kept = columns < self.width
            for name, values in found.items():
                pool[name][..., start + rows[kept], columns[kept]] = values[..., order[kept]]
            pool["typicality"][chunk] = self._typicality(queries[chunk], pool["concepts"][chunk])
        return pool

    @property
    def _sources(self) -> int:
        return len(self.aliases.blocks)

    def _concepts(self, queries: Integers, places: Integers, groups: Integers) -> tuple[Integers, Arrays]:
        """Each request's concepts, in the terminology's order, with what the pool holds of each."""
        table = self.aliases
        query_of, found, scores = self._aliases(queries)
        hit_of, senses = _runs(table.first_senses[found], table.first_senses[found + 1])
        keys = query_of[hit_of] * len(table.terminology.concepts) + table.sense_concepts[senses]
        bounds = np.searchsorted(query_of[hit_of], np.arange(len(queries) + 1))
        rows, picked = _runs(bounds[places], bounds[places + 1])
        picked = np.argsort(keys, stable=True)[picked]
        counts = table.sense_counts(senses[picked], groups[rows])
        usable = table.listed[senses[picked]] | (counts > 0)
        rows, counts, hit_of, senses = rows[usable], counts[usable], hit_of[picked[usable]], senses[picked[usable]]

        concepts, learnt = table.sense_concepts[senses], counts > 0
        firsts = np.flatnonzero((np.diff(rows, prepend=-1) != 0) | (np.diff(concepts, prepend=-1) != 0))
        each = scores[..., hit_of]
        sources = [np.where(source, each, -np.inf) for source in (~learnt, learnt)[: self._sources]]
        own = self.fusion.across(scores.mean(axis=0))[hit_of]
        best = _argmax_in_runs(own - self.fusion.train_discount * learnt, firsts)
        return rows[firsts], {
            "concepts": concepts[firsts],
            "aliases": found[hit_of[best]],
            "parts": np.maximum.reduceat(np.stack(sources), firsts, axis=-1).mean(axis=1),
            "usage": np.add.reduceat(counts * np.exp(_USAGE_SHARPNESS * (own.clip(max=1) - 1)), firsts),
        }

    def _aliases(self, queries: Integers) -> tuple[Integers, Integers, Scores]:
        """The pairs of a query and an alias that any channel found, with scores as (wording, retriever, pair)."""
        channels = [(channel, channel.queries[queries]) for wording in self.channels for channel in wording]
        count = len(self.aliases.strings)
        keys, values = [], []
        for channel, represented in channels:
            hits = channel.retriever.search(represented, channel.depth)
            real = hits.aliases != NO_ALIAS
            keys.append(real.nonzero()[0] * count + hits.aliases[real])
            values.append(hits.scores[real])
        pairs, pair_of = np.unique(np.concatenate(keys), return_inverse=True)
        query_of, found = np.divmod(pairs, count)
        scores = np.full((len(channels), len(pairs)), -np.inf, np.float32)
        owns = np.split(pair_of, np.cumsum([len(own) for own in keys[:-1]], dtype=int))
        for (channel, represented), row, own, value in zip(channels, scores, owns, values, strict=True):
            row[own] = value
            missing = np.isinf(row)
            if missing.any() and (self.fusion.kind == "mean" or len(self.channels) > 1):
                row[missing] = channel.retriever.score(represented, query_of[missing], found[missing])
        return query_of, found, scores.reshape(len(self.channels), len(self.channels[0]), len(pairs))

    def _typicality(self, queries: Integers, concepts: NDArray[np.int32]) -> Scores | float:
        channels = [channel for wording in self.channels for channel in wording]
        answers = [channel.retriever.typicality(channel.queries[queries], concepts) for channel in channels]
        given = [answer for answer in answers if answer is not None]
        return np.mean(given, axis=0) if given else np.nan


def _runs(starts: Integers, ends: Integers) -> tuple[Integers, Integers]:
    """All the ranges from a start to its end, joined: for each number, which range it is in, and the number."""
    sizes = ends - starts
    which = np.repeat(np.arange(len(sizes)), sizes)
    return which, np.arange(len(which)) + (ends - np.cumsum(sizes))[which]


def _argmax_in_runs(values: NDArray[np.floating], firsts: Integers) -> Integers:
    highest = np.repeat(np.maximum.reduceat(values, firsts), np.diff(firsts, append=len(values)))
    tops = np.flatnonzero(values == highest)
    return tops[np.searchsorted(tops, firsts)]
