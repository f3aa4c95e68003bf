"""Predictions as rows of predictions.jsonl, and their counts. Taggers and LLMs are scored in the same way."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from clinlab.core.records import Counts, Fault, InvalidEntity, LabelledSpan, NerPrediction, Split
from clinlab.corpus.document import Document, Span
from clinlab.scoring.ner import SCORING, add, count

Tagged = Iterable[tuple[Document, Sequence[Span]]]
"""Documents, each with the spans that a model found in it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class InvalidSpan(Span):
    """An entity in an LLM's answer that can match no gold span. Its extent is empty if it is not in the note."""

    fault: Fault
    text: str


class PredictionCounter:
    """Makes the prediction rows of one model at one site, and keeps the counts from which they are scored."""

    def __init__(self, model: str, site: str, labels: Sequence[str], scoring: str = SCORING) -> None:
        self._model, self._site, self._labels, self._scoring = model, site, labels, scoring
        self.counts: dict[Split, Counts] = {}

    def rows(self, split: Split, tagged: Tagged) -> Iterator[NerPrediction]:
        """Yield a row for each document. `counts[split]` is complete once all have been read."""
        self.counts[split] = count([], [], self._labels)
        for document, spans in tagged:
            gold = _records(document, document.spans)
            found = _records(document, (span for span in spans if not isinstance(span, InvalidSpan)))
            invalid = [
                InvalidEntity(fault=span.fault, label=span.label, text=span.text)
                for span in spans
                if isinstance(span, InvalidSpan)
            ]
            self.counts[split] = add(self.counts[split], count([gold], [found], invalid=invalid, scoring=self._scoring))
            row = NerPrediction(
                split=split, model=self._model, site=self._site, document=document.id, gold=gold, spans=found
            )
            if invalid:
                row["invalid"] = invalid
            yield row


def count_tagged(tagged: Tagged, labels: Sequence[str], scoring: str = SCORING) -> Counts:
    """The counts of a tagger's spans."""
    pairs = [(_records(document, document.spans), _records(document, spans)) for document, spans in tagged]
    return count((gold for gold, _ in pairs), (found for _, found in pairs), labels, scoring=scoring)


def _records(document: Document, spans: Iterable[Span]) -> list[LabelledSpan]:
    """The distinct spans, in order. A discontinuous span counts as its whole extent."""
    distinct = sorted({(span.start, span.end, span.label) for span in spans})
    return [
        LabelledSpan(start=start, end=end, label=label, text=document.text[start:end]) for start, end, label in distinct
    ]
