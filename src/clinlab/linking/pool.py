"""From the aliases that the retrievers found to scored concepts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clinlab.linking.aliases import Aliases
from clinlab.linking.mentions import NO_CANDIDATE
from clinlab.linking.retrieve.base import NO_ALIAS, Retriever
from clinlab.linking.workbench import Arrays

Integers = NDArray[np.int64]
Scores = NDArray[np.float32]

_HITS_AT_ONCE = 1_000_000
_EMPTY = {"concepts": np.int32(NO_CANDIDATE), "scores": np.float32(-np.inf), "aliases": np.int32(NO_ALIAS)}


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
    fusion: str
    width: int

    def pool(self, queries: Integers, groups: Integers) -> Arrays:
        """The best concepts for each request: a query's row, in ascending order, and a group to leave out."""
        pool = {name: np.full((len(queries), self.width), fill) for name, fill in _EMPTY.items()}
        hits = len(self.aliases.blocks) * sum(channel.depth for wording in self.channels for channel in wording)
        step = max(1, _HITS_AT_ONCE // max(1, hits))
        for start in range(0, len(queries), step):
            distinct, places = np.unique(queries[start : start + step], return_inverse=True)
            rows, found = self._concepts(distinct, places, groups[start : start + step])
            order = np.lexsort((-found["scores"], rows))
            columns = np.arange(len(rows)) - np.searchsorted(rows, rows)
            kept = columns < self.width
            for name, values in found.items():
                pool[name][start + rows[kept], columns[kept]] = values[order[kept]]
        return pool

    def _concepts(self, queries: Integers, places: Integers, groups: Integers) -> tuple[Integers, Arrays]:
        """Each request's concepts, in the terminology's order, each with its score and its best alias."""
        table = self.aliases
        query_of, found, scores = self._aliases(queries)
        hit_of, senses = _runs(table.first_senses[found], table.first_senses[found + 1])
        order = np.argsort(
            query_of[hit_of] * len(table.terminology.concepts) + table.sense_concepts[senses], stable=True
        )
        bounds = np.searchsorted(query_of[hit_of], np.arange(len(queries) + 1))
        rows, picked = _runs(bounds[places], bounds[places + 1])
        hit_of, senses = hit_of[order[picked]], senses[order[picked]]

        usable = table.listed[senses] | (table.sense_counts(senses, groups[rows]) > 0)
        rows, hit_of, concepts = rows[usable], hit_of[usable], table.sense_concepts[senses[usable]]
        is_first = (np.diff(rows, prepend=-1) != 0) | (np.diff(concepts, prepend=-1) != 0)
        firsts = np.flatnonzero(is_first)
        best = _argmax_in_runs(self._fused(scores)[hit_of], firsts)
        return rows[firsts], {
            "concepts": concepts[firsts],
            "scores": self._fused(np.maximum.reduceat(scores[..., hit_of], firsts, axis=-1)),
            "aliases": found[hit_of[best]],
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
            if missing.any() and (self.fusion == "mean" or len(self.channels) > 1):
                row[missing] = channel.retriever.score(represented, query_of[missing], found[missing])
        return query_of, found, scores.reshape(len(self.channels), len(self.channels[0]), len(pairs))

    def _fused(self, scores: Scores) -> Scores:
        fused: Scores = (scores.mean(axis=1) if self.fusion == "mean" else scores.max(axis=1)).mean(axis=0)
        return fused


def _runs(starts: Integers, ends: Integers) -> tuple[Integers, Integers]:
    """All the ranges from a start to its end, joined: for each number, which range it is in, and the number."""
    sizes = ends - starts
    which = np.repeat(np.arange(len(sizes)), sizes)
    return which, np.arange(len(which)) + (ends - np.cumsum(sizes))[which]


def _argmax_in_runs(values: Scores, firsts: Integers) -> Integers:
    highest = np.repeat(np.maximum.reduceat(values, firsts), np.diff(firsts, append=len(values)))
    tops = np.flatnonzero(values == highest)
    return tops[np.searchsorted(tops, firsts)]
