"""Possible mentions, gathered from several sources, and the choice among those that overlap."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from clinlab.corpus.document import Document, Span
from clinlab.extraction.matching.matches import to_spans
from clinlab.studies.extract.finders.base import LABEL

if TYPE_CHECKING:
    from clinlab.extraction.matching.matcher import Matcher
    from clinlab.studies.link.linker import Linker
    from clinlab.studies.link.links import Link

Offsets = tuple[int, int]
Codes = tuple[str, ...]


@dataclass(slots=True)
class Proposal:
    """A stretch of a note with codes that it may have, and the evidence for that."""

    start: int
    end: int
    codes: Codes
    features: dict[str, float] = field(default_factory=dict)


def match_all(matcher: "Matcher", documents: Sequence[Document]) -> list[list[Span]]:
    """For each note, all matches: the nested ones, and each coordination both as its parts and as one span."""
    texts = [document.text for document in documents]
    every, longest = (matcher.find_all(texts, nested=each) for each in (True, False))
    return [to_spans(a, LABEL, nested=True) + to_spans(b, LABEL) for a, b in zip(every, longest, strict=True)]


def by_offsets(matches: Iterable[Span]) -> dict[Offsets, dict[Codes, float]]:
    """For each stretch, the confidence of each set of codes that it has."""
    found: dict[Offsets, dict[Codes, float]] = {}
    for span in matches:
        found.setdefault((span.start, span.end), {})[tuple(sorted(span.codes))] = span.confidence or 0.0
    return found


def link_offsets(
    linker: "Linker", documents: Sequence[Document], offsets: Sequence[Iterable[Offsets]]
) -> list[dict[Offsets, "Link"]]:
    """For each note, the link of each stretch."""
    ordered = [sorted(set(each)) for each in offsets]
    marked = [
        replace(document, spans=tuple(Span(start, end) for start, end in each))
        for document, each in zip(documents, ordered, strict=True)
    ]
    links = iter(linker.link(marked) if any(ordered) else ())
    return [{place: next(links) for place in each} for each in ordered]


def without_overlaps(best_first: Iterable[Span], *, nested: bool) -> list[Span]:
    """The spans that overlap no better one, in the order of the text.

    With `nested`, a span may lie inside another, or around it, if their codes differ.
    """
    holders: dict[int, list[Span]] = defaultdict(list)
    kept = []
    for span in best_first:
        places = range(span.start, span.end)
        rivals = {rival for place in places for rival in holders.get(place, ())}
        if all(nested and _is_nested(span, rival) for rival in rivals):
            kept.append(span)
            for place in places:
                holders[place].append(span)
    return sorted(kept, key=lambda span: (span.start, -span.end))


def _is_nested(one: Span, other: Span) -> bool:
    inner, outer = sorted((one, other), key=lambda span: span.end - span.start)
    is_inside = outer.start <= inner.start and inner.end <= outer.end
    differs = (inner.start, inner.end) != (outer.start, outer.end) and set(inner.codes).isdisjoint(outer.codes)
    return is_inside and differs and bool(inner.codes and outer.codes)
