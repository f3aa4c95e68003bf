"""Finding the words that a short form stands for. The method is based on Schwartz and Hearst (2003).

Their rule takes the shortest phrase that has the letters in order, and so reads "aplastic anaemia (AA)" as "anaemia".
Here, every way of matching the letters has a cost. The cost is lowest when each letter is the initial of a word.
"""

import re
from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from clinlab.linking.abbreviations.words import FUNCTION_WORDS, GENERIC_NOUNS, NEVER_IN_A_NAME
from clinlab.linking.normalise import ROMAN_NUMERALS, respell

_WORD = re.compile(r"[^\W_]+(?:['\u2019]s\b)?")
_MAX_WORDS = 16
_TYPE = ("type", "tipo")

# The costs of what makes a match less likely.
_INNER_LETTER = 1.0
_NO_INITIAL = 2.0
_MINOR_WORD_SKIPPED = 0.2
_WORD_SKIPPED = 1.5
_WORD_AFTER = 3.0

_MIN_COMPOUND_LENGTH = 8
"""A word of at least this many letters may have two parts that each give a letter, as in "hypertension (HT)"."""
_PREFIXES = "pre|post|peri|anti|hyper|intra|extra|sub"


class Word(NamedTuple):
    """A word of a text, with its offsets."""

    start: int
    end: int
    plain: str
    """In lower case, and without accents."""


class LongForm(NamedTuple):
    """The offsets of the words that a short form stands for."""

    start: int
    end: int
    by_initials: bool
    """Whether the letters are the initials of its words, in order, with no more than minor words between them."""


def words_of(text: str, start: int, end: int) -> list[Word]:
    return [Word(*match.span(), _plain(match[0])) for match in _WORD.finditer(text, start, end)]


def in_order(letters: str, words: Sequence[Word], *, spare: int) -> LongForm | None:
    """The consecutive words that best match the letters. Up to `spare` words may follow it, such as "stage 3"."""
    words, found = words[-_MAX_WORDS:], []
    for first, word in enumerate(words):
        if word.plain in NEVER_IN_A_NAME:
            continue
        for length, cost in _matching_prefixes(letters, [each.plain for each in words[first:]]):
            end = first + length
            while end < len(words) and words[end].plain in GENERIC_NOUNS:
                end += 1
            after, by_initials = [each.plain for each in words[end:]], cost < _INNER_LETTER
            # Letters inside words often match by chance, so such a match must end close to the short form.
            is_doubtful = after and not by_initials and (len(letters) == 2 or not FUNCTION_WORDS.isdisjoint(after))
            if len(after) <= spare and not is_doubtful:
                long_form = LongForm(word.start, words[end - 1].end, by_initials)
                found.append((cost + (_INNER_LETTER if by_initials else _WORD_AFTER) * len(after), -first, long_form))
    return min(found)[2] if found else None


def in_any_order(letters: str, words: Sequence[Word]) -> LongForm | None:
    """The last words, if the letters are their initials in another order: "myotonic dystrophy (DM)"."""
    words = words[-_MAX_WORDS:]
    for first in reversed(range(len(words) - 1)):
        # A name starts with "type 2", and not with "2".
        if words[first].plain in NEVER_IN_A_NAME or (first and words[first - 1].plain in _TYPE):
            continue
        major = [word.plain for word in words[first:] if word.plain not in FUNCTION_WORDS]
        for named in (major, [word for word in major if word not in _TYPE]):
            if sorted("".join(_as_a_number(word) or word[0] for word in named)) == sorted(letters):
                return LongForm(words[first].start, words[-1].end, by_initials=False)
    return None


def _matching_prefixes(letters: str, words: Sequence[str]) -> Iterator[tuple[int, float]]:
    """Each count of leading words that can supply all the letters, with the lowest cost of doing so."""
    # Dynamic programming over the words. A state is (letters found, words skipped), and keeps its lowest cost.
    costs = {(0, 0): 0.0}
    for length, word in enumerate(words, 1):
        reached: dict[tuple[int, int], float] = {}
        for (found, skipped), cost in costs.items():
            steps = [
                ((found + count, skipped), extra_cost) for count, extra_cost in _letters_from(word, letters, found)
            ]
            if found and (word in FUNCTION_WORDS or word in GENERIC_NOUNS or word in _TYPE):
                steps.append(((found, skipped), _MINOR_WORD_SKIPPED))
            elif found and skipped < len(letters) // 2 and word not in NEVER_IN_A_NAME:
                steps.append(((found, skipped + 1), _WORD_SKIPPED))
            for state, extra_cost in steps:
                reached[state] = min(cost + extra_cost, reached.get(state, inf))
        if complete := [cost for (found, _), cost in reached.items() if found == len(letters)]:
            yield length, min(complete)
        costs = {state: cost for state, cost in reached.items() if state[0] < len(letters)}
        if not costs:
            return


def _letters_from(word: str, letters: str, found: int) -> Iterator[tuple[int, float]]:
    """Each number of further letters that the word can supply, with its cost. `found` letters are matched already."""
    rest = letters[found:]
    if number := _as_a_number(word):
        yield from ((len(whole), 0.0) for whole in (number, word) if rest.startswith(whole))
    is_initial = word[0] == rest[0]
    if not is_initial and (not found or rest[0] in "aeiou" or len(word) < _MIN_COMPOUND_LENGTH):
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
        len(word) >= _MIN_COMPOUND_LENGTH
        and (letter not in "aeiou" or bool(re.search(f"(?:o|^(?:{_PREFIXES})){letter}", word)))
    )


def _as_a_number(word: str) -> str:
    return word if word.isdigit() else str(ROMAN_NUMERALS.get(word, ""))


def _plain(word: str) -> str:
    return word.lower() if word.isascii() and word.isalnum() else respell(word).replace(" ", "") or word
