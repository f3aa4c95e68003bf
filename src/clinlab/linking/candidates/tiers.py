"""Ranking by spelling before score: the closest exact matches, then the looser ones, and then the near misses.

Signals choose only within a tier. A pool's arrays end in (mention, place).
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from clinlab.linking.aliases import Aliases
from clinlab.linking.candidates.exact import ExactMatcher, Matches
from clinlab.linking.candidates.fusion import Scores
from clinlab.linking.index_store import Arrays
from clinlab.linking.mentions import NO_CANDIDATE, Mention
from clinlab.linking.normalise import respell
from clinlab.linking.retrieve.base import NO_ALIAS
from clinlab.linking.spelling import case_conflicts, pairs_in_common, split_marks

NEAR_MISS = np.iinfo(np.int8).max
"""The tier of a candidate that is no exact match."""
_LEAD = 0.01
"""The least by which a candidate's score leads that of one which spelling has put behind it."""
_LOOKALIKES = 8


def add_exact_matches(pool: Arrays, matches: Matches, aliases: Aliases) -> None:
    """Put the matches at the front of their rows, with their tiers and a similarity of 1 under every retriever."""
    rows, senses = matches.rows, matches.senses
    columns = _columns(pool, rows, aliases.sense_concepts[senses])
    np.minimum.at(pool["tiers"], (rows, columns), matches.tiers.clip(max=NEAR_MISS - 1))
    np.maximum.at(pool["usage"], (rows, columns), matches.uses)
    pool["parts"][np.where(aliases.listed[senses], 0, 1), :, rows, columns] = 1
    added = pool["aliases"][rows, columns] == NO_ALIAS
    pool["aliases"][rows[added], columns[added]] = aliases.sense_aliases[senses[added]]

    # Most rows are in order already, since retrievers tend to find an exact match first.
    rows = np.flatnonzero((np.diff(pool["tiers"], axis=1) < 0).any(axis=1))
    order = np.argsort(pool["tiers"][rows], axis=1, kind="stable")
    for values in pool.values():
        values[..., rows, :] = values[..., rows[:, None], order]


def contenders(pool: Arrays) -> NDArray[np.bool_]:
    """The candidates that may come first: a row's closest exact matches or, if it has none, all."""
    best: NDArray[np.bool_] = pool["tiers"] == pool["tiers"][:, :1]
    return best


def separate_lookalikes(pool: Arrays, scores: Scores, mentions: Sequence[Mention], matcher: ExactMatcher) -> None:
    """Where the best near misses differ only in a mark, in case or in word order, lower those that fit worse.

    Retrievers see little or nothing of these, so "severe AS" would be as near to "As" as it is to "AS", and
    "Killip class 4" as near to "Killip I" as to "Killip IV".
    """
    rows = np.flatnonzero((pool["tiers"][:, 0] == NEAR_MISS) & (pool["concepts"][:, 1] != NO_CANDIDATE))
    best = np.argsort(-scores[rows], axis=1, kind="stable")[:, :_LOOKALIKES]
    concepts, aliases = (pool[name][rows[:, None], best] for name in ("concepts", "aliases"))
    strings = np.where(concepts == NO_CANDIDATE, "", matcher.aliases.strings[aliases]).tolist()
    for row, columns, found, names in zip(rows.tolist(), best, concepts, strings, strict=True):
        query = mentions[row].query
        wrong = _with_other_marks(query, names)
        first = min(set(range(len(names))) - wrong)
        alike = [place for place, name in enumerate(names) if _have_the_same_words(name, names[first])]
        if len(alike) > 1:
            misfits = {place: (place in wrong, *_misfit(query, names[place], found[place], matcher)) for place in alike}
            first = min(misfits, key=misfits.__getitem__)
            wrong |= {place for place in alike if misfits[place] > misfits[first]}
        if wrong:
            worse = columns[sorted(wrong)]
            scores[row, worse] = scores[row, worse].clip(max=scores[row, columns[first]] - _LEAD)


def in_order(pool: Arrays, scores: Scores, k: int) -> tuple[NDArray[np.intp], Scores]:
    """Each row's best places, by tier and then by score, and their scores, lowered where needed to agree."""
    order = np.lexsort((-scores, pool["tiers"]))[:, :k]
    tiers, scores = np.take_along_axis(pool["tiers"], order, axis=1), np.take_along_axis(scores, order, axis=1)
    starts_a_tier = (tiers[:, 1:] > tiers[:, :-1]) & np.isfinite(scores[:, 1:])
    excess = np.zeros_like(scores[:, 1:])
    np.subtract(scores[:, 1:] + _LEAD, scores[:, :-1], out=excess, where=starts_a_tier)
    scores[:, 1:] -= excess.clip(min=0).cumsum(axis=1)
    return order, scores


def _columns(pool: Arrays, rows: NDArray[np.int64], concepts: NDArray[np.int64]) -> NDArray[np.intp]:
    """Where each row has the concept. One that no retriever found takes the place of the row's last near miss."""
    held = pool["concepts"]
    for match in np.flatnonzero(~(held[rows] == concepts[:, None]).any(axis=1)).tolist():
        row, concept = rows[match], concepts[match]
        if concept not in held[row]:
            exact = concepts[rows.searchsorted(row) : rows.searchsorted(row, side="right")]
            cell = row, np.flatnonzero(~np.isin(held[row], exact))[-1]
            held[cell], pool["aliases"][cell], pool["usage"][cell] = concept, NO_ALIAS, 0
            pool["parts"][:, :, *cell], pool["typicality"][cell] = -np.inf, np.nan
    columns: NDArray[np.intp] = (held[rows] == concepts[:, None]).argmax(axis=1)
    return columns


def _with_other_marks(query: str, names: Sequence[str]) -> set[int]:
    """Of the names that have the first one's words: those with marks that the query lacks, if another has none such."""
    if not (asked := split_marks(respell(query))[1]):
        return set()
    parts = list(map(split_marks, names))
    fits = {
        place: _is_in_order(marks, asked)
        for place, (words, marks) in enumerate(parts)
        if marks and words == parts[0][0]
    }
    return {place for place, fit in fits.items() if not fit} if any(fits.values()) and 0 in fits else set()


def _is_in_order(marks: Sequence[str], among: Sequence[str]) -> bool:
    rest = iter(among)
    return all(mark in rest for mark in marks)


def _have_the_same_words(one: str, other: str) -> bool:
    return len(one) == len(other) and sorted(one.lower().split()) == sorted(other.lower().split())


def _misfit(query: str, alias: str, concept: int, matcher: ExactMatcher) -> tuple[int, int]:
    written = [
        matcher.aliases.spellings[each] for each in matcher.spellings_of(alias) if matcher.concept_of(each) == concept
    ]
    return min((case_conflicts(query, text) for text in written), default=0), -pairs_in_common(query, alias)
