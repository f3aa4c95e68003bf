"""What the matcher finds, and how that becomes spans."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from clinlab.corpus.document import Span

KINDS = ("exact", "inflected", "derived", "reordered", "synonym", "skipped", "coordinated", "short_form", "defined")


class ConceptMatch(NamedTuple):
    """One mention of one concept, with the evidence for it."""

    start: int
    end: int
    code: str
    confidence: float
    kind: str
    """One of KINDS."""
    tied: tuple[str, ...]
    """All the concepts with an alias that fits, the best first. That one is `code`."""
    words: int
    frequency: float
    """The Zipf frequency of its rarest word, from 3 to about 7.7, or 0 if that word is rarer still."""
    preferred: bool
    """Whether the alias is the concept's name."""
    fragments: tuple[tuple[int, int], ...] = ()
    """The two pieces of a coordinated mention."""


def to_spans(matches: Iterable[ConceptMatch], label: str, *, nested: bool = False) -> list[Span]:
    """A span for each match, in order. Unless `nested`, "breast and ovarian cancer" is one span with two codes."""
    spans: list[Span] = []
    # With the shorter of two first, the codes of "long fingers and toes" are in the order of the text.
    for match in matches if nested else sorted(matches, key=lambda match: (match.start, match.end)):
        if nested or not spans or match.start >= spans[-1].end:
            spans.append(Span(match.start, match.end, label, (match.code,), confidence=match.confidence))
        else:
            last = spans[-1]
            codes, confidence = dict.fromkeys([*last.codes, match.code]), min(last.confidence or 0, match.confidence)
            spans[-1] = replace(last, end=max(last.end, match.end), codes=tuple(codes), confidence=confidence)
    return spans
