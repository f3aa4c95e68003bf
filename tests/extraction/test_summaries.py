from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinlab.acuity.normalise import to_logmar
from clinlab.core.errors import ClinlabError
from clinlab.corpus.dates import readings
from clinlab.corpus.document import Assertion, Document, Span
from clinlab.corpus.notes import read_notes
from clinlab.extraction.summaries import summarise


def finding(codes, confidence=None, **flags):
    name = "|".join(code.lower() for code in codes) or None
    return Span(
        0, 1, "Finding", tuple(codes), confidence=confidence, extra={"name": name}, assertion=Assertion(**flags)
    )


def note(name, *spans, **meta):
    return Document(name, "some words", spans, meta)


def cells(table, *columns):
    return [tuple(row[column] for column in columns) for row in table]


def dated(*days):
    return [note(f"n{number}", finding("A"), mrn="1", date=day) for number, day in enumerate(days)]


NOTES = [
    note("n1", finding("A", 0.5), finding("AB", 0.7, historical=True), MRN="p1", date="2024-03-01", sex="F"),
    note("n2", finding("A", negated=True), finding("B", other_person=True), MRN="p2", date="", sex="M"),
    note("n3", finding("A", 0.6), finding("C", hypothetical=True), finding(""), MRN="P1", date="2023-12-31", sex="F"),
    note("n4", MRN="p1", date="2020-01-01", sex="", ward="east"),
    note("n5", MRN="p1", ward="west"),
]


def test_by_note_counts_what_is_affirmed_and_keeps_every_note():
    assert cells(
        summarise(NOTES), "document", "code", "name", "mentions", "historical_mentions", "confidence", "MRN"
    ) == [
        ("n1", "A", "a", 2, 1, 0.7, "p1"),
        ("n1", "B", "b", 1, 1, 0.7, "p1"),
        ("n2", None, None, 0, 0, None, "p2"),
        ("n3", "A", "a", 1, 0, 0.6, "P1"),
        ("n4", None, None, 0, 0, None, "p1"),
        ("n5", None, None, 0, 0, None, "p1"),
    ]


def test_by_patient_gives_counts_dates_and_the_columns_that_describe_a_patient(tmp_path):
    summarise([*NOTES, NOTES[0]], "patient").write(tmp_path / "patients.csv")

    assert (tmp_path / "patients.csv").read_text(encoding="utf-8-sig").splitlines() == [
        "MRN,code,name,label,mentions,historical_mentions,confidence,notes,first_date,last_date,total_notes,sex",
        "p1,A,a,Finding,3,1,0.7,2,2023-12-31,2024-03-01,4,F",
        "p1,B,b,Finding,1,1,0.7,1,2024-03-01,2024-03-01,4,F",
        "p2,,,,0,0,,0,,,1,M",
    ]


@given(
    st.lists(st.tuples(st.sampled_from("123"), st.lists(st.tuples(st.sampled_from("AB"), st.booleans()))), min_size=1)
)
def test_no_patient_or_affirmed_mention_is_lost(given_notes):
    notes = [
        note(str(number), *(finding(code, negated=negated) for code, negated in found), person_id=patient)
        for number, (patient, found) in enumerate(given_notes)
    ]
    affirmed = [(patient, code) for patient, found in given_notes for code, negated in found if not negated]

    rows = cells(summarise(notes, "patient"), "person_id", "code", "mentions")

    assert {patient for patient, *_ in rows} == {patient for patient, _ in given_notes}
    assert sorted((patient, code) for patient, code, count in rows for _ in range(count)) == sorted(affirmed)


def test_a_summary_keeps_the_types_of_a_parquet_input(tmp_path):
    row = {"person_id": 2**62 + 1, "text": "x", "note_date": date(2024, 1, 2), "born": date(1950, 3, 4)}
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "notes.parquet")
    notes = [note(each.id, finding("A"), **each.meta) for each in read_notes(tmp_path / "notes.parquet")]

    summarise(notes, "patient").write(tmp_path / "out.parquet")

    written = pq.read_table(tmp_path / "out.parquet").to_pylist()
    assert cells(written, "person_id", "first_date", "born") == [(2**62 + 1, date(2024, 1, 2), date(1950, 3, 4))]


def test_a_taggers_spans_are_counted_by_their_words():
    spans = (Span(0, 5, "Sign"), Span(6, 11, "Sign"), Span(12, 16, "Sign"))

    rows = summarise([Document("n1", "Cough cough rash", spans)])

    assert cells(rows, "code", "name", "mentions") == [(None, "cough", 2), (None, "rash", 1)]


@pytest.mark.parametrize(
    "written",
    [
        *("2024-01-31", "2024/1/31", "20240131", "2024-01-31T23:30:00+01:00", "31/01/2024 09:30", "1/31/2024 9:30 AM"),
        *("31.01.2024", "31-JAN-24", "31JAN2024:09:30:00", "January 31st, 2024", "Wednesday, 31 January 2024"),
        *("31-ene-24", "31 de enero de 2024", "2024年1月31日"),
    ],
)
def test_a_date_is_read_in_any_usual_spelling(written):
    assert set(readings(written).values()) == {"2024-01-31"}


def test_one_clear_date_or_an_option_settles_the_order_of_day_and_month():
    assert cells(summarise(dated("01/02/2024", "13/02/2024"), "patient"), "first_date") == [("2024-02-01",)]
    assert cells(summarise(dated("01/02/2024", "02/13/2024"), "patient"), "first_date") == [("2024-01-02",)]
    assert cells(summarise(dated("01/02/24"), "patient", date_order="mdy"), "first_date") == [("2024-01-02",)]
    assert "first_date" not in summarise(dated("45123"), "patient", date_column="none").columns


@pytest.mark.parametrize(
    ("notes", "options", "message"),
    [
        (dated("2024-01-01", "01/02/2024"), {}, "n1, 01/02/2024, could be 2024-02-01 or 2024-01-02.*--date-order dmy"),
        (dated("24/01/31"), {}, "could be 2031-01-24 or 2024-01-31"),
        (dated("13/02/2024", "02/13/2024"), {}, "n1, 02/13/2024, is not in the order dmy"),
        (dated("45123"), {}, "not read as dates"),
        (dated(""), {"patient_column": "mnr"}, "Did you mean mrn"),
        ([note("n1", ward="east")], {}, "--patient-column"),
        ([note("n1", mrn="1.23E+17")], {}, "changed by a spreadsheet"),
    ],
)
def test_what_would_be_a_guess_is_refused_and_nothing_is_written(tmp_path, notes, options, message):
    with pytest.raises(ClinlabError, match=message):
        summarise(notes, "patient", **options).write(tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


def test_notes_without_a_patient_or_a_readable_date_are_counted_and_reported(monkeypatch):
    warnings = []
    monkeypatch.setattr(
        "clinlab.extraction.summaries.logger.warning", lambda text, *values: warnings.append(text % values)
    )
    notes = [*dated("2024-01-01", "2024-01-02", "unknown"), note("n9", finding("B"), mrn="NULL")]

    rows = cells(summarise(notes, "patient"), "mrn", "notes", "last_date")

    assert rows == [("1", 3, "2024-01-02"), (None, 1, None)]
    assert [warning.split(" are ")[0].split(" is ")[0] for warning in warnings] == [
        "Notes without a value of mrn",
        "Notes whose date",
    ]


def test_acuities_get_a_row_for_each_note_and_eye():
    def acuity(label, value):
        start, read = text.index(value), to_logmar(value)
        return Span(start, start + len(value), label, extra={"logmar": read.logmar, "logmar_reason": read.reason})

    text = "6/60 6/12 NI 6/6 20/20"
    values = {"6/60": "VAODDISTSC", "6/12": "VAODDISTSC", "NI": "VAODDISTSCPH", "20/20": "VAODNEARCC"}
    spans = tuple(acuity(label, value) for value, label in values.items())

    table = summarise([note("n0", mrn="1"), Document("n1", text, spans, {"mrn": "2"})])

    assert cells(table, "document", "eye", "acuities", "mrn") == [
        ("n0", "right", 0, "1"),
        ("n0", "left", 0, "1"),
        ("n1", "right", 4, "2"),
        ("n1", "left", 0, "2"),
    ]
    columns = (
        "uncorrected",
        "uncorrected_logmar",
        "uncorrected_pinhole_logmar",
        "near_corrected_logmar",
        "best_logmar",
    )
    assert cells(table, *columns)[2] == ("6/60|6/12", 0.3, 0.3, 0.0, 0.3)
