"""The table with a row for each note and eye."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from clinlab.acuity.labels import ACUITY_LABEL, CONDITIONS
from clinlab.acuity.normalise import NO_IMPROVEMENT
from clinlab.corpus.document import Document, Span
from clinlab.corpus.output_table import AS_IN_INPUT, INTEGER, NUMBER, TEXT, OutputTable, RowGroup
from clinlab.corpus.span_table import as_number, fields_of

_EYES = {"OD": "right", "OS": "left", "OU": "both"}
_CONDITIONS = {"SC": "uncorrected", "CC": "corrected", "SCPH": "uncorrected_pinhole", "CCPH": "corrected_pinhole"}


def eye_table(documents: Iterable[Document]) -> OutputTable:
    """Each note has a row for the right eye and one for the left, even if it gives no acuity."""
    columns = {"document": AS_IN_INPUT, "eye": TEXT, "acuities": INTEGER, "best_logmar": NUMBER}
    for condition in CONDITIONS:
        _add_columns(columns, _CONDITIONS[condition])
    return OutputTable(columns, _row_groups(documents, columns))


def _add_columns(columns: dict[str, str], measure: str) -> None:
    columns |= {measure: TEXT, f"{measure}_logmar": NUMBER}


def _row_groups(documents: Iterable[Document], columns: dict[str, str]) -> Iterator[RowGroup]:
    for document in documents:
        eyes: dict[str, dict[str, list[Span]]] = {"OD": defaultdict(list), "OS": defaultdict(list)}
        for span in document.spans:
            if (label := ACUITY_LABEL.fullmatch(span.label)) and (span.assertion is None or span.assertion.affirmed):
                measure = ("near_" if label["distance"] == "NEAR" else "") + _CONDITIONS[label["condition"]]
                _add_columns(columns, measure)
                eyes.setdefault(label["eye"], defaultdict(list))[measure].append(span)
        rows = [_cells(document, eye, measures) for eye, measures in eyes.items()]
        yield [[row.get(column) for column in columns] for row in rows], fields_of(document)


def _cells(document: Document, eye: str, measures: dict[str, list[Span]]) -> dict[str, Any]:
    cells: dict[str, Any] = {"document": document.id, "eye": _EYES[eye], "acuities": sum(map(len, measures.values()))}
    at_distance = []
    for measure, spans in measures.items():
        cells[measure] = "|".join(dict.fromkeys(map(document.quote, spans)))
        if any((span.extra or {}).get("logmar_reason") == NO_IMPROVEMENT for span in spans):
            spans = [*spans, *measures.get(measure.removesuffix("_pinhole"), ())]
        values = [value for span in spans if (value := as_number((span.extra or {}).get("logmar"))) is not None]
        cells[f"{measure}_logmar"] = min(values, default=None)
        at_distance += [] if measure.startswith("near_") else values
    return cells | {"best_logmar": min(at_distance, default=None)}
