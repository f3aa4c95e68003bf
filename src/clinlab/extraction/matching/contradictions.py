"""The words beside a mention that show it to be of another concept.

An alias may say less than its concept's name, as "diabetes" does for "Type 2 diabetes mellitus". It then holds only
while the note says nothing else, such as "type 1" or "gestational".
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import numpy as np

from clinlab.extraction.matching.aliases import PREFERRED, AnalysedAliases
from clinlab.extraction.matching.arrays import combined, first_of_each, is_among, join
from clinlab.extraction.matching.lexicon import INITIAL, MODIFIER, NUMBER, RELATION
from clinlab.extraction.matching.substitutions import parts_of
from clinlab.extraction.matching.tokens import (
    BRACKET,
    COMMA,
    HYPHEN,
    JOINED,
    WRAPPED,
    Hashes,
    Ints,
    Mask,
    TokenizedTexts,
)
from clinlab.terminology.concepts import Terminology

# What an entry says of a concept or of a key that it has. The next word is the one after "type" or "hepatitis".
_WORD_BEFORE, _WORD_AFTER, _HAS_A_NUMBER_NEXT, _HAS_A_LETTER_NEXT = range(4)
_LONGEST_ALIAS = 3
_MOST_RIVALS = 64
"""Of the concepts that share an alias, only this many are considered, so that the time stays linear."""


def learn_contradictions(aliases: AnalysedAliases, terminology: Terminology) -> Hashes:
    """The sorted entries that `is_contradicted` looks up."""
    return np.unique(np.concatenate([*_subtypes(aliases), *_narrowing_words(aliases, terminology)]))


def is_contradicted(
    tokens: TokenizedTexts, starts: Ints, ends: Ints, concepts: Ints, keys: Hashes, entries: Hashes
) -> Mask:
    """For each mention of a concept, by an alias with this key, whether its neighbours speak against that concept."""
    family, traits = tokens.words["family"], tokens.words["traits"]
    is_close = (tokens.gaps & ~np.uint16(HYPHEN | WRAPPED)) == 0
    found = np.zeros(len(starts), bool)
    for side, gap, word in ((_WORD_BEFORE, starts, starts - 1), (_WORD_AFTER, ends, ends)):
        rows = np.flatnonzero(is_close[gap])
        found[rows] |= is_among(_entry(combined(concepts[rows], keys[rows]), side, family[word[rows]]), entries)

    is_a_subtype = np.append(_is_a_subtype(traits, tokens.in_capitals) & is_close[:-1], [False, False])
    so_far = np.append(0, np.cumsum(is_a_subtype))
    states_none = so_far[ends] == so_far[starts]
    is_near = (tokens.gaps & ~np.uint16(HYPHEN | WRAPPED | COMMA | BRACKET)) == 0
    # In "HBV, hepatitis C" and "NIDDM, type 1 diabetes", the subtype belongs to the next item.
    is_appended = is_near[ends] & ends_with_a_number(tokens, np.minimum(ends + 2, len(tokens)))
    # The number in "COVID 2 weeks ago", "COVID 2021" or "COVID 3/2021" is no subtype, nor is the s of "s/p".
    after = np.minimum(ends, len(tokens) - 1)
    is_a_digit = _kind_of(traits[after]) == _HAS_A_NUMBER_NEXT
    is_attached = (tokens.ends[after] - tokens.starts[after] <= 2) & (tokens.gaps[after + 1] != JOINED)
    is_attached &= ~is_a_digit | ends_with_a_number(tokens, after + 1)
    # "Type 1 diabetes", "hepatitis C" and "diabetes, type 1".
    for place, is_beside in ((starts - 1, is_close[starts]), (ends, is_attached), (ends + 1, is_appended)):
        rows = np.flatnonzero(is_a_subtype[place] & is_beside & states_none)
        subtype = place[rows]
        kind = _entry(concepts[rows], _kind_of(traits[subtype]), family[subtype - 1])
        found[rows] |= is_among(kind, entries) & ~is_among(combined(kind, tokens.words["spelling"][subtype]), entries)
    return found


def ends_with_a_number(tokens: TokenizedTexts, ends: Ints) -> Mask:
    """Whether each phrase ends with a number that does not belong to a word after it."""
    traits = tokens.words["traits"]
    is_last = ((tokens.gaps[ends] & ~np.uint16(HYPHEN | WRAPPED)) > 0) | (traits.take(ends, mode="clip") & RELATION > 0)
    return is_last & ((traits[ends - 1] & (NUMBER | MODIFIER)) == NUMBER)


def _entry(subject: Ints | Hashes, kind: Ints | int, word: Hashes) -> Hashes:
    return combined(combined(subject, np.broadcast_to(kind, len(word))), word)


def _is_a_subtype(traits: Ints, in_capitals: Mask) -> Mask:
    """A number, or a letter that is not the article."""
    return ((traits & (NUMBER | INITIAL)) > 0) & (((traits & MODIFIER) == 0) | in_capitals)


def _kind_of(traits: Ints) -> Ints:
    return np.where(traits & (INITIAL | MODIFIER), _HAS_A_LETTER_NEXT, _HAS_A_NUMBER_NEXT)


def _subtypes(aliases: AnalysedAliases) -> tuple[Hashes, Hashes]:
    """That a concept's name has a number after "type", and each number that one of its aliases has there."""
    parts, words = parts_of(aliases, (2,), without=0), aliases.tokens.words
    chosen = _is_a_subtype(words["traits"], aliases.tokens.in_capitals)[parts.starts + 1]
    sources, places = parts.aliases[chosen], parts.starts[chosen] + 1
    kinds = _entry(aliases.concepts[sources], _kind_of(words["traits"][places]), words["family"][places - 1])
    return kinds[(aliases.traits[sources] & PREFERRED) > 0], combined(kinds, words["spelling"][places])


def _narrowing_words(aliases: AnalysedAliases, terminology: Terminology) -> Iterator[Hashes]:
    """The words that stand beside a part of a concept's name in the aliases of concepts that are not below it."""
    words, ids = aliases.tokens.words, [concept.id for concept in terminology.concepts]
    short = _parts_of_their_names(aliases)
    short = short[np.argsort(aliases.keys[short])]
    own_words = defaultdict(set)
    singles = parts_of(aliases, (1,), without=0)
    needed = np.isin(aliases.concepts[singles.aliases], aliases.concepts[short])
    for concept, word in zip(
        aliases.concepts[singles.aliases[needed]].tolist(), singles.hashes[needed].tolist(), strict=True
    ):
        own_words[concept].add(word)

    @cache
    def is_below(concept: int, other: int) -> bool:
        return ids[other] in terminology.ancestors(ids[concept])

    parts = parts_of(aliases, range(2, _LONGEST_ALIAS + 2), without=RELATION | MODIFIER | NUMBER)
    last = parts.starts + parts.lengths - 1
    for side, neighbours, gaps in ((_WORD_BEFORE, parts.starts, parts.starts + 1), (_WORD_AFTER, last, last)):
        family = words["family"][neighbours]
        close = np.flatnonzero((aliases.tokens.gaps[gaps] | HYPHEN) == HYPHEN)
        places, matched = join(parts.hashes[close] - family[close], aliases.keys[short], _MOST_RIVALS)
        places, matched = close[places], short[matched]
        concepts, others = aliases.concepts[matched], aliases.concepts[parts.aliases[places]]
        entries = _entry(combined(concepts, aliases.keys[matched]), side, family[places])
        rows = zip(concepts.tolist(), others.tolist(), family[places].tolist(), strict=True)
        agrees = np.array([word in own_words[own] or is_below(other, own) for own, other, word in rows], bool)
        yield np.setdiff1d(entries, entries[agrees])


def _parts_of_their_names(aliases: AnalysedAliases) -> Ints:
    """The aliases that are a stretch of their concept's name, if that name has a number or a letter for a subtype."""
    parts = parts_of(aliases, range(1, _LONGEST_ALIAS + 1), without=0)
    subtypes = np.append(0, np.cumsum(_is_a_subtype(aliases.tokens.words["traits"], aliases.tokens.in_capitals)))
    start = aliases.starts[parts.aliases]
    in_name = subtypes[start + aliases.lengths[parts.aliases]] - subtypes[start]
    says_less = in_name > subtypes[parts.starts + parts.lengths] - subtypes[parts.starts]
    chosen = says_less & ((aliases.traits[parts.aliases] & PREFERRED) > 0)
    stretches = np.sort(combined(aliases.concepts[parts.aliases[chosen]], parts.hashes[chosen]))
    own = combined(aliases.concepts, aliases.keys)
    found = np.flatnonzero(is_among(own, stretches))
    return found[first_of_each(own[found])]
