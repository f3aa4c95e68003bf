"""Finding the matches of one batch of texts."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from clinlab.extraction.matching.aliases import PREFERRED
from clinlab.extraction.matching.arrays import starts_a_run
from clinlab.extraction.matching.candidates import CandidateFinder
from clinlab.extraction.matching.comparison import Comparisons, compare
from clinlab.extraction.matching.index import AliasIndex
from clinlab.extraction.matching.matches import KINDS, Match
from clinlab.extraction.matching.settings import MatcherSettings
from clinlab.extraction.matching.tokens import Ints, Mask, Tokens

_COORDINATED = KINDS.index("coordinated")


class ChosenCandidates(NamedTuple):
    """Candidates with their comparisons, and those of the comparisons that are given as matches."""

    pieces: Ints
    comparisons: Comparisons
    chosen: Ints


def search(
    tokens: Tokens, index: AliasIndex, settings: MatcherSettings, min_confidence: float, *, nested: bool
) -> list[ChosenCandidates]:
    finder = CandidateFinder(tokens, index)

    def confident(pieces: Ints, kind: str) -> ChosenCandidates:
        comparisons = compare(tokens, pieces, finder.keys(pieces), index, settings, kind)
        best = starts_a_run(comparisons.candidates) & (comparisons.confidence >= min_confidence)
        return ChosenCandidates(pieces, comparisons, np.flatnonzero(best))

    skipping = [finder.around_modifiers()] if settings.skip_modifiers else []
    pieces, comparisons, chosen = confident(np.concatenate([finder.continuous(), *skipping]), "skipped")
    own = pieces[comparisons.candidates[chosen]]
    longest = _longest(own[:, 0], own[:, 3], comparisons.confidence[chosen], len(tokens))
    inner = (
        _best_of_each(own[:, 0] * (len(tokens) + 1) + own[:, 3], comparisons.confidence[chosen]) if nested else longest
    )
    found = [ChosenCandidates(pieces, comparisons, chosen[inner])]
    if settings.coordination and len(pieces := finder.coordinated(own[longest])):
        pieces, comparisons, chosen = confident(pieces, "coordinated")
        own = pieces[comparisons.candidates[chosen]]
        # The readings of one item have the same inner edge, and the one with most words is the most specific.
        item = np.where(
            np.isin(own[:, 3], found[0].pieces[found[0].comparisons.candidates[found[0].chosen], 3]),
            own[:, 1],
            -own[:, 2],
        )
        words = own[:, 1] - own[:, 0] + own[:, 3] - own[:, 2]
        found.append(
            ChosenCandidates(pieces, comparisons, chosen[_best_of_each(item, words + comparisons.confidence[chosen])])
        )
    return found


def _longest(starts: Ints, ends: Ints, confidence: np.ndarray, word_count: int) -> Mask:
    """Which mentions remain if the longer of two that overlap wins, or else the more confident one."""
    order = np.lexsort((starts, -confidence, starts - ends))
    taken, kept = bytearray(word_count), np.zeros(len(starts), bool)
    winners = []
    for place, start, end in zip(order.tolist(), starts[order].tolist(), ends[order].tolist(), strict=True):
        # No mention that was taken is shorter, so none can lie wholly inside this one.
        if not (taken[start] or taken[end - 1]):
            taken[start:end] = b"\1" * (end - start)
            winners.append(place)
    kept[winners] = True
    return kept


def _best_of_each(groups: Ints, merit: np.ndarray) -> Ints:
    order = np.lexsort((-merit, groups))
    return order[starts_a_run(groups[order])]


def matches_by_text(
    tokens: Tokens, found: Sequence[ChosenCandidates], index: AliasIndex, codes: Sequence[str]
) -> list[list[Match]]:
    """For each text, its matches by their start, with the longer one first."""
    matches = [match for each in found for match in _matches(tokens, each, index, codes)]
    pieces = np.concatenate([each.pieces[each.comparisons.candidates[each.chosen]] for each in found])
    order = np.lexsort((-pieces[:, 3], pieces[:, 0]))
    bounds = np.searchsorted(tokens.starts[pieces[order, 0]], np.append(tokens.text_starts, len(tokens.text)))
    matches = [matches[place] for place in order.tolist()]
    return [matches[start:end] for start, end in pairwise(bounds.tolist())]


def offsets_of(tokens: Tokens, pieces: Ints) -> tuple[Ints, Ints]:
    """The number of each candidate's text, and its pieces as offsets in that text."""
    starts, ends = tokens.starts.take(pieces[:, ::2], mode="clip"), tokens.ends[pieces[:, 1::2] - 1]
    texts = tokens.text_of(starts[:, 0])
    return texts, np.stack([starts, ends], axis=2).reshape(-1, 4) - tokens.text_starts[texts, None]


def _matches(tokens: Tokens, found: ChosenCandidates, index: AliasIndex, codes: Sequence[str]) -> list[Match]:
    comparisons, chosen = found.comparisons, found.chosen
    pieces, concepts = found.pieces[comparisons.candidates[chosen]], index.concepts[comparisons.aliases]
    _, offsets = offsets_of(tokens, pieces)
    best = [codes[concept] for concept in concepts[chosen].tolist()]

    tied: list[tuple[str, ...]] = list(zip(best))
    confidence = comparisons.confidence[chosen]
    place_of = np.full(len(found.pieces), -1)
    place_of[comparisons.candidates[chosen]] = np.arange(len(chosen))
    places = place_of[comparisons.candidates]
    rivals = np.flatnonzero(places >= 0)
    rivals = rivals[concepts[rivals] != concepts[chosen[places[rivals]]]]
    for place, concept in zip(places[rivals].tolist(), concepts[rivals].tolist(), strict=True):
        if codes[concept] not in tied[place]:
            tied[place] += (codes[concept],)

    fragments: list[tuple[tuple[int, int], ...]] = [()] * len(chosen)
    for place in np.flatnonzero(comparisons.kinds[chosen] == _COORDINATED).tolist():
        start, gap_start, gap_end, end = offsets[place].tolist()
        fragments[place] = (start, gap_start), (gap_end, end)
    columns = (
        offsets[:, 0].tolist(),
        offsets[:, 3].tolist(),
        best,
        confidence.round(3).tolist(),
        [KINDS[kind] for kind in comparisons.kinds[chosen].tolist()],
        tied,
        (pieces[:, 1] - pieces[:, 0] + pieces[:, 3] - pieces[:, 2]).tolist(),
        (comparisons.frequency[chosen] / 10).tolist(),
        ((index.traits[comparisons.aliases[chosen]] & PREFERRED) > 0).tolist(),
        fragments,
    )
    return list(map(Match._make, zip(*columns, strict=True)))
