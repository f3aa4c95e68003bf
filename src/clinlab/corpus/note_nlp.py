"""The table NOTE_NLP of the OMOP Common Data Model, version 5.4."""

import logging
from collections.abc import Iterable, Iterator
from datetime import datetime
from importlib.metadata import version
from itertools import count

from clinlab.corpus.document import NO_CODE, Document, Span
from clinlab.corpus.output_table import AS_IN_INPUT, INTEGER, TEXT, OutputTable, RowGroup
from clinlab.corpus.parquet import TypedCell, as_integer
from clinlab.corpus.patients import plain_value
from clinlab.corpus.sentences import Sentences
from clinlab.corpus.span_table import as_number, fields_of, sentence_of
from clinlab.corpus.tables import plain_name

_COLUMNS = {
    "note_nlp_id": INTEGER,
    "note_id": AS_IN_INPUT,
    "section_concept_id": INTEGER,
    "snippet": TEXT,
    "offset": TEXT,
    "lexical_variant": TEXT,
    "note_nlp_concept_id": INTEGER,
    "note_nlp_source_concept_id": INTEGER,
    "nlp_system": TEXT,
    "nlp_date": "date32",
    "nlp_datetime": "timestamp[ms]",
    "term_exists": TEXT,
    "term_temporal": TEXT,
    "term_modifiers": TEXT,
}
# Each is one less than the column's width, to leave room for the apostrophe that keeps a cell from being a formula.
_LONGEST_TEXT, _LONGEST_MODIFIERS = 249, 1999
_NO_CONCEPT = 0

logger = logging.getLogger(__name__)


def note_nlp_table(documents: Iterable[Document], *, omop_ids: bool = False) -> OutputTable:
    """A row for each code of each span. With `omop_ids` the codes are concept ids, and otherwise those are 0."""
    return OutputTable(dict(_COLUMNS), _row_groups(documents, omop_ids), for_database=True)


def _row_groups(documents: Iterable[Document], omop_ids: bool) -> Iterator[RowGroup]:
    now, numbers, warned = datetime.now(), count(1), False
    provenance = [f"clinlab {version('clinlab')}", f"{now:%Y-%m-%d}", f"{now:%Y-%m-%d %H:%M:%S}"]
    for document in documents:
        if not document.spans:
            continue
        note_id, sentences = _note_id(document), Sentences(document.text)
        if not (warned or isinstance(note_id, TypedCell)):
            logger.warning("NOTE_NLP wants an integer as note_id, and some notes have another id. It is kept as it is.")
            warned = True
        for span in document.spans:
            words = " ".join(document.quote(span).split())[:_LONGEST_TEXT]
            place = [note_id, _NO_CONCEPT, _snippet(span, sentences), str(span.start), words]
            said = span.assertion
            summary = (
                ["Y" if said.affirmed else "N", "past" if said.historical else "present"] if said else [None, None]
            )
            rows = []
            for code in [code for code in span.codes if code != NO_CODE] or [""]:
                concept = int(code) if omop_ids and isinstance(as_integer(code), TypedCell) else _NO_CONCEPT
                rows.append([next(numbers), *place, concept, concept, *provenance, *summary, _modifiers(span, code)])
            yield rows, {}


def _note_id(document: Document) -> str:
    """An export may number its rows in a column named id, beside note_id."""
    named = (value for name, value in fields_of(document).items() if "note" in name.lower() and _is_note_id(name))
    name = str(next(named, "") or document.id)
    whole = as_integer(plain_value(name) or "")
    return whole if isinstance(whole, TypedCell) else name


def _is_note_id(name: str) -> bool:
    return plain_name(name) == "noteid"


def _snippet(span: Span, sentences: Sentences) -> str:
    """The span's sentence, or as much of it around the span as fits."""
    sentence = sentence_of(span, sentences, _LONGEST_TEXT)
    if len(sentence) > _LONGEST_TEXT:
        sentence = sentence_of(span, sentences, max(0, _LONGEST_TEXT - (span.end - span.start)) // 2)
    return sentence[:_LONGEST_TEXT]


def _modifiers(span: Span, code: str) -> str:
    """Pairs under the names that the model's conventions give, and then what NOTE_NLP has no column for."""
    pairs = []
    if said := span.assertion:
        subject = "other" if said.other_person else "patient"
        flags = f"negation={said.negated},subject={subject},conditional={said.hypothetical},history={said.historical}"
        pairs.append(flags.lower())
    numbers = {"confidence": span.confidence, "logmar": (span.extra or {}).get("logmar")}
    pairs += [f"{name}={value:.4g}" for name, given in numbers.items() if (value := as_number(given)) is not None]
    pairs += [f"{name}={value}" for name, value in {"label": span.label, "code": code}.items() if value]
    return ",".join(pairs)[:_LONGEST_MODIFIERS]
