"""Which words a short form stands for, after Schwartz and Hearst (2003).

Their rule takes the shortest phrase that has the letters in order, and so reads "aplastic anaemia (AA)" as "anaemia".
Here every way to find the letters has a cost, which is lowest where each is the initial of a word.
"""

import re
from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from clinlab.linking.abbreviations.words import FUNCTION_WORDS, GENERIC_NOUNS, NEVER_IN_A_NAME
from clinlab.linking.normalise import ROMAN_NUMERALS, respell

_WORD = re.compile(r"[^\W_]+(?:['\u2019]s\b)?")
_MOST_WORDS = 16
_TYPE = ("type", "tipo")

_INNER_LETTER, _NO_INITIAL, _MINOR_WORD_SKIPPED, _WORD_SKIPPED, _WORD_AFTER = 1.0, 2.0, 0.2, 1.5, 3.0
_COMPOUND = 8
"""The fewest letters of a word that may have two parts, as "hypertension (HT)" has."""
_PREFIXES = "pre|post|peri|anti|hyper|intra|extra|sub"


class Word(NamedTuple):
    start: int
    end: int
    plain: str
    """In lower case, and without accents."""


class LongForm(NamedTuple):
    start: int
    end: int
    by_initials: bool
    """Whether the letters are the initials of its words, in order, with no more than minor words between them."""


def words_of(text: str, start: int, end: int) -> list[Word]:
    return [Word(*match.span(), _plain(match[0])) for match in _WORD.finditer(text, start, end)]


def in_order(letters: str, words: Sequence[Word], *, spare: int) -> LongForm | None:
    """The run of words that the letters stand for best. Up to `spare` words may follow it, such as "stage 3"."""
    words, found = words[-_MOST_WORDS:], []
    for first, word in enumerate(words):
        if word.plain in NEVER_IN_A_NAME:
            continue
        for length, cost in _runs(letters, [each.plain for each in words[first:]]):
            end = first + length
            while end < len(words) and words[end].plain in GENERIC_NOUNS:
                end += 1
            after, by_initials = [each.plain for each in words[end:]], cost < _INNER_LETTER
            # Inner letters are easily found by chance, so little else may then stand before the short form.
            is_doubtful = after and not by_initials and (len(letters) == 2 or not FUNCTION_WORDS.isdisjoint(after))
            if len(after) <= spare and not is_doubtful:
                long_form = LongForm(word.start, words[end - 1].end, by_initials)
                found.append((cost + (_INNER_LETTER if by_initials else _WORD_AFTER) * len(after), -first, long_form))
    return min(found)[2] if found else None


def in_any_order(letters: str, words: Sequence[Word]) -> LongForm | None:
    """The last words, if the letters are their initials in another order: "myotonic dystrophy (DM)"."""
    words = words[-_MOST_WORDS:]
    for first in reversed(range(len(words) - 1)):
        # A name starts with "type 2", and not with "2".
        if words[first].plain in NEVER_IN_A_NAME or (first and words[first - 1].plain in _TYPE):
            continue
        major = [word.plain for word in words[first:] if word.plain not in FUNCTION_WORDS]
        for named in (major, [word for word in major if word not in _TYPE]):
            if sorted("".join(_as_a_number(word) or word[0] for word in named)) == sorted(letters):
                return LongForm(words[first].start, words[-1].end, by_initials=False)
    return None


def _runs(letters: str, words: Sequence[str]) -> Iterator[tuple[int, float]]:
    """Each number of the first words that can give all the letters, with the least cost of doing so."""
    # The least cost so far of each state: the letters that have been found, and the words that have been skipped.
    costs = {(0, 0): 0.0}
    for length, word in enumerate(words, 1):
        reached: dict[tuple[int, int], float] = {}
        for (found, skipped), cost in costs.items():
            steps = [((found + count, skipped), more) for count, more in _letters_from(word, letters, found)]
            if found and (word in FUNCTION_WORDS or word in GENERIC_NOUNS or word in _TYPE):
                steps.append(((found, skipped), _MINOR_WORD_SKIPPED))
            elif found and skipped < len(letters) // 2 and word not in NEVER_IN_A_NAME:
                steps.append(((found, skipped + 1), _WORD_SKIPPED))
            for state, more in steps:
                reached[state] = min(cost + more, reached.get(state, inf))
        if complete := [cost for (found, _), cost in reached.items() if found == len(letters)]:
            yield length, min(complete)
        costs = {state: cost for state, cost in reached.items() if state[0] < len(letters)}
        if not costs:
            return


def _letters_from(word: str, letters: str, found: int) -> Iterator[tuple[int, float]]:
    """How many of the letters after those found the word can give, and at what cost."""
    rest = letters[found:]
    if number := _as_a_number(word):
        yield from ((len(whole), 0.0) for whole in (number, word) if rest.startswith(whole))
    is_initial = word[0] == rest[0]
    if not is_initial and (not found or rest[0] in "aeiou" or len(word) < _COMPOUND):
        return
    position = -1
    for count, letter in enumerate(rest, 1):
        position = word.find(letter, position + 1)
        if position < 0 or (count == len(letters) == 2 and not _may_start_a_part(letter, word)):
            return
        yield count, _INNER_LETTER * (count - 1) + (0 if is_initial else _NO_INITIAL)


def _may_start_a_part(letter: str, word: str) -> bool:
    """Whether a short form of two letters may take its second from inside the word, as "CA", "TB" and "OA" do."""
    return word[0] + letter == word[:2] == "ca" or (
        len(word) >= _COMPOUND and (letter not in "aeiou" or bool(re.search(f"(?:o|^(?:{_PREFIXES})){letter}", word)))
    )


def _as_a_number(word: str) -> str:
    return word if word.isdigit() else str(ROMAN_NUMERALS.get(word, ""))


def _plain(word: str) -> str:
    return word.lower() if word.isascii() and word.isalnum() else respell(word).replace(" ", "") or word
