"""Reading short forms as the note defines them."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate

import numpy as np

from clinlab.extraction.matching.matches import ConceptMatch
from clinlab.extraction.matching.tokens import BRACKET, MARK, TokenizedTexts
from clinlab.linking.abbreviations.definitions import DefinitionReader, is_plural

_SHORT_FORM = re.compile(r"[^\W_]{1,10}(?:[-/][^\W_]{1,6}){0,2}")
_MAX_SIGN = 4
"""The most characters between the two forms, as in " (" or " = "."""


def places_of_definitions(tokens: TokenizedTexts) -> list[list[int]]:
    """For each text, the offsets of the words in capitals that stand beside a bracket or a sign."""
    beside = (tokens.gaps & (BRACKET | MARK)) > 0
    offsets = tokens.starts[tokens.in_capitals & (beside[:-1] | beside[1:])]
    texts = tokens.text_of(offsets)
    within, bounds = (
        (offsets - tokens.text_starts[texts]).tolist(),
        np.searchsorted(texts, range(len(tokens.text_starts) + 1)),
    )
    return [within[start:end] for start, end in zip(bounds[:-1].tolist(), bounds[1:].tolist(), strict=True)]


def defined_short_forms(
    text: str, places: Sequence[int], matches: Sequence[ConceptMatch]
) -> dict[str, ConceptMatch | None]:
    """The match of each defined short form's long form, or None if that is no mention.

    A definition is read only where it matters: beside a mention, or for a short form that is an alias.
    """
    by_end = {match.end: match for match in reversed(matches)}
    by_start = {match.start: match for match in reversed(matches)}
    aliases = {text[match.start : match.end] for match in matches if match.kind == "short_form"}
    defined: dict[str, ConceptMatch | None] = {}
    reader = None
    for start in places:
        found = _SHORT_FORM.match(text, start)
        if not found or len(short := found[0]) < 2 or _singular(short) in defined:
            continue
        end = found.end()
        before = next(filter(None, map(by_end.get, range(start - 1, start - _MAX_SIGN - 1, -1))), None)
        after = next(filter(None, map(by_start.get, range(end + 1, end + _MAX_SIGN + 1))), None)
        if before and _defines(
            text[before.start : end + 1], (0, before.end - before.start), start - before.start, short
        ):
            defined[_singular(short)] = before
        elif after and _defines(text[start : after.end + 1], (after.start - start, after.end - start), 0, short):
            defined[_singular(short)] = after
        elif short in aliases:
            reader = reader or DefinitionReader(text, ())
            if reader.at(start, end):
                defined[_singular(short)] = None
    return defined


@lru_cache(maxsize=20_000)
def _defines(passage: str, mention: tuple[int, int], short_start: int, short: str) -> bool:
    """Whether a passage with just a mention and a short form defines the one as the other. Notes repeat these."""
    return DefinitionReader(passage, [mention]).at(short_start, short_start + len(short)) is not None


def with_short_forms(
    text: str, matches: Sequence[ConceptMatch], defined: dict[str, ConceptMatch | None], *, nested: bool
) -> list[ConceptMatch]:
    """The matches, with each defined short form as a mention of its long form's concept and of no other."""
    kept = [
        each for each in matches if each.kind != "short_form" or _singular(text[each.start : each.end]) not in defined
    ]
    starts, reach = [each.start for each in kept], [0, *accumulate((each.end for each in kept), max)]
    added = [
        ConceptMatch(start, end, long.code, long.confidence, "defined", long.tied, 1, 0.0, long.preferred)
        for start, end, long in _occurrences(text, defined)
        if nested or reach[bisect_left(starts, end)] <= start
    ]
    return sorted(kept + added, key=lambda match: (match.start, -match.end)) if added else kept


def _occurrences(text: str, defined: dict[str, ConceptMatch | None]) -> Iterator[tuple[int, int, ConceptMatch]]:
    """Each defined short form that is a whole word. Of two that overlap, as "CKD" and "CKD-MBD" do, the longer."""
    taken = bytearray(len(text))
    for short in sorted(defined, key=len, reverse=True):
        start = text.find(short)
        while start >= 0:
            end = start + len(short) + text.startswith("s", start + len(short))
            if not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum() or any(taken[start:end])):
                taken[start:end] = b"\1" * (end - start)
                if long := defined[short]:
                    yield start, end, long
            start = text.find(short, end)


def _singular(short: str) -> str:
    return short[:-1] if is_plural(short) else short
