"""The table with a row for each span."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

from clinlab.corpus.document import Assertion, Document, Span
from clinlab.corpus.output_table import AS_IN_INPUT, FLAG, INTEGER, NUMBER, TEXT, OutputTable, RowGroup
from clinlab.corpus.sentences import Sentences

_FIRST_COLUMNS = {"document": AS_IN_INPUT, "start": INTEGER, "end": INTEGER, "text": TEXT, "label": TEXT, "codes": TEXT}
_LAST_COLUMNS = {**dict.fromkeys(Assertion.FLAGS, FLAG), "sentence": TEXT}
SPAN_COLUMNS = (*_FIRST_COLUMNS, "name", "confidence", *_LAST_COLUMNS)
"""The columns that every such table has."""
_NUMBERS = ("confidence", "logmar")
_REACH = 300
"""The most characters on each side of a span. A long note without punctuation is otherwise copied for every row."""
_ROWS_AT_ONCE = 1000
_NO_FLAGS = (None,) * len(Assertion.FLAGS)


def span_table(documents: Iterable[Document], fields: Sequence[str] = ()) -> OutputTable:
    """`fields` names the spans' extras that get a column. The name and the confidence always do."""
    fields = [
        name for name in dict.fromkeys([*fields, "name", "confidence"]) if name not in _FIRST_COLUMNS | _LAST_COLUMNS
    ]
    extras = {name: NUMBER if name in _NUMBERS else TEXT for name in fields}
    groups = (group for document in documents for group in _row_groups(document, fields))
    return OutputTable(_FIRST_COLUMNS | extras | _LAST_COLUMNS, groups)


def sentence_of(span: Span, sentences: Sentences, reach: int = _REACH) -> str:
    """The sentence that holds a span, on one line."""
    start, end = sentences.around(span.start, span.end, reach=reach)
    return " ".join(sentences.text[start:end].split())


def fields_of(document: Document, span: Span | None = None) -> Mapping[str, str]:
    """The input's other fields, as text. Documents that are made in Python may have values of any type."""
    fields: Mapping[Any, Any] = {**document.meta, **span.meta} if span and span.meta else document.meta
    return {
        str(name): value if isinstance(value, str) else "" if value is None else str(value)
        for name, value in fields.items()
    }


def as_number(value: object) -> float | None:
    return float(value) if isinstance(value, float | Real) else None


def _row_groups(document: Document, fields: Sequence[str]) -> Iterator[RowGroup]:
    rows: list[list[Any]] = []
    others = fields_of(document)
    if document.spans:
        sentences = Sentences(document.text)
        name = document.id if isinstance(document.id, str) else str(document.id)
    for span in document.spans:
        row: list[Any] = [name, int(span.start), int(span.end), document.quote(span), span.label, "|".join(span.codes)]
        row += [_extra(span, field) for field in fields]
        said = span.assertion
        row += (said.negated, said.historical, said.hypothetical, said.other_person) if said else _NO_FLAGS
        row.append(sentence_of(span, sentences))
        if span.meta or len(rows) == _ROWS_AT_ONCE:
            yield rows, others
            rows = []
        if span.meta:
            yield [row], fields_of(document, span)
        else:
            rows.append(row)
    yield rows, others


def _extra(span: Span, field: str) -> float | str | None:
    value = span.extra.get(field) if span.extra else None
    if field in _NUMBERS:
        return as_number(span.confidence if value is None and field == "confidence" else value)
    if value is None or isinstance(value, str):
        return value
    return "|".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
