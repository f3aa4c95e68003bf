"""Learning which words may replace which, from the synonyms of a terminology.

"Renal cyst" and "kidney cyst" name one concept, which supports the rule renal -> kidney. "Left atrium" and "right
atrium" name two, which counts against left -> right. A side of a rule is the sum of its words' hashes, as a key is.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clinlab.extraction.matching.aliases import AnalysedAliases
from clinlab.extraction.matching.arrays import combined, expand, is_among, join, rank_in_run
from clinlab.extraction.matching.lexicon import NEGATION, NUMBER
from clinlab.extraction.matching.tokens import Hashes, Ints

MIN_SUPPORT = 2
MIN_RELIABILITY = 0.6
_MOST_SYNONYMS = 24
"""A part of an alias is paired with this many others at most, so that a concept with many aliases costs little."""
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


def parts_of(aliases: AnalysedAliases, lengths: tuple[int, ...]) -> AliasParts:
    """Each stretch with one of these lengths. None has a number or a negation, since those change the meaning."""
    words, chosen = aliases.tokens.words, aliases.distinct
    sums = np.append(np.uint64(0), np.cumsum(words["family"]))
    fixed = np.append(0, np.cumsum((words["traits"] & (NUMBER | NEGATION)) > 0))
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

    def count(chosen: NDArray[np.bool_]) -> Ints:
        once = np.unique(combined(rules[chosen], concepts[chosen]), return_index=True)[1]
        return np.bincount(rules[chosen][once], minlength=len(old))

    return count(same), count(~same)


def learn_substitutions(aliases: AnalysedAliases, parts: AliasParts) -> Substitutions:
    first, second = interchanged(aliases, parts)
    useful = (parts.lengths[first] > 0) & ~_share_a_word(aliases, parts, first, second)
    first, second = first[useful], second[useful]
    pairs = combined(parts.hashes[first], parts.hashes[second])
    once = np.unique(combined(aliases.concepts[parts.aliases[first]], pairs), return_index=True)[1]
    _, examples, support = np.unique(pairs[once], return_index=True, return_counts=True)
    examples, support = once[examples][support >= MIN_SUPPORT], support[support >= MIN_SUPPORT]
    old, new = parts.hashes[first[examples]], parts.hashes[second[examples]]

    order = np.lexsort((-support, old))
    order = order[rank_in_run(old[order]) < _MOST_RULES]
    old, new = old[order], new[order]
    support, conflicts = count_outcomes(aliases, parts, old, new)
    reliability = support / (support + conflicts + 1)
    kept = reliability >= MIN_RELIABILITY
    return Substitutions(old[kept], new[kept], reliability[kept])


def _share_a_word(aliases: AnalysedAliases, parts: AliasParts, first: Ints, second: Ints) -> NDArray[np.bool_]:
    """Whether two parts start or end with a word of the other. A shorter rule then says the same."""
    family = aliases.tokens.words["family"]
    ours, theirs = (
        (family[parts.starts[each]], family[parts.starts[each] + parts.lengths[each] - 1]) for each in (first, second)
    )
    return np.logical_or.reduce([one == other for one in ours for other in theirs]) & (parts.lengths[second] > 0)
