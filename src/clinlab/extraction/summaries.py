"""Tables of what is affirmed of the patient, with a row for each note or patient and each concept."""

import logging
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, Literal, NamedTuple

import orjson

from clinlab.acuity.by_eye import eye_table
from clinlab.acuity.labels import ACUITY_LABEL
from clinlab.core.errors import ClinlabError, suggest
from clinlab.corpus.batches import in_batches
from clinlab.corpus.cells import mostly
from clinlab.corpus.dates import DATE_ORDERS, DateColumn, DateOrder, date_field, is_undated, readings
from clinlab.corpus.document import NO_CODE, Document, Span
from clinlab.corpus.ids import check_id
from clinlab.corpus.output_table import AS_IN_INPUT, INTEGER, NUMBER, TEXT, CellTypes, OutputTable, RowGroup
from clinlab.corpus.patients import field_names, patient_field, plain_value
from clinlab.corpus.span_table import as_number, fields_of
from clinlab.corpus.tables import plain_name

NO_COLUMN = "none"
"""As the name of the date column, it asks for a summary without dates."""
_KINDS = ("note", "patient", "eye")
_SCHEMA = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE groups (number INTEGER PRIMARY KEY, key TEXT UNIQUE, name TEXT, fields BLOB);
    CREATE TABLE notes (
        owner INTEGER, id TEXT, day TEXT, hash INTEGER, PRIMARY KEY (owner, id, day, hash)
    ) WITHOUT ROWID;
    CREATE TABLE findings (
        owner INTEGER, note TEXT, day TEXT, code TEXT, name TEXT, label TEXT, mentions INTEGER, past INTEGER, best REAL
    );
"""
# A finding without a code is told apart by its label and words.
_SUMMARY = """
    SELECT g.number, g.name, g.fields, n.notes, f.code, f.name, f.label, IFNULL(f.mentions, 0), IFNULL(f.past, 0),
        f.best, IFNULL(f.notes, 0), f.first_day, f.last_day
    FROM groups g
    JOIN (SELECT owner, COUNT(DISTINCT id) AS notes FROM notes GROUP BY owner) n ON n.owner = g.number
    LEFT JOIN (
        SELECT owner, code, MAX(name) AS name, MIN(label) AS label, SUM(mentions) AS mentions, SUM(past) AS past,
            MAX(best) AS best, COUNT(DISTINCT note) AS notes, MIN(iso(day)) AS first_day, MAX(iso(day)) AS last_day,
            MIN(rowid) AS place
        FROM findings GROUP BY owner, code, CASE code WHEN '' THEN label || char(9) || name END
    ) f ON f.owner = g.number
    ORDER BY g.number, f.place
"""
_FINDING_COLUMNS = {
    "code": TEXT,
    "name": TEXT,
    "label": TEXT,
    "mentions": INTEGER,
    "historical_mentions": INTEGER,
    "confidence": NUMBER,
}
_DATE_COLUMNS = {"first_date": "date32", "last_date": "date32"}

logger = logging.getLogger(__name__)


class PatientFields(NamedTuple):
    """The input's fields that say whose a note is, and when it was written."""

    patient: str
    date: str | None


def summarise(
    documents: Iterable[Document],
    by: Literal["note", "patient", "eye"] = "note",
    *,
    patient_column: str | None = None,
    date_column: str | None = None,
    date_order: DateOrder | None = None,
) -> OutputTable:
    """A row for each note or patient and each concept that is affirmed. One with no such finding gets one empty row.

    Notes with visual acuities get a row for each eye, which `by="eye"` asks for outright. The columns of the patient
    and the date are found by their usual names, unless they are given. Iterate over the result for a dict of each row,
    or call its `write(path)`.
    """
    for value, known in ((by, _KINDS), (date_order or "dmy", DATE_ORDERS)):
        if value not in known:
            raise ClinlabError(f"summarise does not know {value}. {suggest(value, known)}")
    batches = in_batches(documents)
    first = next(batches, [])
    documents = chain(first, chain.from_iterable(batches))
    are_acuities = any(
        ACUITY_LABEL.fullmatch(span.label) and _is_unlinked(span) for each in first for span in each.spans
    )
    if by == "eye" or (by == "note" and are_acuities):
        return eye_table(documents)
    if by == "note":
        return OutputTable({"document": AS_IN_INPUT, **_FINDING_COLUMNS}, _row_groups(documents))
    fields = find_patient_fields(first, patient_column, date_column)
    own = {**_FINDING_COLUMNS, "notes": INTEGER, **(_DATE_COLUMNS if fields.date else {}), "total_notes": INTEGER}
    heading = "patient" if plain_name(fields.patient) in map(plain_name, own) else fields.patient
    dates = DateColumn(fields.date, date_order) if fields.date else None
    return OutputTable({heading: AS_IN_INPUT, **own}, _row_groups(documents, fields.patient, dates))


def find_patient_fields(first: Sequence[Document], patient: str | None, date: str | None) -> PatientFields:
    """The fields that are named, or else the usual ones, as the first notes spell them."""
    first = [Document(note.id, "", meta=dict(fields_of(note))) for note in first]
    names = field_names(first)
    patient = _spelling(patient, names, "--patient-column") if patient else patient_field(first)
    if not patient:
        raise ClinlabError(
            "No column of the notes has a usual name for the patient, such as patient_id, person_id or mrn, and a "
            "value. Name the column with --patient-column (patient_column in Python), or summarise by note."
        )
    if date and date.lower() == NO_COLUMN:
        return PatientFields(patient, None)
    filled = {name for note in first for name, value in note.meta.items() if not is_undated(value)}
    date = _spelling(date, names, "--date-column") if date else date_field(filled) or date_field(names)
    values = (note.meta.get(date or "", "") for note in first)
    if date in filled and not mostly(readings, (value for value in values if not is_undated(value))):
        raise ClinlabError(
            f"The values of the column {date} are not read as dates. Write them as 2024-01-31, and not as a "
            "spreadsheet's numbers of days. Or name another column with --date-column (date_column in Python), "
            f"or give --date-column {NO_COLUMN}."
        )
    return PatientFields(patient, date)


def _spelling(wanted: str, names: set[str], option: str) -> str:
    for name in sorted(names, key=lambda name: (name != wanted, name)):
        if plain_name(name) == plain_name(wanted):
            return name
    hint = suggest(wanted, sorted(names)) if names else "They have only an id and a text."
    raise ClinlabError(f"{option} is {wanted}, and the notes have no such column besides their id and text. {hint}")


def _row_groups(
    documents: Iterable[Document], patient: str | None = None, dates: DateColumn | None = None
) -> Iterator[RowGroup]:
    # A patient's notes may be anywhere among millions. A database without a name is a private, temporary file.
    try:
        with closing(sqlite3.connect("")) as database:
            counts = _Counts(database, patient, dates)
            for document in documents:
                counts.add(document)
            yield from counts.row_groups()
    except sqlite3.OperationalError as error:
        raise ClinlabError(
            f"The summary cannot be kept in a temporary file: {error}. Set TMPDIR to a folder with free space."
        ) from None


class _Counts:
    """The findings of each group of documents. A group is a patient's notes, or else the documents with one id."""

    def __init__(self, database: sqlite3.Connection, patient: str | None, dates: DateColumn | None) -> None:
        self.database, self.patient, self.dates = database, patient, dates
        self.types, self.name_type = CellTypes(), CellTypes()
        self.varying: set[str] = set()
        """The fields that have several values in some group."""
        self.without_patient = self.without_assertion = 0
        database.executescript(_SCHEMA)

    def add(self, document: Document) -> None:
        fields, note = dict(fields_of(document)), str(document.id)
        name, key, day = document.id if isinstance(document.id, str) else note, note, ""
        if self.patient:
            name = _take(fields, self.patient)
            check_id(name, f"The {self.patient} of note {note}")
            key = plain_value(name) or ""
            self.without_patient += not key
        if self.dates and not is_undated(value := _take(fields, self.dates.name)) and self.dates.add(value, note):
            day = value
        self.without_assertion += sum(span.assertion is None for span in document.spans)
        self.name_type.add("", name if key else "")
        owner = self._group(key, name if key else "", fields)
        row = owner, note, day, hash((document.text, document.spans))
        is_new = self.database.execute("INSERT OR IGNORE INTO notes VALUES (?, ?, ?, ?)", row).rowcount
        # An export may repeat a note. In a list of mentions, a repeated row is another mention.
        if is_new or [(span.start, span.end) for span in document.spans] == [(0, len(document.text))]:
            rows = ((owner, note, day, *finding) for finding in _findings(document))
            self.database.executemany("INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def _group(self, key: str, name: str, fields: dict[str, str]) -> int:
        """The group's number. It keeps the value of each field on which its documents agree."""
        for field, value in fields.items():
            self.types.add(field, value)
        stored = self.database.execute("SELECT number, fields FROM groups WHERE key = ?", (key,)).fetchone()
        if stored is None:
            row = key, name, orjson.dumps(fields if key or not self.patient else {})
            return self.database.execute("INSERT INTO groups VALUES (NULL, ?, ?, ?)", row).lastrowid or 0
        # The notes without a patient are not one person's.
        if key or not self.patient:
            known = orjson.loads(stored[1])
            changed: dict[str, str | None] = {}
            for field, value in fields.items():
                if field not in known or (value and known[field] == ""):
                    changed[field] = value
                elif value and known[field] not in (value, None):
                    changed[field] = None
                    self.varying.add(field)
            if changed:
                update = "UPDATE groups SET fields = ? WHERE number = ?"
                self.database.execute(update, (orjson.dumps(known | changed), stored[0]))
        return int(stored[0])

    def row_groups(self) -> Iterator[RowGroup]:
        order = self.dates.order() if self.dates else ""
        self._warn()
        self.database.create_function("iso", 1, lambda day: readings(day)[order] if day else None, deterministic=True)
        left_out = self.varying if self.patient else ()
        for (_, name, stored, total), found in groupby(self.database.execute(_SUMMARY), itemgetter(0, 1, 2, 3)):
            name = self.name_type.restore("", name)
            if self.patient:
                rows = [[name, *row[4 : 13 if self.dates else 11], total] for row in found]
            else:
                rows = [[name, *row[4:10]] for row in found]
            fields = orjson.loads(stored).items()
            yield (
                rows,
                {field: self.types.restore(field, value or "") for field, value in fields if field not in left_out},
            )

    def _warn(self) -> None:
        if self.without_assertion:
            message = "Spans without an assertion are counted as affirmed, though some may be negated: %d."
            logger.warning(message, self.without_assertion)
        if self.without_patient:
            message = "Notes without a value of %s are counted together, under an empty one: %d."
            logger.warning(message, self.patient, self.without_patient)
        if self.dates and self.dates.unread:
            message = "Notes whose %s is not a date count as undated: %d. Write dates as 2024-01-31."
            logger.warning(message, self.dates.name, self.dates.unread)


def _take(fields: dict[str, str], name: str) -> str:
    """Remove a field and give its value. JSON records may each spell its name in their own way."""
    if name not in fields:
        name = next((field for field in fields if plain_name(field) == plain_name(name)), name)
    return fields.pop(name, "").strip()


def _findings(document: Document) -> Iterable[list[Any]]:
    """For each concept that a note affirms: its code, name, label, mentions, historical mentions, best confidence."""
    found: dict[object, list[Any]] = {}
    for span in document.spans:
        if span.assertion and not span.assertion.affirmed:
            continue
        confidence = as_number(span.confidence)
        for code, name in _concepts(document, span).items():
            row = found.setdefault(code or (span.label, name), [code, name, span.label, 0, 0, None])
            row[3] += 1
            row[4] += bool(span.assertion and span.assertion.historical)
            if confidence is not None and (row[5] is None or confidence > row[5]):
                row[5] = confidence
    return found.values()


def _concepts(document: Document, span: Span) -> Mapping[str, str | None]:
    """The name of each of a span's codes. A tagger's span has its words for a name, and an abstention has nothing."""
    if _is_unlinked(span):
        return {"": " ".join(document.quote(span).lower().split())}
    codes = [code for code in span.codes if code != NO_CODE]
    joined = str((span.extra or {}).get("name") or "")
    names = joined.split("|") if len(codes) > 1 else [joined]
    return dict(zip(codes, names, strict=True)) if len(names) == len(codes) else dict.fromkeys(codes)


def _is_unlinked(span: Span) -> bool:
    return not span.codes and "name" not in (span.extra or {})
