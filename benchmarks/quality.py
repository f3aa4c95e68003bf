"""Scoring every side of a comparison with the same scorer."""

from collections.abc import Sequence

from clinlab.core.records import LabelledSpan
from clinlab.corpus.document import Document, Span
from clinlab.scoring.ner import count, measures


def f1(gold: Sequence[Sequence[Span]], found: Sequence[Sequence[Span]], scheme: str = "strict") -> float:
    """Micro F1, from each note's spans."""
    sides = [
        [[LabelledSpan(start=span.start, end=span.end, label=span.label) for span in spans] for spans in notes]
        for notes in (gold, found)
    ]
    return measures(count(*sides, sorted({span.label for spans in gold for span in spans})))[scheme]["micro"]["f1"]


def disease_f1(notes: Sequence[Document], offsets: Sequence[Sequence[Sequence[int]]]) -> float:
    """From the start and end of each disease that was found in each note."""
    return f1([note.spans for note in notes], [[Span(*pair, "Disease") for pair in pairs] for pairs in offsets])
