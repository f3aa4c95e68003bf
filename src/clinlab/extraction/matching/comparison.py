"""Comparing candidates with the aliases that have their words: whether they may match, and with what confidence."""

from typing import NamedTuple

import numpy as np

from clinlab.extraction.matching.aliases import GENERIC, IN_CAPITALS, PREFERRED, SHORT_FORM, SHORTENED
from clinlab.extraction.matching.index import AliasIndex, Floats
from clinlab.extraction.matching.matches import KINDS
from clinlab.extraction.matching.phrases import Phrases, describe
from clinlab.extraction.matching.settings import MatcherSettings
from clinlab.extraction.matching.tokens import COMMA, JOINED, STOP, WRAPPED, Hashes, Ints, Mask, Tokens

_CONFIDENCE = {
    "exact": 0.9,
    "inflected": 0.88,
    "derived": 0.75,
    "reordered": 0.75,
    "synonym": 0.7,
    "skipped": 0.7,
    "coordinated": 0.75,
    "short_form": 0.6,
}
_PRIOR_WEIGHT = 2
"""The confidence without annotations counts as much as this many annotated occurrences."""


class Comparisons(NamedTuple):
    """Pairs of a candidate and an alias that it may match, sorted by candidate, with the best alias first."""

    candidates: Ints
    aliases: Ints
    kinds: Ints
    confidence: Floats
    frequency: Ints


def compare(
    tokens: Tokens, pieces: Ints, keys: Hashes, index: AliasIndex, settings: MatcherSettings, kind: str
) -> Comparisons:
    """`kind` is that of candidates in two pieces."""
    rows, entries = index.entries(keys)
    aliases, reliability = index.aliases[entries].astype(np.int64), index.reliability[entries]
    ours, theirs, traits = describe(tokens, pieces).take(rows), index.phrases.take(aliases), index.traits[aliases]
    start, end = pieces[rows, 0], pieces[rows, 3]

    same = {name: ours[name] == theirs[name] for name in ("spelling", "singulars", "order")}
    is_short_form = (traits & SHORT_FORM) > 0
    kinds = np.select([reliability < 1, same["spelling"], same["singulars"], same["order"]], [4, 0, 1, 2], 3)
    confidence = np.array(list(_CONFIDENCE.values()))[kinds] * reliability**0.5
    confidence[is_short_form], kinds[is_short_form] = _CONFIDENCE["short_form"], KINDS.index("short_form")
    in_two_pieces = pieces[rows, 1] < end
    confidence[in_two_pieces] *= _CONFIDENCE[kind] / _CONFIDENCE["exact"]
    kinds[in_two_pieces] = KINDS.index(kind)
    confidence[(traits & SHORTENED) > 0] *= 0.8
    if settings.drop_everyday:
        confidence *= _trust(ours, traits, same["singulars"], tokens.ends[end - 1] - tokens.starts[start])
    confidence = (index.correct[aliases] + _PRIOR_WEIGHT * confidence) / (index.seen[aliases] + _PRIOR_WEIGHT)

    stands_alone = (tokens.gaps[start] & tokens.gaps[end] & STOP) > 0
    allowed = _keeps_the_meaning(ours, theirs) & _stays_in_one_item(ours, theirs, stands_alone)
    allowed &= ours["capitals"] | ((traits & (SHORT_FORM | IN_CAPITALS)) == 0)
    allowed &= same["spelling"] | ~is_short_form
    if not settings.any_order:
        allowed &= same["order"] | (reliability < 1)
    kept = np.flatnonzero(allowed)
    # The priority is small enough to decide only between equal confidences.
    merit = confidence[kept] + 1e-3 * index.priority[aliases[kept]]
    kept = kept[np.lexsort((-merit, rows[kept]))]
    return Comparisons(rows[kept], aliases[kept], kinds[kept], confidence[kept], ours["frequency"][kept])


def _keeps_the_meaning(ours: Phrases, theirs: Phrases) -> Mask:
    """False for "right to left shunt" and "left to right shunt", and for "3 breast cancers" and "breast cancer 3"."""
    relations = (ours["relations"] == theirs["relations"]) | (ours["relations"] == 0) | (theirs["relations"] == 0)
    numbers = (ours["before_numbers"] == theirs["before_numbers"]) | (ours["after_numbers"] == theirs["after_numbers"])
    return relations & numbers


def _stays_in_one_item(ours: Phrases, theirs: Phrases, stands_alone: Mask) -> Mask:
    """A mention crosses punctuation, a conjunction or the end of a line only where its alias suggests that."""
    in_order = ours["order"] == theirs["order"]
    punctuated_alike = in_order & ((ours["punctuation"] & ~theirs["punctuation"]) == 0)
    # The alias "Pain, Chest" is not mentioned in "abdominal pain, chest tightness".
    is_more_than_an_inversion = stands_alone | (ours["words"] > 3) | (ours["before_numbers"] != 0)
    is_a_list = (theirs["gaps"] & JOINED) > 0
    punctuation = (ours["punctuation"] == 0) | punctuated_alike & (
        is_more_than_an_inversion | is_a_list | ((ours["gaps"] & COMMA) == 0)
    )
    return punctuation & (is_a_list | ((ours["gaps"] & JOINED) == 0)) & (in_order | ((ours["gaps"] & WRAPPED) == 0))


def _trust(ours: Phrases, traits: Ints, same_word: Mask, characters: Ints) -> Floats:
    """A factor that is below 1 for mentions that probably have an everyday sense."""
    zipf, is_short_form = ours["frequency"] / 10, (traits & SHORT_FORM) > 0
    is_one_word = (ours["words"] == 1) & ~is_short_form
    # The Zipf frequency at which trust has fallen to a half. It falls from 1 to 0 over a hundredfold frequency.
    halfway = np.select([~same_word, (traits & PREFERRED) > 0], [3.4, 5.4], 5.0)
    trust = np.where(is_one_word, (0.5 + (halfway - zipf) / 2).clip(0.02, 1), 1.0)
    trust[(traits & GENERIC) > 0] *= 0.2
    trust[characters <= 2] *= 0.4
    return trust
