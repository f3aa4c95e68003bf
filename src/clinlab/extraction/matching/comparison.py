"""Comparing candidates with the aliases that have their words: whether they may match, and with what confidence."""

from typing import NamedTuple

import numpy as np

from clinlab.extraction.matching.aliases import GENERIC, IN_CAPITALS, IN_ORDER, PREFERRED, SHORT_FORM, SHORTENED
from clinlab.extraction.matching.arrays import combined, first_of_each
from clinlab.extraction.matching.contradictions import ends_with_a_number, is_contradicted
from clinlab.extraction.matching.index import AliasIndex, Floats
from clinlab.extraction.matching.lexicon import CAPITALS, DEPENDENT, MODIFIER, NUMBER, RELATION
from clinlab.extraction.matching.matches import KINDS
from clinlab.extraction.matching.phrases import Phrases, describe
from clinlab.extraction.matching.settings import MatcherSettings
from clinlab.extraction.matching.tokens import (
    COMMA,
    HYPHEN,
    JOINED,
    LINKED,
    PUNCTUATION,
    STOP,
    WRAPPED,
    Hashes,
    Ints,
    Mask,
    TokenizedTexts,
)

_CONFIDENCE = {
    "exact": 0.9,
    "inflected": 0.88,
    "derived": 0.75,
    "reordered": 0.75,
    "synonym": 0.7,
    "skipped": 0.7,
    "coordinated": 0.75,
    "short_form": 0.7,
}
_GRAMMATICAL = 55
"""A word that is more frequent than this is seldom a noun."""
_AFTER_AN_ARTICLE = 50
"""A word this frequent, such as "year" or "few", more probably follows the article than the letter A."""
_FEW_ALIASES = 2000
"""A terminology with fewer was probably written for its purpose, so "MI" or "fall" is in it to be found."""
_PRIOR_WEIGHT = 2
"""The confidence without annotations counts as much as this many annotated occurrences."""


class Comparisons(NamedTuple):
    """Pairs of a candidate and a concept that it may name, sorted by candidate, with the best concept first."""

    candidates: Ints
    entries: Ints
    """The entry of the concept's alias that fits best."""
    kinds: Ints
    confidence: Floats
    frequency: Ints


class _Pairs:
    """Candidates, each beside an alias with its key. Each array has one item for each pair."""

    def __init__(self, tokens: TokenizedTexts, pieces: Ints, keys: Hashes, index: AliasIndex) -> None:
        self.tokens = tokens
        self.candidates, self.entries = index.entries(keys)
        self.aliases = index.aliases[self.entries]
        self.mention: Phrases = describe(tokens, pieces).take(self.candidates)
        self.alias: Phrases = index.phrases.take(self.aliases)
        self.start, self.end = pieces[self.candidates, 0], pieces[self.candidates, 3]
        self.in_two_pieces = pieces[self.candidates, 1] < self.end
        self.reliability = index.reliability[self.entries]
        self.same_spelling, self.same_words, self.same_order = (
            self.mention[name] == self.alias[name] for name in ("spelling", "singulars", "order")
        )
        self._traits = index.traits[self.aliases]

    def alias_is(self, traits: int) -> Mask:
        return (self._traits & traits) > 0


def compare(
    tokens: TokenizedTexts, pieces: Ints, keys: Hashes, index: AliasIndex, settings: MatcherSettings, kind: str
) -> Comparisons:
    """`kind` is that of the candidates in two pieces."""
    pairs = _Pairs(tokens, pieces, keys, index)
    allowed = _keeps_the_meaning(pairs) & _stays_in_one_item(pairs) & _has_the_right_case(pairs)
    allowed &= pairs.same_order | ~pairs.alias_is(IN_ORDER)
    allowed &= ~_ends_with_the_article(pairs)
    concepts = index.concepts[pairs.aliases].astype(np.int64)
    allowed &= ~is_contradicted(tokens, pairs.start, pairs.end, concepts, pairs.alias["key"], index.contradictions)
    if not settings.any_order:
        allowed &= pairs.same_order | (pairs.reliability < 1)
    kinds, confidence = _by_kind(pairs, kind)
    if settings.drop_everyday:
        confidence *= _trust(pairs, is_curated=len(index.concepts) < _FEW_ALIASES)
    seen, correct = index.seen[pairs.entries], index.correct[pairs.entries]
    confidence = (correct + _PRIOR_WEIGHT * confidence) / (seen + _PRIOR_WEIGHT)

    # The priority is scaled so that it decides only between confidences that are equal, or nearly so.
    kept = np.flatnonzero(allowed)
    merit = confidence[kept] + 0.01 * index.priority[pairs.aliases[kept]]
    kept = kept[np.lexsort((-merit, pairs.candidates[kept]))]
    kept = kept[np.sort(first_of_each(combined(pairs.candidates[kept], concepts[kept])))]
    candidates, confidence = pairs.candidates[kept], confidence[kept]
    # Concepts that fit about equally well share the confidence, unless annotations have decided between them.
    claims = confidence**4 * np.where(pairs.alias_is(PREFERRED)[kept], 4, 1) + 1e-12
    shares = claims / np.bincount(candidates, claims)[candidates]
    confidence *= np.where(seen[kept] > 0, 1, shares**0.5)
    return Comparisons(candidates, pairs.entries[kept], kinds[kept], confidence, pairs.mention["frequency"][kept])


def _by_kind(pairs: _Pairs, kind_in_two_pieces: str) -> tuple[Ints, Floats]:
    conditions = {
        "short_form": pairs.alias_is(SHORT_FORM),
        "synonym": pairs.reliability < 1,
        "exact": pairs.same_spelling,
        "inflected": pairs.same_words,
        "derived": pairs.same_order,
    }
    kinds = np.select(list(conditions.values()), list(map(KINDS.index, conditions)), KINDS.index("reordered"))
    confidence = np.array([_CONFIDENCE.get(kind, 0) for kind in KINDS])[kinds] * np.sqrt(pairs.reliability)
    confidence[pairs.in_two_pieces] *= _CONFIDENCE[kind_in_two_pieces] / _CONFIDENCE["exact"]
    kinds[pairs.in_two_pieces] = KINDS.index(kind_in_two_pieces)
    confidence[pairs.alias_is(SHORTENED | IN_ORDER)] *= 0.8
    confidence[_is_cut_short(pairs)] *= 0.5
    return kinds, confidence


def _is_cut_short(pairs: _Pairs) -> Mask:
    """Whether a reworded mention ends inside a noun phrase, as "abnormality of skeletal" does before "muscle"."""
    following = pairs.tokens.words.take(pairs.end, mode="clip")
    goes_on = ((pairs.tokens.gaps[pairs.end] | HYPHEN) == HYPHEN) & (following["family"] != 0)
    goes_on &= ((following["traits"] & (RELATION | MODIFIER)) == 0) & (following["frequency"] < _GRAMMATICAL)
    return (
        goes_on & ~pairs.same_words & (((pairs.mention["gaps"] & LINKED) > 0) | pairs.in_two_pieces & ~pairs.same_order)
    )


def _keeps_the_meaning(pairs: _Pairs) -> Mask:
    """False for "right to left shunt" and "left to right shunt", and for "3 breast cancers" and "breast cancer 3"."""
    ours, theirs = pairs.mention, pairs.alias
    numbers = (ours["before_numbers"] == theirs["before_numbers"]) | (ours["after_numbers"] == theirs["after_numbers"])
    return numbers & (ours["relations"] == theirs["relations"])


def _ends_with_the_article(pairs: _Pairs) -> Mask:
    """True for "hepatitis a year ago" and "hepatitis is a concern", where the alias is "hepatitis A"."""
    tokens, last = pairs.tokens, pairs.end - 1
    traits, following = tokens.words["traits"][last], tokens.words.take(pairs.end, mode="clip")
    goes_on = ((tokens.gaps[pairs.end] | WRAPPED) == WRAPPED) & ((following["traits"] & RELATION) == 0)
    # In a passage in capitals, only the next word can tell.
    goes_on &= ((traits & CAPITALS) == 0) | ~tokens.in_capitals[last] & (following["frequency"] >= _AFTER_AN_ARTICLE)
    return ((traits & (NUMBER | MODIFIER)) == NUMBER | MODIFIER) & (goes_on | ((tokens.gaps[last] & LINKED) > 0))


def _stays_in_one_item(pairs: _Pairs) -> Mask:
    """A mention crosses punctuation, a conjunction or the end of a line only where its alias suggests that."""
    ours, theirs, gaps = pairs.mention, pairs.alias, pairs.mention["gaps"]
    is_a_list = (theirs["gaps"] & JOINED) > 0
    stands_alone = (pairs.tokens.gaps[pairs.start] & pairs.tokens.gaps[pairs.end] & STOP) > 0
    # The alias "Pain, Chest" is not mentioned in "abdominal pain, chest tightness".
    may_have_a_comma = is_a_list | stands_alone | (ours["words"] > 3) | (ours["before_numbers"] != 0)
    punctuated_alike = pairs.same_order & ((ours["punctuation"] & ~theirs["punctuation"]) == 0)
    # "Diabetes, type 1" has its subtype after a comma.
    has_a_subtype_appended = (
        (ours["punctuation"] == 1 << (ours["words"].astype(np.int64) - 2).clip(0))
        & ((gaps & PUNCTUATION) == COMMA)
        & (ours["before_numbers"] == theirs["before_numbers"])
        & ends_with_a_number(pairs.tokens, pairs.end)
    )
    return (
        ((ours["punctuation"] == 0) | punctuated_alike | has_a_subtype_appended)
        & (((gaps & COMMA) == 0) | may_have_a_comma)
        & (((gaps & JOINED) == 0) | is_a_list)
        & (((gaps & WRAPPED) == 0) | pairs.same_order | ((gaps & LINKED) > 0))
    )


def _has_the_right_case(pairs: _Pairs) -> Mask:
    has_capitals = pairs.mention["capitals"] | ~pairs.alias_is(SHORT_FORM | IN_CAPITALS)
    return has_capitals & (pairs.same_spelling | ~pairs.alias_is(SHORT_FORM))


def _trust(pairs: _Pairs, is_curated: bool) -> Floats:
    """A factor that is below 1 for mentions that probably have an everyday sense."""
    tokens, words = pairs.tokens, pairs.mention["words"]
    is_one_word = (words == 1) & ~pairs.alias_is(SHORT_FORM)
    # The Zipf frequency at which trust is a half. It falls from 1 to 0 over a hundredfold frequency.
    halfway_if = {
        3.4: is_one_word & ~pairs.same_words,
        4.6: is_one_word & pairs.alias_is(SHORTENED) & (not is_curated),
        5.0: is_one_word & ~pairs.alias_is(PREFERRED),
        5.2: is_one_word | (pairs.reliability < 1),
    }
    halfway = np.select(list(halfway_if.values()), list(halfway_if), np.inf)
    trust = (0.5 + (halfway - pairs.mention["frequency"] / 10) / 2).clip(0.02, 1)
    trust[is_one_word & ~pairs.same_words & ((tokens.words["traits"][pairs.start] & DEPENDENT) > 0)] *= 0.3
    if is_curated:
        trust[pairs.same_words] = np.maximum(trust[pairs.same_words], 0.5)
    trust[pairs.alias_is(GENERIC)] *= 0.2
    trust[tokens.ends[pairs.end - 1] - tokens.starts[pairs.start] <= 2] *= 0.7 if is_curated else 0.4
    return trust
