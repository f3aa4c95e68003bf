"""Mentions that name several concepts, such as "breast and ovarian cancer"."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from clinlab.linking.mentions import NO_CANDIDATE, Candidates, Mention, Search

DEFAULT_THRESHOLD = 0.85
_THRESHOLDS = (0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1.01)
_CONJUNCTION = (
    r"\s+(?:and\s*/\s*or|y\s*/\s*o|and|or|nor|y|e|o|u|ni|und|oder|et|ou|&|\+)\s+|(?<=[^\W\d]{3})\s*/\s*(?=[^\W\d]{3})"
)
_JOINED = re.compile(_CONJUNCTION)
_SEPARATOR = re.compile(rf",?(?:{_CONJUNCTION})|,\s+")
_MOST_PARTS, _MOST_WORDS = 6, 24


@dataclass(frozen=True)
class Reading:
    """One way to take a mention apart."""

    concepts: tuple[int, ...]
    similarity: float
    """That of the part which matches worst."""


def readings(text: str) -> list[list[str]]:
    """The ways to write the parts out in full: they may share the first one's start, and the last one's end."""
    parts = [part.split() for part in _SEPARATOR.split(text)] if _JOINED.search(text) else []
    if not (2 <= len(parts) <= _MOST_PARTS and all(parts)) or sum(map(len, parts)) > _MOST_WORDS:
        return []
    first, last = parts[0], parts[-1]
    return [
        [
            " ".join((first[:start] if place else []) + part + (last[end:] if place < len(parts) - 1 else []))
            for place, part in enumerate(parts)
        ]
        for start in range(len(first))
        for end in range(1, len(last) + 1)
    ]


def best_readings(mentions: Sequence[Mention], whole: Candidates, search: Search) -> dict[int, Reading]:
    """For the rows whose parts each match better than the whole does, the reading that matches best."""
    ways = [(row, way) for row, mention in enumerate(mentions) for way in readings(mention.query)]
    # Each part is a passage of its own, so that rival readings lend each other no support.
    parts = [replace(mentions[row], query=part) for row, way in ways for part in way]
    found = search([replace(part, passage=number) for number, part in enumerate(parts)])
    bounds = pairwise(np.cumsum([0, *(len(way) for _, way in ways)]))
    best: dict[int, tuple[float, Reading]] = {}
    for (row, way), (start, end) in zip(ways, bounds, strict=True):
        concepts, similarities = found.concepts[start:end, 0].tolist(), found.similarity[start:end]
        merit = float(similarities.mean()) + 0.001 * sum(len(part.split()) for part in way)
        distinct = len(set(concepts) - {NO_CANDIDATE}) == len(way)
        fits = distinct and whole.concepts[row, 0] in concepts and similarities.min() > whole.similarity[row]
        if fits and (row not in best or merit > best[row][0]):
            best[row] = merit, Reading(tuple(concepts), float(similarities.min()))
    return {row: reading for row, (_, reading) in best.items()}


def fit_threshold(gains: Sequence[tuple[float, int]]) -> float:
    """Given each reading's similarity and what it gains (1, 0 or -1 right answers), the threshold that gains most."""

    def merit(threshold: float) -> tuple[int, float]:
        return sum(gain for similarity, gain in gains if similarity >= threshold), -abs(threshold - DEFAULT_THRESHOLD)

    return max(_THRESHOLDS, key=merit)
