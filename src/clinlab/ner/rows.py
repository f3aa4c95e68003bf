"""Predictions as records, and their counts. A tagger and an LLM are scored alike, against the gold as annotated."""

from collections.abc import Iterable, Iterator, Sequence

from clinlab.corpus.document import Document, Span
from clinlab.scoring.ner import add, count
from clinlab.store.records import Counts, LabelledSpan, NerPrediction, Split

Tagged = Iterable[tuple[Document, Sequence[Span]]]
"""Documents, each with the spans that a model found in it."""


class Scorer:
    """Makes one model's rows for one site, and counts them as they pass."""

    def __init__(self, model: str, site: str, labels: Sequence[str]) -> None:
        self._model, self._site, self._labels = model, site, labels
        self.counts: dict[Split, Counts] = {}

    def rows(self, split: Split, tagged: Tagged) -> Iterator[NerPrediction]:
        self.counts[split] = count([], [], self._labels)
        for document, spans in tagged:
            gold, found = _records(document, document.spans), _records(document, spans)
            self.counts[split] = add(self.counts[split], count([gold], [found]))
            yield NerPrediction(
                split=split, model=self._model, site=self._site, document=document.id, gold=gold, spans=found
            )


def count_tagged(tagged: Tagged, labels: Sequence[str]) -> Counts:
    pairs = [(_records(document, document.spans), _records(document, spans)) for document, spans in tagged]
    return count((gold for gold, _ in pairs), (found for _, found in pairs), labels)


def _records(document: Document, spans: Iterable[Span]) -> list[LabelledSpan]:
    """A span in pieces stands as its whole extent, and one that was annotated twice stands once."""
    distinct = sorted({(span.start, span.end, span.label) for span in spans})
    return [
        LabelledSpan(start=start, end=end, label=label, text=document.text[start:end]) for start, end, label in distinct
    ]
