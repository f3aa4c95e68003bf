"""Mentions that name several concepts, such as "breast and ovarian cancer"."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from clinlab.linking.mentions import NO_CANDIDATE, Candidates, Mention, Search

DEFAULT_THRESHOLD = 0.85
_THRESHOLDS = (0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1.0, 1.01)
_AND_OR = "and ?/ ?or|y ?/ ?o|and|or|nor|y|e|o|u|ni|und|oder|et|ou|&"
_JOINED = re.compile(rf" (?:{_AND_OR}) |(?<=[^\W\d]{{3}}) ?/ ?(?=[^\W\d]{{3}})")
_SEPARATOR = re.compile(rf",?(?:{_JOINED.pattern})|, ")
_MAX_PARTS, _MAX_WORDS = 6, 14
_BONUS_PER_WORD = 0.001
"""A small bonus for each word, so that of two readings that match equally well, the more complete one wins."""


@dataclass(frozen=True)
class CompositeReading:
    """The concepts that a mention names, under one way of reading it as several parts."""

    concepts: tuple[int, ...]
    similarity: float
    """The similarity of the part that matches worst."""


def readings(text: str) -> list[list[str]]:
    """Each way to write a mention's parts out in full, such as ["breast cancer", "ovarian cancer"].

    The parts may share the first words of the first part, and the last words of the last part.
    """
    text = " ".join(text.split())
    parts = [part.split() for part in _SEPARATOR.split(text)] if _JOINED.search(text) else []
    if not (2 <= len(parts) <= _MAX_PARTS and all(parts)) or sum(map(len, parts)) > _MAX_WORDS:
        return []
    first, *middle, last = parts

    def written_out(prefix: list[str], suffix: list[str]) -> list[str]:
        full_parts = [first + suffix, *(prefix + part + suffix for part in middle), prefix + last]
        return [" ".join(words) for words in full_parts]

    return [written_out(first[:start], last[end:]) for start in range(len(first)) for end in range(1, len(last) + 1)]


def best_readings(mentions: Sequence[Mention], whole: Candidates, search: Search) -> dict[int, CompositeReading]:
    """The best reading of each mention that has one, by its row. `whole` holds the unsplit mentions' candidates.

    The parts must name different concepts, one of which is the whole mention's, and each must match better than it.
    """
    all_readings = [
        (row, reading)
        for row in np.flatnonzero(whole.similarity < 1).tolist()
        for reading in readings(mentions[row].query)
    ]
    parts = [(mentions[row], part) for row, reading in all_readings for part in reading]
    # Each part is a passage of its own, so that the `document` signal does not make the parts support each other.
    found = search(
        [
            replace(mention, query=part, passage=number, qualified=None, uncertain=None)
            for number, (mention, part) in enumerate(parts)
        ]
    )
    bounds = pairwise(np.cumsum([0, *(len(reading) for _, reading in all_readings)]))
    accepted = []
    for (row, reading), (start, end) in zip(all_readings, bounds, strict=True):
        concepts, similarities = found.concepts[start:end, 0].tolist(), found.similarity[start:end]
        distinct = len(set(concepts) - {NO_CANDIDATE}) == len(reading)
        if distinct and whole.concepts[row, 0] in concepts and similarities.min() > whole.similarity[row]:
            quality = float(similarities.mean()) + _BONUS_PER_WORD * sum(len(part.split()) for part in reading)
            accepted.append((quality, row, CompositeReading(tuple(concepts), round(float(similarities.min()), 4))))
    # A row's best reading comes last, and so replaces the others.
    return {row: reading for _, row, reading in sorted(accepted, key=lambda each: each[0])}


def fit_threshold(gains: Sequence[tuple[float, int]]) -> float:
    """The threshold that gains most. `gains` has each reading's similarity and its gain: 1, 0 or -1 right answers."""

    def quality(threshold: float) -> tuple[int, float]:
        return sum(gain for similarity, gain in gains if similarity >= threshold), -abs(threshold - DEFAULT_THRESHOLD)

    return max(_THRESHOLDS, key=quality)
