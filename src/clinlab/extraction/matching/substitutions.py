"""Learning which words may replace which, from the synonyms of a terminology.

"Renal cyst" and "kidney cyst" name one concept, which supports the rule renal -> kidney. "Left atrium" and "right
atrium" name two, which counts against left -> right. A side of a rule is the sum of its words' hashes, as a key is.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clinlab.extraction.matching.aliases import AnalysedAliases
from clinlab.extraction.matching.arrays import combined, expand, first_of_each, is_among, join, rank_in_run
from clinlab.extraction.matching.lexicon import INITIAL, NUMBER, RELATION
from clinlab.extraction.matching.tokens import Hashes, Ints, Mask

LONGEST_PART = 3
_MIN_SUPPORT = 2
_MIN_RELIABILITY = 0.45
_DOUBT, _DOUBT_IF_SHORTER = 0.02, 0.1
"""How much a concept that has a rule's words, but no synonym that follows the rule, counts as a conflict."""
_MOST_SYNONYMS = 24
"""A part of an alias is paired with this many others at most, so that a concept with many aliases costs little."""
_MOST_APPLICATIONS = 6_000_000
"""This bounds the memory that the variants of a large terminology need."""
_MOST_RULES = 12
"""Of the rules that replace the same words, only those with most support are kept."""


class AliasParts(NamedTuple):
    """Stretches of aliases that a rule could replace."""

    aliases: Ints
    starts: Ints
    lengths: Ints
    hashes: Hashes


class Substitutions(NamedTuple):
    """Rules, sorted by what they replace. A replacement of 0 removes the words."""

    old: Hashes
    new: Hashes
    reliability: NDArray[np.float64]
    shortens: Mask
    support: Ints
    """How many concepts have two aliases that follow it."""


def parts_of(
    aliases: AnalysedAliases, lengths: Iterable[int], without: int = NUMBER | INITIAL | RELATION
) -> AliasParts:
    """Each stretch with one of these lengths and none of these traits. By default: those that a rule may change."""
    words, chosen = aliases.tokens.words, aliases.distinct
    sums = np.append(np.uint64(0), np.cumsum(words["family"]))
    fixed = np.append(0, np.cumsum((words["traits"] & without) > 0))
    columns = []
    for length in lengths:
        counts = (aliases.lengths[chosen] - length + 1).clip(0) if length else np.ones_like(chosen)
        rows, starts = expand(aliases.starts[chosen], counts)
        free = fixed[starts + length] == fixed[starts]
        rows, starts = rows[free], starts[free]
        columns.append((chosen[rows], starts, np.full(len(rows), length), sums[starts + length] - sums[starts]))
    return AliasParts(*map(np.concatenate, zip(*columns, strict=True)))


def interchanged(aliases: AnalysedAliases, parts: AliasParts) -> tuple[Ints, Ints]:
    """The ordered pairs of parts that are all the difference between two aliases of one concept."""
    rests = combined(aliases.concepts[parts.aliases], aliases.keys[parts.aliases] - parts.hashes)
    order = np.argsort(rests, kind="stable")
    first, second = join(rests[order], rests[order], _MOST_SYNONYMS)
    first, second = order[first], order[second]
    differ = parts.hashes[first] != parts.hashes[second]
    return first[differ], second[differ]


def apply_rules(aliases: AnalysedAliases, parts: AliasParts, old: Hashes, new: Hashes) -> tuple[Ints, Ints, Hashes]:
    """Each part that a rule fits, that rule, and the key of the changed alias. `old` is sorted."""
    places, rules = join(parts.hashes, old)
    return places, rules, aliases.keys[parts.aliases[places]] - old[rules] + new[rules]


def count_outcomes(aliases: AnalysedAliases, parts: AliasParts, old: Hashes, new: Hashes) -> tuple[Ints, Ints]:
    """For each rule, in how many concepts it gives another alias of theirs, and in how many one of another concept."""
    order = np.argsort(old, kind="stable")
    places, rules, keys = apply_rules(aliases, parts, old[order], new[order])
    known = is_among(keys, aliases.sorted_keys)
    concepts, rules = aliases.concepts[parts.aliases[places[known]]], order[rules[known]]
    same = is_among(combined(concepts, keys[known]), aliases.sorted_concept_keys)

    def count(chosen: Mask) -> Ints:
        once = first_of_each(combined(rules[chosen], concepts[chosen]))
        return np.bincount(rules[chosen][once], minlength=len(old))

    return count(same), count(~same)


def learn_substitutions(aliases: AnalysedAliases, parts: AliasParts) -> Substitutions:
    first, second, support = _proposals(aliases, parts)
    old, new, shortens = parts.hashes[first], parts.hashes[second], parts.lengths[second] < parts.lengths[first]
    # A rule that holds for 3 of the 300 concepts with these words is probably an accident of those 3.
    old_uses, new_uses = np.split(count_concepts(aliases, parts, np.append(old, new)), 2)
    unsupported = (np.where(shortens, old_uses, np.minimum(old_uses, new_uses)) - support).clip(0)
    doubt = 1 + unsupported * np.where(shortens, _DOUBT_IF_SHORTER, _DOUBT)

    # Counting conflicts is expensive, so the rules that fail even without any are left out first.
    kept = np.flatnonzero(support / (support + doubt) >= _MIN_RELIABILITY)
    kept = kept[np.lexsort((-support[kept], old[kept]))]
    kept = kept[rank_in_run(old[kept]) < _MOST_RULES]
    kept = kept[_within_budget(old[kept], parts, support[kept] / doubt[kept])]
    _, conflicts = count_outcomes(aliases, parts, old[kept], new[kept])
    reliability = support[kept] / (support[kept] + doubt[kept] + conflicts)
    rules = Substitutions(old[kept], new[kept], reliability, shortens[kept], support[kept])
    return Substitutions._make(column[reliability >= _MIN_RELIABILITY] for column in rules)


def _within_budget(old: Hashes, parts: AliasParts, merit: NDArray[np.float64]) -> Ints:
    """The places, in order, of the best rules that together fit no more than _MOST_APPLICATIONS parts."""
    hashes = np.sort(parts.hashes)
    applications = np.searchsorted(hashes, old, "right") - np.searchsorted(hashes, old)
    order = np.argsort(-merit, kind="stable")
    return np.sort(order[np.cumsum(applications[order]) <= _MOST_APPLICATIONS])


def _proposals(aliases: AnalysedAliases, parts: AliasParts) -> tuple[Ints, Ints, Ints]:
    """A pair of parts for each rule that enough concepts support, and their number."""
    first, second = interchanged(aliases, parts)
    useful = (parts.lengths[first] > 0) & ~_share_a_word(aliases, parts, first, second)
    first, second = first[useful], second[useful]
    pairs = combined(parts.hashes[first], parts.hashes[second])
    once = first_of_each(combined(aliases.concepts[parts.aliases[first]], pairs))
    distinct, examples, support = np.unique(pairs[once], return_index=True, return_counts=True)
    # Two whole aliases are synonyms without help from other words, so they count as one more concept.
    support += is_among(distinct, np.sort(pairs[parts.lengths[first] == aliases.lengths[parts.aliases[first]]]))
    examples = once[examples[support >= _MIN_SUPPORT]]
    return first[examples], second[examples], support[support >= _MIN_SUPPORT]


def count_concepts(aliases: AnalysedAliases, parts: AliasParts, hashes: Hashes) -> Ints:
    """For each hash, how many concepts have such a part in an alias."""
    once = first_of_each(combined(aliases.concepts[parts.aliases], parts.hashes))
    known, counts = np.unique(parts.hashes[once], return_counts=True)
    found = np.zeros(len(hashes), np.int64)
    places, matches = join(hashes, known)
    found[places] = counts[matches]
    return found


def _share_a_word(aliases: AnalysedAliases, parts: AliasParts, first: Ints, second: Ints) -> Mask:
    """Whether two parts have a word in common. A shorter rule then says the same."""
    family = aliases.tokens.words["family"]
    ours, theirs = (
        [family[parts.starts[each] + np.minimum(rank, parts.lengths[each] - 1)] for rank in range(LONGEST_PART)]
        for each in (first, second)
    )
    return np.logical_or.reduce([one == other for one in ours for other in theirs]) & (parts.lengths[second] > 0)
