"""From a word as it is written to the numbers by which it is matched."""

import re
import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from unicodedata import normalize

import numpy as np
import Stemmer
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from clinlab.extraction.matching.language import word_lists
from clinlab.linking.abbreviations.definitions import is_plural
from clinlab.linking.normalise import ROMAN_NUMERALS, respell
from clinlab.linking.spelling import usual_spelling

# The bits of a word's `traits`.
IGNORED, CONJUNCTION, RELATION, NEGATION, PREFIX, MODIFIER, NUMBER, INITIAL, CAPITALS, DEPENDENT = (
    1 << n for n in range(10)
)
_LISTS = {
    "ignored": IGNORED,
    "conjunctions": CONJUNCTION,
    "relations": RELATION,
    "negations": NEGATION | RELATION,
    "prefixes": PREFIX,
    "modifiers": MODIFIER,
}

WORD = np.dtype([("spelling", "<u8"), ("singular", "<u8"), ("family", "<u8"), ("traits", "<u4"), ("frequency", "<u4")])
"""Hashes of a word's spelling, singular and family. The family is 0 if no alias has a word of it."""
_pack = struct.Struct("<QQQII").pack

MIN_ROOT, MAX_ENDING = 4, 5
"""The forms of one word share at least this many letters, and differ in at most this many."""
_MIN_MISSPELT = 8
_SAME_SOUNDS = str.maketrans("ykz", "ics", "h")
_DOUBLED = re.compile(r"(\D)(?=\1)")
_MOST_REMEMBERED = 500_000
_ROMAN = re.compile(r"(x{0,2}(?:i[xv]|v?i{0,3}))([a-d]?)")


def hash_of(word: str) -> int:
    return xxh3_64_intdigest(word.encode())


def spelling_of(written: str) -> str:
    """A word in lower case, without accents, and with one spelling for its variants and for numerals."""
    written = written[:-1] if is_plural(written) else written
    word = written.lower() if written.isascii() else respell(written).replace(" ", "")
    if len(word) < 6 and word != "x" and (roman := _ROMAN.fullmatch(word)) and roman[1]:
        # "IIa" has a subtype, but "via" is a word.
        return word if roman[2] and written.islower() and len(word) < 4 else f"{ROMAN_NUMERALS[roman[1]]}{roman[2]}"
    spelt = usual_spelling(word)
    return spelt if spelt.isalnum() else word


@dataclass
class Vocabulary:
    """What was learnt about single words. It is stored as JSON."""

    language: str
    stemming: bool
    frequencies: Mapping[str, int]
    """Ten times the Zipf frequency of each common word of the language."""
    families: Mapping[str, str] | None = None
    """For the stem of each word of an alias, the stem that stands for its family. With None, each stem is a family."""
    words: Mapping[str, str] = field(default_factory=dict)
    """The stem of each word of an alias."""
    endings: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For an ending, those that other forms of the same word have."""
    dependent: Sequence[str] = ()
    """Singulars that are related to a one-word alias but do not name its concept: "neutrophil" and "neutrophilia"."""


class Lexicon(dict[str, bytes]):
    """Gives each written word its WORD record. A word is analysed once, so that most cost one look-up."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        # Its own cache is switched off, because this class is one.
        self._stemmer = Stemmer.Stemmer(vocabulary.language, 0)
        self._dependent = frozenset(vocabulary.dependent)
        self._unstemmed = tuple(word_lists(vocabulary.language)["unstemmed"])
        self._traits: dict[str, int] = {}
        for name, trait in _LISTS.items():
            for word in word_lists(vocabulary.language)[name]:
                self._traits[word] = self._traits.get(word, 0) | trait

    def records(self, words: Iterable[str]) -> NDArray[np.void]:
        if len(self) > _MOST_REMEMBERED:
            self.clear()
        return np.frombuffer(b"".join(map(self.__getitem__, words)), WORD)

    def stem(self, word: str) -> str:
        if not self.vocabulary.stemming or len(word) <= 3 or word.endswith(self._unstemmed):
            return word
        return self._stemmer.stemWord(word)

    def __missing__(self, written: str) -> bytes:
        word, lower = spelling_of(written), normalize("NFC", written.lower())
        family, traits = self._family(word), self._traits.get(lower, 0)
        if word.isdigit() or word == "a":
            traits |= NUMBER
        elif len(word) == 1:
            traits |= INITIAL
        if not written.islower() and (written.isupper() or written[1:] != written[1:].lower()):
            traits |= CAPITALS
        if (singular := singular_of(word)) in self._dependent:
            traits |= DEPENDENT
        frequency = self.vocabulary.frequencies.get(lower, 0)
        hashes = hash_of(word), hash_of(singular), hash_of(family) if family else 0
        record = self[written] = _pack(*hashes, traits, frequency)
        return record

    def _family(self, word: str) -> str | None:
        vocabulary = self.vocabulary
        stem = vocabulary.words.get(word) or self.stem(word)
        if vocabulary.families is None:
            return stem
        if family := vocabulary.families.get(stem):
            return family
        for cut in range(max(MIN_ROOT + 1, len(word) - MAX_ENDING), len(word) + 1):
            for ending in vocabulary.endings.get(word[cut:], ()):
                if known := vocabulary.words.get(word[:cut] + ending):
                    return vocabulary.families[known]
        if vocabulary.endings and len(word) >= _MIN_MISSPELT and word not in vocabulary.frequencies:
            return self._families_by_sound.get(_sound(word))
        return None

    @cached_property
    def _families_by_sound(self) -> dict[str, str]:
        words, families = self.vocabulary.words, self.vocabulary.families or {}
        return {_sound(word): families[stem] for word, stem in words.items() if len(word) >= _MIN_MISSPELT - 1}


def _sound(word: str) -> str:
    """The same string for "synophrys" and "synofris". It keeps apart "dysphasia" and "dysphagia"."""
    return _DOUBLED.sub("", word.replace("ph", "f").replace("ae", "e").replace("oe", "e").translate(_SAME_SOUNDS))


def singular_of(word: str) -> str:
    """The same string for a noun and its plural, in the languages that add an s. It need not be a word."""
    return word if len(word) < 4 else word.removesuffix("s").removesuffix("e").removesuffix("i").removesuffix("y")
