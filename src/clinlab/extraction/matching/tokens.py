"""Cutting a batch of texts into words, with array operations in place of a loop over the characters."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clinlab.extraction.matching.lexicon import CAPITALS, CONJUNCTION, IGNORED, Lexicon

Ints = NDArray[np.int64]
Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]

# What may lie between two words. A gap is the union of these bits; plain spaces have none.
HYPHEN, APOSTROPHE, COMMA, MARK, BRACKET, STOP, JOINED, WRAPPED, ATTACHED, LINKED = (1 << bit for bit in range(10))
"""JOINED is a conjunction or a slash, LINKED an ignored word, and ATTACHED nothing at all, as in "CD4"."""
PUNCTUATION = COMMA | MARK | BRACKET
_LETTER, _DIGIT, _SIGN, _SPACE, _PERIOD = (1 << bit for bit in range(10, 15))
_GAP_BITS = _LETTER - 1

_CLASSES_OF = {
    "-\u2010\u2011\u2012\u2013\u2212": HYPHEN,
    "'`\u2018\u2019\u02bc\u2032\u00b4": APOSTROPHE,
    '"“”«»®™': _SPACE,
    ",\uff0c": COMMA,
    "()[]{}": BRACKET,
    "/": JOINED,
    ".": _PERIOD,
    "+<>%&≤≥": _SIGN,
    ";!?|•·\u0964\u3002\t\n\r\v\f\x85\u2028\u2029": STOP,
    "\u00ad\u200c\u200d\u2060": _LETTER,
}
_SPECIAL = {character: bits for characters, bits in _CLASSES_OF.items() for character in characters}
_classes = np.zeros(0x110000, np.uint16)
"""The class of each code point, filled in when it is first seen."""

_BATCH_CHARACTERS = 200_000
"""Enough to spread the fixed cost of array operations, and few enough for the arrays to stay in the CPU's cache."""
_BETWEEN_TEXTS = "\n\n"
# A shorter line was probably ended on purpose, and not by wrapping.
_END_OF_A_FULL_LINE = re.compile(r"\n(?:(?<=[^\r\n]{40}\n)|(?<=[^\r\n]{40}\r\n))( *)(?=[^\W\d_]+(?![\w).:]))")
EVERYDAY = 40
"""A word with this frequency, ten in a million, is one that everybody uses."""


@dataclass(frozen=True)
class TokenizedTexts:
    """The words of a batch of texts, without ignored words and conjunctions. Each array has one item for each word."""

    text: str
    """The texts, joined. Offsets refer to it."""
    text_starts: Ints
    starts: Ints
    ends: Ints
    words: NDArray[np.void]
    """The lexicon's records."""
    gaps: NDArray[np.uint16]
    """What lies before each word. It has one more item, a STOP for the end."""
    in_capitals: Mask
    """Whether a word is written as a short form, and not just as part of a passage in capitals."""

    def __len__(self) -> int:
        return len(self.starts)

    def text_of(self, offsets: Ints) -> Ints:
        """The number of the text in which each offset lies."""
        return np.searchsorted(self.text_starts, offsets, "right") - 1


def batches(texts: Iterable[str]) -> Iterator[list[str]]:
    batch, size = [], 0
    for text in texts:
        batch.append(text)
        if (size := size + len(text) + 1) >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def tokenize(texts: Sequence[str], lexicon: Lexicon) -> TokenizedTexts:
    text = _BETWEEN_TEXTS.join(["", *texts, ""])
    text_starts = np.cumsum([0, *map(len, texts)])[:-1] + len(_BETWEEN_TEXTS) * np.arange(1, len(texts) + 1)
    classes = _classify(text)
    starts, ends = _boundaries(classes)
    words = lexicon.records([text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)])
    gaps = _gaps(classes, starts, ends)

    traits, lengths = words["traits"], ends - starts
    capitals = (traits & CAPITALS) > 0
    shouted = capitals & (words["frequency"] >= EVERYDAY) & _has_neighbour(capitals & (lengths > 1), gaps)
    # "WAS" and "AS" are names of diseases, unless the words around them are in capitals too.
    in_capitals = capitals & ~shouted
    joins = ((traits & CONJUNCTION) > 0) & ~in_capitals
    # A single letter before a full stop joins nothing: "vitamina e".
    joins &= (lengths > 1) | ((gaps[1:] & (STOP | PUNCTUATION)) == 0)
    links = ((traits & IGNORED) > 0) & ~in_capitals
    # The s of "Crohn's", and the l of "l'oreille".
    follows_an_apostrophe = (
        (gaps[:-1] == APOSTROPHE) & (classes[starts - 1] == APOSTROPHE) & (classes[starts - 2] == _LETTER)
    )
    precedes_an_apostrophe = (classes[ends] == APOSTROPHE) & (classes[ends + 1] == _LETTER) & ~capitals
    clitics = (lengths == 1) & (follows_an_apostrophe | precedes_an_apostrophe)
    gaps[:-1] |= (joins * JOINED + links * LINKED).astype(np.uint16)
    kept = np.flatnonzero(~(joins | links | clitics))
    # The gap before a kept word takes in those of the words that were left out since the last kept one.
    gaps = np.bitwise_or.reduceat(gaps, np.append(0, kept + 1))
    return TokenizedTexts(text, text_starts, starts[kept], ends[kept], words.take(kept), gaps, in_capitals[kept])


def _classify(text: str) -> NDArray[np.uint16]:
    points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    classes = _classes.take(points)
    if not classes.all():
        for point in np.unique(points[classes == 0]).tolist():
            _classes[point] = _class_of(chr(point))
        classes = _classes.take(points)
    for line_end in _END_OF_A_FULL_LINE.finditer(text):
        start, end = line_end.span()
        if text[end].islower() or text[start - 40 : end + 2].isupper():
            classes[start - (text[start - 1] == "\r") : end] = WRAPPED
    return classes


def _class_of(character: str) -> int:
    if character in _SPECIAL:
        return _SPECIAL[character]
    if character.isdecimal():
        return _DIGIT
    if unicodedata.category(character)[0] in "LMN":
        return _LETTER
    return _SPACE if character.isspace() or character in "\u200b\ufeff" else MARK


def _boundaries(classes: NDArray[np.uint16]) -> tuple[Ints, Ints]:
    """Where words start and end. A sign is a word, and a number after letters is another, so "SCA2" is "SCA 2"."""
    inside = (classes & (_LETTER | _DIGIT | _SIGN)) > 0
    before, after = classes[:-1], classes[1:]
    continues = inside[:-1] & (((before == after) & (after != _SIGN)) | ((before == _DIGIT) & (after == _LETTER)))
    return np.flatnonzero(inside[1:] & ~continues) + 1, np.flatnonzero(inside[:-1] & ~continues) + 1


def _gaps(classes: NDArray[np.uint16], starts: Ints, ends: Ints) -> NDArray[np.uint16]:
    """What lies before each word, and after the last."""
    previous_ends = np.append(0, ends)
    found = np.bitwise_or.reduceat(classes, previous_ends)
    widths = np.append(starts, len(classes)) - previous_ends
    gaps = found & np.uint16(_GAP_BITS)
    # The point in "2.5", "E. coli" and "St. Louis" ends no sentence, but only an alias that has it too may cross it.
    periods, is_inner = (found & _PERIOD) > 0, (widths == 1) | (np.append(0, ends - starts) <= 2)
    gaps[periods & is_inner] |= MARK
    gaps[periods & ~is_inner] |= STOP
    # A dash between spaces, or a wide space between columns.
    gaps[(widths > 2) & ((gaps == HYPHEN) | (gaps == 0) & (widths > 3))] |= MARK
    gaps[(widths == 0) & (classes[previous_ends] == _DIGIT) & (classes[previous_ends - 1] == _LETTER)] = ATTACHED
    return gaps


def _has_neighbour(chosen: Mask, gaps: NDArray[np.uint16]) -> Mask:
    """Whether the word before or after each word is a chosen one, with only a space between them."""
    spaced = (gaps[1:-1] | WRAPPED) == WRAPPED
    found = np.zeros(len(chosen), bool)
    found[1:] |= chosen[:-1] & spaced
    found[:-1] |= chosen[1:] & spaced
    return found
