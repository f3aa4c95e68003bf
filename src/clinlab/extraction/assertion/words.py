"""The words that rules are matched against. Case, accents, spacing and hyphens inside a word make no difference."""

import re
import unicodedata
from functools import lru_cache

Offsets = tuple[int, int]

FINDING, NUMBER, YEAR, START, END = PLACEHOLDERS = ("<finding>", "<number>", "<year>", "<start>", "<end>")

# A number, a run of letters with their accents and vowel signs, or a mark. Marks of emphasis are left out.
_WORD = re.compile(
    r"[A-Za-z]++(?![^\x00-\x7f])|\d+(?:[.,]\d+)?|(?:[^\W\d_]|[\u0300-\u036f\u0900-\u0963])+"
    r"|[^\w\s*#\u200b\ufeff](?<!\w[-‐‑](?=\w))"
)
_ACCENT = re.compile(r"[\u0300-\u036f]")
_PLAIN_MARKS = str.maketrans("’‘`´–—−‐‑", "''''-----")


def words_in(text: str, start: int, end: int) -> list[str]:
    """The words and punctuation marks between two offsets, each in its plain form."""
    return list(map(_plain, _WORD.findall(text, start, end)))


def offsets_of_words(text: str, start: int, end: int) -> list[Offsets]:
    """Where each word that `words_in` gives starts and ends."""
    return [word.span() for word in _WORD.finditer(text, start, end)]


@lru_cache(maxsize=1 << 14)
def phrase_of(text: str) -> tuple[str, ...]:
    """The words of a short text that is likely to recur, such as a finding."""
    return tuple(words_in(text, 0, len(text)))


@lru_cache(maxsize=1 << 16)
def _plain(word: str) -> str:
    if word[0].isdigit():
        return YEAR if len(word) == 4 and word.isdigit() and word[:2] in ("19", "20") else NUMBER
    return _ACCENT.sub("", unicodedata.normalize("NFKD", word.casefold().translate(_PLAIN_MARKS))) or word
