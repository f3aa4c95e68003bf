import csv
import tracemalloc
from dataclasses import replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinlab.core.errors import ClinlabError
from clinlab.corpus.document import Assertion, Document, Span
from clinlab.corpus.notes import read_notes
from clinlab.corpus.reading import read_documents
from clinlab.corpus.writing import write_documents

COUGH = Span(17, 22, "Finding", ("254761",), confidence=0.9, extra={"name": "Cough"}, assertion=Assertion(negated=True))
NOTE = Document("7", "Seen today.\nZero cough. Well.", (COUGH,), {"person_id": "1"})
ASSERTIONS = st.builds(Assertion, st.booleans(), st.booleans(), st.booleans(), st.booleans())


def table(path):
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t" if path.suffix == ".tsv" else ","))


def test_a_row_has_the_sentence_the_name_the_flags_and_the_inputs_columns(tmp_path):
    write_documents([NOTE], tmp_path / "out.csv")

    assert (tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines() == [
        "document,start,end,text,label,codes,name,confidence,negated,historical,hypothetical,other_person,sentence,"
        "person_id",
        "7,17,22,cough,Finding,254761,Cough,0.9,true,false,false,false,Zero cough.,1",
    ]


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.parquet"])
def test_columns_that_collide_or_come_late_are_kept(tmp_path, name):
    notes = [
        replace(NOTE, meta={"Label": "a", "input_label": "b"}),
        replace(NOTE, meta={"name": "c", "ward": "d"}),
        replace(NOTE, spans=(), meta={"last": "e"}),
    ]

    write_documents(notes, tmp_path / name)

    first, second = ({key: value or None for key, value in list(row.items())[13:]} for row in table(tmp_path / name))
    assert first == {"input_input_Label": "a", "input_label": "b", "input_name": None, "ward": None, "last": None}
    assert list(second.values()) == [None, None, "c", "d", None]
    assert [path.stat().st_mode & 0o077 for path in tmp_path.iterdir()] == [0]


def test_a_heading_that_repeats_loses_no_column(tmp_path):
    (tmp_path / "notes.csv").write_text("date,text,date\n1,a,2\n")

    assert next(read_notes(tmp_path / "notes.csv")).meta == {"date": "1", "date_2": "2"}


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_the_inputs_cells_are_no_formulas_and_its_negative_numbers_stay(tmp_path, name):
    write_documents([replace(NOTE, id="-7", meta={"=a": "=1+1", "b": "-1.5", "c": "-1+A1"})], tmp_path / name)

    (row,) = table(tmp_path / name)
    assert (row["document"], row["'=a"], row["b"], row["c"]) == ("-7", "'=1+1", "-1.5", "'-1+A1")


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.parquet"])
@given(words=st.text('a ,\t\r\n"é😀.', max_size=8), said=st.lists(st.none() | ASSERTIONS, min_size=2, max_size=2))
def test_a_written_table_reads_back(name, words, said):
    text = f"Well. No b{words}b and fever."
    spans = (Span(9, 11 + len(words), "Sign", ("007", "C2")), Span(len(text) - 6, len(text) - 1, "Sign", ("C3",)))
    meta = {"code": "Z9", "filename": "other", "context": "ward round", "negated": "true"}
    note = Document(
        "n1", text, tuple(replace(span, assertion=each) for span, each in zip(spans, said, strict=True)), meta
    )
    with TemporaryDirectory() as folder:
        write_documents([note], Path(folder, name))

        (read,) = read_documents(Path(folder, name))

    assert (read.id, read.spans, [span.assertion for span in read.spans]) == ("n1", spans, said)
    assert list(read.meta.values()) == list(meta.values())


@given(said=st.lists(ASSERTIONS, min_size=1, max_size=3))
def test_brat_carries_the_assertion(said):
    spans = tuple(Span(place, place + 1, "Sign", assertion=each) for place, each in enumerate(said))
    with TemporaryDirectory() as folder:
        write_documents([Document("n1", "abc", spans)], Path(folder, "out"))

        assert [span.assertion for span in read_documents(Path(folder, "out"))[0].spans] == said


def test_brat_attributes_of_other_schemes_are_read_and_an_unmarked_span_is_affirmed(tmp_path):
    marks = (
        "A1\tNegation T1\nA2\tSeverity T1 high\nE1\tSign:T2\nA3\tExperiencer E1 Other\nM1\tTemporality T2 historical\n"
    )
    for name, lines in {"a": f"T1\tSign 0 1\ta\nT2\tSign 1 2\tb\n{marks}", "b": "T1\tSign 0 1\ta\n"}.items():
        (tmp_path / f"{name}.txt").write_text("ab")
        (tmp_path / f"{name}.ann").write_text(lines)

    documents = read_documents(tmp_path)

    assert [span.assertion for document in documents for span in document.spans] == [
        Assertion(negated=True),
        Assertion(historical=True, other_person=True),
        Assertion(),
    ]
    assert documents.counts["other_annotations"] == 2


@pytest.mark.parametrize(
    ("heading", "cells", "expected"),
    [
        ("Is Negated", ["TRUE", "0", ""], [Assertion(negated=True), Assertion(), None]),
        ("family", ["x", "", ""], [Assertion(other_person=True), Assertion(), Assertion()]),
        ("Negation", ["Negated", "Affirmed", "not negated"], [Assertion(negated=True), Assertion(), Assertion()]),
        ("assertion", ["absent", "present", "possible"], [Assertion(True), Assertion(), Assertion(hypothetical=True)]),
        ("family", ["F17", "F18", "1"], [None] * 3),
    ],
)
def test_gold_assertion_is_read_from_a_column(tmp_path, heading, cells, expected):
    rows = "".join(f"cough,C1,{cell}\n" for cell in cells)
    (tmp_path / "gold.csv").write_text(f"mention,code,{heading}\n{rows}")

    assert [document.spans[0].assertion for document in read_documents(tmp_path / "gold.csv")] == expected


def test_a_mistyped_assertion_is_refused_with_its_line(tmp_path):
    (tmp_path / "gold.csv").write_text("mention,code,negated\na,C1,true\nb,C1,false\nc,C1,ture\n")

    with pytest.raises(ClinlabError, match="line 4: the value of negated"):
        read_documents(tmp_path / "gold.csv")


def test_each_row_of_a_table_of_mentions_keeps_its_own_cells(tmp_path):
    (tmp_path / "in.csv").write_text("doc,start,end,mention,mrn,by\nn1,0,5,cough,7,ann\nn1,9,13,rash,7,bo\n")

    write_documents(read_documents(tmp_path / "in.csv"), tmp_path / "between.jsonl")
    write_documents(read_notes(tmp_path / "between.jsonl"), tmp_path / "out.csv")

    assert [(row["mrn"], row["by"]) for row in table(tmp_path / "out.csv")] == [("7", "ann"), ("7", "bo")]


def test_a_long_note_without_punctuation_is_not_copied_for_each_row(tmp_path):
    spans = tuple(Span(start, start + 5) for start in range(0, 600_000, 300))

    write_documents([Document("n1", "cough " * 100_000, spans)], tmp_path / "out.csv")

    assert [len(row["sentence"]) <= 605 for row in table(tmp_path / "out.csv")] == [True] * len(spans)


def test_a_table_is_written_in_less_memory_than_its_file(tmp_path):
    notes = (replace(NOTE, meta={"comment": f"{number}" * 5000}) for number in range(1000, 2500))

    tracemalloc.start()
    write_documents(notes, tmp_path / "out.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < (tmp_path / "out.csv").stat().st_size / 3


def test_note_nlp_follows_the_conventions_of_the_common_data_model(tmp_path):
    past = Span(0, 4, "Finding", ("1", "2"), assertion=Assertion(historical=True))
    write_documents([replace(NOTE, spans=(COUGH, past))], tmp_path / "note_nlp.parquet", omop_ids=True)

    first, *rest = table(tmp_path / "note_nlp.parquet")

    assert list(first.values())[:8] == [1, 7, 0, "Zero cough.", "17", "cough", 254761, 254761]
    assert isinstance(first["nlp_date"], date) and first["nlp_date"] == first["nlp_datetime"].date()
    assert list(first.values())[11:] == [
        "N",
        "present",
        "negation=true,subject=patient,conditional=false,history=false,confidence=0.9,label=Finding,code=254761",
    ]
    assert [
        [row[key] for key in ("note_nlp_id", "note_nlp_concept_id", "term_exists", "term_temporal")] for row in rest
    ] == [
        [2, 1, "Y", "past"],
        [3, 2, "Y", "past"],
    ]


def test_note_nlp_keeps_another_terminologys_code_and_fits_its_columns(tmp_path):
    text = "=a " * 200 + "cough" + " b" * 200
    spans = (replace(COUGH, start=600, end=605), replace(COUGH, start=0, end=605))

    write_documents([Document("1", text, spans, {"NOTE_ID": "42.0"})], tmp_path / "out.csv", "note_nlp")

    short, long = table(tmp_path / "out.csv")
    assert (short["note_id"], short["note_nlp_concept_id"]) == ("42", "0") and "code=254761" in short["term_modifiers"]
    assert "cough" in short["snippet"] and len(short["snippet"]) <= 250
    assert (len(long["snippet"]), len(long["lexical_variant"])) == (250, 250)
    assert (tmp_path / "out.csv").read_bytes().startswith(b"note_nlp_id,note_id,")


def test_note_nlp_has_the_header_of_a_real_export(tmp_path, real_data):
    write_documents([], tmp_path / "NOTE_NLP.csv")

    assert (tmp_path / "NOTE_NLP.csv").read_text().split() == (
        real_data / "formats/omop/NOTE_NLP.csv"
    ).read_text().split()
