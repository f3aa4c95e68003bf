"""Finding in a note the strings that an LLM quoted from it."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass

from clinlab.llm.usage import shared_start

_CONTEXT_COMPARED = 120
_NUMBER_AFTER = re.compile(r"[/.,:+-]\d|[+-] ?\d")
_NUMBER_BEFORE = re.compile(r"\d[/.,:]\Z")

Offsets = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Quote:
    """An entity as the model wrote it, without offsets."""

    text: str
    before: str = ""
    """The words that the model says come just before it."""
    label: str = ""
    """The type that the model gave it."""


def find_occurrences(note: str, text: str) -> list[Offsets]:
    """Where a string occurs in a note, ignoring case and white space. Parts of a word or a number do not count."""
    if not text.strip():
        return []
    pattern = r"\s*".join(map(re.escape, text.split()))
    places = [match.span(1) for match in re.finditer(f"(?=({pattern}))", note, re.IGNORECASE)]
    return [(start, end) for start, end in places if not (_is_inside_word(note, start) or _is_inside_word(note, end))]


def align(note: str, quotes: Sequence[Quote]) -> list[Offsets | None]:
    """The offsets of each quote. None for one that the note lacks, or has fewer times than it was quoted.

    No two quotes get overlapping offsets. The words before a quote tell repeated strings apart. Where they do not, the
    quotes are taken to be in reading order.
    """
    options = [_ranked_occurrences(note, quote) for quote in quotes]
    chosen: list[Offsets | None] = [None] * len(quotes)
    taken = bytearray(len(note))  # It is 1 at each character that a chosen occurrence covers.

    def choose(number: int, place: Offsets) -> None:
        chosen[number] = place
        taken[place[0] : place[1]] = b"\1" * (place[1] - place[0])

    def free(places: list[Offsets]) -> list[Offsets]:
        return [(start, end) for start, end in places if not any(taken[start:end])]

    # Quotes with a single best occurrence go first, so that a vaguer quote cannot take it.
    for number, groups in enumerate(options):
        if groups and len(groups[0]) == 1 and free(groups[0]):
            choose(number, groups[0][0])
    # Each other quote takes its best free occurrence, if possible after that of the quote before it.
    cursor = 0
    for number, (quote, groups) in enumerate(zip(quotes, options, strict=True)):
        if chosen[number] is None and groups:
            # If the same quote came before and its words fit its best occurrence, the model said one thing twice.
            # It then must not move to a worse occurrence.
            is_repeat = quote in quotes[:number] and _matching_words_before(note, groups[0][0][0], quote.before) > 0
            if places := next(filter(None, map(free, groups[:1] if is_repeat else groups)), None):
                choose(number, next((place for place in places if place[0] >= cursor), places[0]))
        if place := chosen[number]:
            cursor = place[1]
    return chosen


def place_nested(note: str, quote: Quote, taken: Container[Offsets]) -> Offsets | None:
    """Offsets for a quote that `align` left without any. They may overlap those that are taken, but not equal them."""
    best = next(iter(_ranked_occurrences(note, quote)), [])
    return next((place for place in best if place not in taken), None)


def _ranked_occurrences(note: str, quote: Quote) -> list[list[Offsets]]:
    """A quote's occurrences, in groups that fit it equally well. The best group comes first."""
    groups: dict[tuple[bool, int, bool], list[Offsets]] = {}
    for start, end in find_occurrences(note, quote.text):
        # "6/9" in the date "6/9/21" is chosen only if nothing else fits.
        alone = not (_NUMBER_AFTER.match(note, end) or _NUMBER_BEFORE.search(note[max(0, start - 2) : start]))
        matching = _matching_words_before(note, start, quote.before)
        all_match = matching > 0 and matching == len(_words(quote.before))
        is_exact_copy = note[start:end] == quote.text
        rank = (all_match, matching if alone or all_match else -1, is_exact_copy)
        groups.setdefault(rank, []).append((start, end))
    return [groups[rank] for rank in sorted(groups, reverse=True)]


def _matching_words_before(note: str, start: int, before: str) -> int:
    """How many of the words just before `start` are those that the model gave."""
    actual = _words(note[max(0, start - _CONTEXT_COMPARED) : start])
    return shared_start(actual[::-1], _words(before)[::-1])


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _is_inside_word(note: str, edge: int) -> bool:
    pair = note[edge - 1 : edge + 1] if edge else ""
    # Scripts without capitals mostly lack spaces too, so only cased letters make a word.
    return len(pair) == 2 and (pair.isdigit() or all(letter.lower() != letter.upper() for letter in pair))
