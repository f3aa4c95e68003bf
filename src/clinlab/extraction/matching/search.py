"""Finding the matches of one batch of texts."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from clinlab.extraction.matching.aliases import PREFERRED
from clinlab.extraction.matching.arrays import combined, starts_a_run
from clinlab.extraction.matching.candidates import CandidateFinder
from clinlab.extraction.matching.comparison import Comparisons, compare
from clinlab.extraction.matching.index import AliasIndex, Floats
from clinlab.extraction.matching.matches import KINDS, ConceptMatch
from clinlab.extraction.matching.settings import MatcherSettings
from clinlab.extraction.matching.tokens import Hashes, Ints, Mask, TokenizedTexts

_COORDINATED = KINDS.index("coordinated")


class ChosenCandidates(NamedTuple):
    """Candidates with their comparisons, and the places of the comparisons that are given as matches."""

    pieces: Ints
    comparisons: Comparisons
    chosen: Ints

    @property
    def chosen_pieces(self) -> Ints:
        return self.pieces[self.comparisons.candidates[self.chosen]]

    @property
    def confidence(self) -> Floats:
        return self.comparisons.confidence[self.chosen]

    def only(self, kept: Ints | Mask) -> "ChosenCandidates":
        return self._replace(chosen=self.chosen[kept])


def search(
    tokens: TokenizedTexts, index: AliasIndex, settings: MatcherSettings, min_confidence: float, *, nested: bool
) -> list[ChosenCandidates]:
    """The mentions that stand alone, and then any that are part of a coordination."""
    finder = CandidateFinder(tokens, index)

    def confident(pieces: Ints, kind: str) -> ChosenCandidates:
        comparisons = compare(tokens, pieces, finder.keys(pieces), index, settings, kind)
        best = starts_a_run(comparisons.candidates) & (comparisons.confidence >= min_confidence)
        return ChosenCandidates(pieces, comparisons, np.flatnonzero(best))

    skipping = [finder.around_modifiers()] if settings.skip_modifiers else []
    plain = confident(np.concatenate([finder.continuous(), *skipping]), "skipped")
    starts, *_, ends = plain.chosen_pieces.T
    longest = plain.only(_longest(starts, ends, plain.confidence, len(tokens)))
    found = [plain.only(_best_of_each(combined(starts, ends), plain.confidence)) if nested else longest]
    if settings.coordination and len(pieces := finder.coordinated(longest.chosen_pieces)):
        joined = confident(pieces, "coordinated")
        starts, gap_starts, gap_ends, ends = joined.chosen_pieces.T
        # The readings of one item have the same inner edge, and the one with most words is the most specific.
        items = np.where(np.isin(ends, longest.chosen_pieces[:, 3]), gap_starts, -gap_ends)
        found.append(joined.only(_best_of_each(items, gap_starts - starts + ends - gap_ends + joined.confidence)))
    return found


def _longest(starts: Ints, ends: Ints, confidence: Floats, word_count: int) -> Mask:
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


def _best_of_each(groups: Ints | Hashes, merit: Floats) -> Ints:
    order = np.lexsort((-merit, groups))
    return order[starts_a_run(groups[order])]


def matches_by_text(
    tokens: TokenizedTexts, found: Sequence[ChosenCandidates], index: AliasIndex, codes: Sequence[str]
) -> list[list[ConceptMatch]]:
    """For each text, its matches by their start, with the longer one first."""
    matches = [match for each in found for match in _matches(tokens, each, index, codes)]
    pieces = np.concatenate([each.chosen_pieces for each in found])
    order = np.lexsort((-pieces[:, 3], pieces[:, 0]))
    bounds = np.searchsorted(tokens.starts[pieces[order, 0]], np.append(tokens.text_starts, len(tokens.text)))
    matches = [matches[place] for place in order.tolist()]
    return [matches[start:end] for start, end in pairwise(bounds.tolist())]


def offsets_of(tokens: TokenizedTexts, pieces: Ints) -> tuple[Ints, Ints]:
    """The number of each candidate's text, and its pieces as offsets in that text."""
    starts, ends = tokens.starts.take(pieces[:, ::2], mode="clip"), tokens.ends[pieces[:, 1::2] - 1]
    texts = tokens.text_of(starts[:, 0])
    return texts, np.stack([starts, ends], axis=2).reshape(-1, 4) - tokens.text_starts[texts, None]


def _matches(
    tokens: TokenizedTexts, found: ChosenCandidates, index: AliasIndex, codes: Sequence[str]
) -> list[ConceptMatch]:
    comparisons, chosen = found.comparisons, found.chosen
    pieces, concepts = found.chosen_pieces, index.concepts[index.aliases[comparisons.entries]]
    _, offsets = offsets_of(tokens, pieces)
    best = [codes[concept] for concept in concepts[chosen].tolist()]

    tied: list[tuple[str, ...]] = list(zip(best))
    rival_counts = np.bincount(comparisons.candidates)[comparisons.candidates[chosen]]
    for place in np.flatnonzero(rival_counts > 1).tolist():
        tied[place] = tuple(codes[each] for each in concepts[chosen[place] :][: rival_counts[place]].tolist())

    fragments: list[tuple[tuple[int, int], ...]] = [()] * len(chosen)
    for place in np.flatnonzero(comparisons.kinds[chosen] == _COORDINATED).tolist():
        start, gap_start, gap_end, end = offsets[place].tolist()
        fragments[place] = (start, gap_start), (gap_end, end)
    columns = (
        offsets[:, 0].tolist(),
        offsets[:, 3].tolist(),
        best,
        found.confidence.round(3).tolist(),
        [KINDS[kind] for kind in comparisons.kinds[chosen].tolist()],
        tied,
        (pieces[:, 1] - pieces[:, 0] + pieces[:, 3] - pieces[:, 2]).tolist(),
        (comparisons.frequency[chosen] / 10).tolist(),
        ((index.traits[index.aliases[comparisons.entries[chosen]]] & PREFERRED) > 0).tolist(),
        fragments,
    )
    return list(map(ConceptMatch._make, zip(*columns, strict=True)))
