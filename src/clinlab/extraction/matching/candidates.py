"""The stretches of a text that are looked up. Each is a row of `pieces`, as `phrases.describe` takes them."""

from collections.abc import Iterator

import numpy as np

from clinlab.extraction.matching.index import AliasIndex
from clinlab.extraction.matching.lexicon import MODIFIER, NUMBER, PREFIX, RELATION
from clinlab.extraction.matching.phrases import MAX_WORDS, continuous
from clinlab.extraction.matching.tokens import (
    ATTACHED,
    BRACKET,
    COMMA,
    HYPHEN,
    JOINED,
    LINKED,
    MARK,
    PUNCTUATION,
    STOP,
    WRAPPED,
    Hashes,
    Ints,
    Mask,
    TokenizedTexts,
)

_MOST_BESIDE_A_MODIFIER = 5
_MOST_ITEMS, _LONGEST_ITEM = 5, 3
_ANY_BREAK = STOP | PUNCTUATION | JOINED


class CandidateFinder:
    """Lists the candidates of one batch of texts."""

    def __init__(self, tokens: TokenizedTexts, index: AliasIndex) -> None:
        self._tokens, self._index = tokens, index
        families, traits, gaps = tokens.words["family"], tokens.words["traits"], tokens.gaps
        # These have one more item than there are words, so that the end of a phrase is a valid place.
        self._sums = np.append(np.uint64(0), np.cumsum(families))
        self._known = np.append(families != 0, False)
        self._modifiers = np.append((traits & MODIFIER) > 0, False)
        self._may_end = gaps != ATTACHED
        # "Non-Hodgkin lymphoma" is no mention of Hodgkin lymphoma.
        after_a_prefix = np.append(False, (traits & PREFIX) > 0) & ((gaps | HYPHEN | WRAPPED) == HYPHEN | WRAPPED)
        self._may_start = self._known & self._may_end & ~after_a_prefix

    def keys(self, pieces: Ints) -> Hashes:
        sums = self._sums[pieces]
        return sums[:, 1] - sums[:, 0] + sums[:, 3] - sums[:, 2]

    def continuous(self) -> Ints:
        """The runs of words within a sentence for which the index may have an entry."""
        goes_on = self._known & ((self._tokens.gaps & STOP) == 0)
        starts, found = np.flatnonzero(self._may_start), [np.empty((0, 4), np.int64)]
        for length in range(1, MAX_WORDS + 1):
            ends = starts + length
            hits = starts[self._index.may_have(self._sums[ends] - self._sums[starts]) & self._may_end[ends]]
            found.append(continuous(hits, hits + length))
            if not len(starts := starts[goes_on[ends]]):
                break
        return np.concatenate(found)

    def around_modifiers(self) -> Ints:
        """The same for runs from whose middle one or two modifiers, or a short form in brackets, are left out."""
        unbroken = (self._tokens.gaps & _ANY_BREAK) == 0
        # The article "a" is also a letter, as in "hepatitis A virus". It is skipped only as in "absence of a thumb".
        is_a_letter = np.append(self._tokens.words["traits"] & NUMBER > 0, False) & (self._tokens.gaps & LINKED == 0)
        skippable = self._modifiers & unbroken & ~is_a_letter
        single = np.flatnonzero(skippable)
        double = single[skippable[single + 1]]
        gaps = np.column_stack([np.append(single, double), np.append(single + 1, double + 2)])
        # Each starts with one word on either side of its gap.
        pieces = np.concatenate([gaps[unbroken[gaps[:, 1]]], self._bracketed_short_forms()])[:, [0, 0, 1, 1]] + [
            -1,
            0,
            0,
            1,
        ]
        pieces = pieces[self._known[pieces[:, 0]] & self._known[pieces[:, 2]]]

        def longer(pieces: Ints, column: int, step: int, possible: Mask) -> Ints:
            grown = [pieces]
            for _ in range(_MOST_BESIDE_A_MODIFIER - 1):
                pieces = pieces[possible[pieces[:, column]]]
                pieces[:, column] += step
                grown.append(pieces)
            return np.concatenate(grown)

        pieces = longer(pieces, 3, 1, unbroken & self._known)
        pieces = longer(pieces, 0, -1, unbroken & np.roll(self._known, 1))
        return self._possible(pieces)

    def coordinated(self, mentions: Ints) -> Ints:
        """Each way to put another item of a list in place of the first or last words of one of the mentions.

        The item must be in no mention itself: "generalized hypotonia and seizures" need not be generalized seizures.
        """
        gaps, starts, ends = self._tokens.gaps, mentions[:, 0], mentions[:, 3]
        covered = np.cumsum(np.bincount(starts, minlength=len(gaps)) - np.bincount(ends, minlength=len(gaps))) > 0
        free = (
            (self._known | self._modifiers) & ~covered & np.append(self._tokens.words["traits"] & RELATION == 0, False)
        )
        in_a_list = ((gaps & (COMMA | JOINED)) > 0) & ((gaps & (STOP | MARK | BRACKET)) == 0)
        long = ends - starts > 1
        lists = _ListReader(self._tokens, free, in_a_list)
        rows = [
            (*item, shared, end)
            for start, end in mentions[long & in_a_list[starts] & free[starts - 1]][:, ::3].tolist()
            for item in lists.items_before(start)
            for shared in range(start + 1, end)
        ] + [
            (start, shared, *item)
            for start, end in mentions[long & in_a_list[ends] & free[ends]][:, ::3].tolist()
            for item in lists.items_after(end)
            for shared in range(start + 1, end)
        ]
        # Adjectives may also just follow each other, as in "long narrow face".
        stacked = mentions[long & (gaps[starts] == 0) & free[starts - 1] & ~self._modifiers[starts - 1]]
        pieces = np.concatenate([np.array(rows, np.int64).reshape(-1, 4), stacked[:, [0, 0, 3, 3]] - [1, 0, 1, 0]])
        return self._possible(pieces[pieces[:, 1] - pieces[:, 0] + pieces[:, 3] - pieces[:, 2] <= MAX_WORDS])

    def _bracketed_short_forms(self) -> Ints:
        """The start and the end of "GH" in "growth hormone (GH) deficiency". "G6PD" has two words."""
        gaps = self._tokens.gaps
        starts = np.flatnonzero((gaps[:-1] == BRACKET) & self._tokens.in_capitals)
        ends = starts + 1 + ((gaps[starts + 1] == ATTACHED) | (gaps[starts + 1] == HYPHEN))
        return np.column_stack([starts, ends])[(gaps[ends] | HYPHEN) == BRACKET | HYPHEN]

    def _possible(self, pieces: Ints) -> Ints:
        whole = self._may_start[pieces[:, 0]] & self._may_end[pieces[:, 3]]
        return pieces[whole & self._index.may_have(self.keys(pieces))]


class _ListReader:
    """Finds the items beside a mention in a list. An item is the start and the end of its words."""

    def __init__(self, tokens: TokenizedTexts, free: Mask, in_a_list: Mask) -> None:
        is_grammar = np.append((tokens.words["traits"] & (RELATION | MODIFIER)) > 0, False)
        ends_a_phrase = ((tokens.gaps & (_ANY_BREAK | LINKED)) > 0) | is_grammar
        # Single items are read from a memoryview much more quickly than from an array.
        self._gaps, self._free, self._in_a_list = tokens.gaps.data, free.data, in_a_list.data
        self._ends_a_phrase = ends_a_phrase.data

    def items_before(self, end: int) -> Iterator[tuple[int, int]]:
        """The last words of each earlier item: "breast" in "has breast, ovarian and colon cancer"."""
        has_a_conjunction = self._gaps[end] & JOINED
        for _ in range(_MOST_ITEMS):
            for start in range(end - 1, end - 1 - _LONGEST_ITEM, -1):
                if not self._free[start]:
                    return
                # Commas alone join only single words, as in "short, broad thumbs".
                if has_a_conjunction or start == end - 1 or self._gaps[start + 1] == HYPHEN:
                    yield start, end
                if self._gaps[start] & _ANY_BREAK:
                    break
            if not self._in_a_list[start]:
                return
            has_a_conjunction, end = has_a_conjunction or self._gaps[start] & JOINED, start

    def items_after(self, start: int) -> Iterator[tuple[int, int]]:
        """Each later item, up to the one after a conjunction: "toes" in "long fingers and toes were seen"."""
        items = []
        for _ in range(_MOST_ITEMS):
            end = start
            while end - start < _LONGEST_ITEM and self._free[end]:
                end += 1
                # In "short stature and neck webbing", the item does not end at "neck".
                if self._ends_a_phrase[end]:
                    items.append((start, end))
                if self._gaps[end] & _ANY_BREAK:
                    break
            if self._gaps[start] & JOINED:
                yield from items
                items = []
            if end == start or not self._in_a_list[end]:
                return
            start = end
