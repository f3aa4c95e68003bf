"""Fitting a file's spans to its text. Tools disagree on what an offset counts, and the quoted text settles it."""

import unicodedata
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, product

from clinlab.corpus.document import Span


@dataclass(frozen=True, slots=True)
class Mark:
    """A span as its file gives it."""

    span: Span
    quote: str | None = field(default=None, repr=False)
    where: str = ""


@dataclass(slots=True)
class Draft:
    """A document as its file gives it, before its spans are checked."""

    id: str | None
    """None if the file does not name the document."""
    text: str = field(repr=False)
    marks: list[Mark] = field(default_factory=list)
    meta: dict[str, str] = field(default_factory=dict, repr=False)
    bom: bool = False
    """Whether the text's file began with a byte-order mark, which `text` is without."""
    unit: str = "documents"
    counts: dict[str, int] = field(default_factory=dict)
    """What the reader noticed in it."""


_Place = Callable[[int], int | None]
"""From an offset as a file counts it to a place in the text, if there is one."""


def enclose(pieces: Sequence[tuple[int, int]], label: str, codes: tuple[str, ...] = ()) -> Span:
    """The span that is made of these pieces, which keep the order of their quote."""
    fragments = tuple(pieces) if len(pieces) > 1 else ()
    return Span(min(start for start, _ in pieces), max(end for _, end in pieces), label, codes, fragments)


def align(draft: Draft) -> list[Span | None]:
    """Each mark as a span in characters of the text, or None if it does not fit."""
    text, marks = draft.text, draft.marks
    plain = [mark.span if _fits(text, mark.span, mark.quote) else None for mark in marks]
    if all(span or mark.quote is None for span, mark in zip(plain, marks, strict=True)):
        return plain
    best = plain
    for place in _other_countings(text, draft.bom):
        moved = [_move(text, mark, place) for mark in marks]
        if sum(map(bool, moved)) > sum(map(bool, best)):
            best = moved
        if all(best):
            break
    # A document that two tools have edited counts in both ways.
    return [span or other for span, other in zip(best, plain, strict=True)]


def cuts_word(text: str, span: Span) -> bool:
    """Whether a span begins or ends between two letters of a script that has spaces between its words."""
    pairs = (text[edge - 1 : edge + 1] for edge in (span.start, span.end) if 0 < edge < len(text))
    return any(all(letter.lower() != letter.upper() for letter in pair) for pair in pairs)


def _fits(text: str, span: Span, quote: str | None) -> bool:
    pieces = span.fragments or [(span.start, span.end)]
    if not all(0 <= start < end <= len(text) for start, end in pieces):
        return False
    if quote is None:
        return True
    found = " ".join(text[start:end] for start, end in pieces)
    return found == quote or _squeeze(found) == _squeeze(quote)


def _squeeze(text: str) -> str:
    return unicodedata.normalize("NFC", "".join(text.split()))


def _move(text: str, mark: Mark, place: _Place) -> Span | None:
    pieces = []
    for first, last in mark.span.fragments or [(mark.span.start, mark.span.end)]:
        start, end = place(first), place(last)
        if start is None or end is None:
            return None
        # Where a CR has no width, an offset before it and one after it are the same.
        pieces.append((start, end - 1 if text[end - 1 : end + 1] == "\r\n" else end))
    moved = enclose(pieces, mark.span.label)
    span = replace(mark.span, start=moved.start, end=moved.end, fragments=moved.fragments)
    return span if _fits(text, span, mark.quote) else None


def _other_countings(text: str, bom: bool) -> Iterator[_Place]:
    """The ways of counting that would give other offsets in this text."""
    line_ends: list[dict[str, int]] = [{}]
    if "\r\n" in text:
        line_ends.append({"\r": 0})
    elif "\n" in text:
        line_ends.append({"\n": 2})
    wide = [character for character in set(text) if not character.isascii()]
    units = [
        {character: 2 for character in wide if ord(character) > 0xFFFF},  # UTF-16, as in a browser
        {character: len(character.encode(errors="replace")) for character in wide},  # bytes
        {character: 0 for character in wide if unicodedata.combining(character)},  # before accents were taken apart
    ]
    for line_end, unit in product(line_ends, [{}, *filter(None, units)]):
        widths = line_end | unit
        offsets = array("q", accumulate((widths.get(character, 1) for character in text), initial=0))
        # A byte-order mark is one character or three bytes.
        for shift in (0, 1, 3) if bom else (0,):
            if widths or shift:
                yield partial(_place, offsets, shift)


def _place(offsets: Sequence[int], shift: int, offset: int) -> int | None:
    place = bisect_right(offsets, offset - shift) - 1
    return place if place >= 0 and offsets[place] == offset - shift else None
