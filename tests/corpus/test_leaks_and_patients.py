import json
import logging
from dataclasses import replace

import pytest

from clinlab.core.errors import ClinlabError
from clinlab.core.records import SPLITS
from clinlab.corpus.assembly import load_corpus
from clinlab.corpus.document import Document, Span
from clinlab.corpus.settings import SplitSettings
from clinlab.corpus.statistics import describe
from clinlab.corpus.writing import write_documents

LETTER = "Fever since Monday, with a dry cough at night. She was sent home on oral antibiotics after two days."


def visit(number, text=None, **fields):
    return {
        "text": text or f"Fever at visit {number} today.",
        "spans": [{"start": 0, "end": 5, "label": "S"}],
        **fields,
    }


def visits(numbers, prefix=None):
    return [visit(number, **({"id": f"{prefix}{number}"} if prefix else {})) for number in numbers]


def letters(numbers, before="", after=""):
    return [visit(0, f"{before}Visit {number}. {LETTER}{after}") for number in numbers]


@pytest.fixture
def load(tmp_path):
    def load(split_by=None, **files):
        for name, records in files.items():
            (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, records)))
        paths = {name: tmp_path / f"{name}.jsonl" for name in files}
        return load_corpus("mine", SPLITS, SplitSettings(split_by=split_by), **paths)

    return load


@pytest.fixture
def notices(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("clinlab"), "handlers", [caplog.handler])
    return caplog


LEAKS = {
    "one file without ids": (visits(range(20)), visits(range(20))),
    "one short note": (visits([1]), visits([1])),
    "new ids": (visits(range(20), "a"), visits(range(20), "b")),
    "part of the other": (visits(range(50)), visits(range(3))),
    "a third of the other": (visits(range(50), "a"), visits(range(44, 62), "b")),
    "saved in another way": (visits([1, 2]), [visit(n, f"FEVER at\r\nvisit {n} today .") for n in (1, 2)]),
    "one whole note": ([*visits(range(50)), visit(0, LETTER)], [*visits(range(50, 99)), visit(0, LETTER)]),
    "notes that train has twice": (letters(range(30)) + letters(range(5)), letters([1, 2, *range(50, 80)])),
    "train repeated five times": (letters(range(30)) * 5, letters(range(25, 60))),
    "a footer added": (letters(range(30)), letters(range(20, 40), after=" Printed on ward 7.")),
    "a header taken off": (letters(range(30), before="Fever clinic, copy: "), letters(range(20, 40))),
}


@pytest.mark.parametrize("first", ["train", "validation"])
@pytest.mark.parametrize("leak", LEAKS)
def test_texts_that_test_shares_with_train_or_validation_are_refused(load, first, leak):
    with pytest.raises(ClinlabError, match=rf"mine, {first} and test share \d+ documents") as refusal:
        load(**{first: LEAKS[leak][0], "test": LEAKS[leak][1]})
    assert "Fever" not in str(refusal.value)


def test_validation_may_share_a_note_with_train_but_not_be_a_copy_of_it(load):
    train, validation = LEAKS["one whole note"]

    assert load(train=train, validation=validation).counts == {"validation_texts_in_train": 1}
    with pytest.raises(ClinlabError, match="train and validation share 51"):
        load(train=train, validation=train)


def test_stock_sentences_and_templates_may_recur(load):
    stock = [visit(0, text) for text in ("Fever is absent.", "Fever has settled.", "Fever was not recorded today.")]
    train, test = [*stock, *[visit(0, LETTER)] * 3, *visits(range(30))], [*stock, visit(0, LETTER)]
    # Each file numbers its own records, so the stock sentences share their ids too.
    numbered = ([one | {"id": n} for n, one in enumerate(part)] for part in (train, test + visits(range(30, 36))))

    assert load(**dict(zip(("train", "test"), numbered, strict=True))).counts == {"test_texts_in_train": 4}


def test_notes_that_fill_in_a_template_are_no_leak(load):
    templates = [f"Form {number}. {LETTER}" for number in range(4)]
    filled = [visit(0, f"{template} Pulse {pulse}.") for template in templates for pulse in (61, 72, 83)]

    assert load(train=[visit(0, template) for template in templates], test=filled).counts == {}


def test_lists_of_mentions_may_overlap_but_not_be_one_list(tmp_path):
    for name, rows in {"train": "fever,C1\ncough,C2\nrash,C3", "test": "cough,C2\nfever,C1"}.items():
        (tmp_path / f"{name}.csv").write_text(f"mention,code\n{rows}\n")
    train, test = tmp_path / "train.csv", tmp_path / "test.csv"

    assert len(load_corpus("mine", SPLITS, SplitSettings(), train=train, test=test).splits["test"]) == 2
    with pytest.raises(ClinlabError, match="share 3 mentions"):
        load_corpus("mine", SPLITS, SplitSettings(), train=train, test=train)


def test_the_sentences_that_recur_in_a_public_corpus_are_no_leak(real_data):
    files = {
        split: real_data / f"ner/ct-ebm-sp/{name}.jsonl" for split, name in [("validation", "dev"), ("test", "test")]
    }

    assert load_corpus("trials", SPLITS, SplitSettings(), **files).counts["test_texts_in_validation"] > 50


def values_in_splits(corpus, field):
    return [{document.meta.get(field) for document in documents} for documents in corpus.splits.values()]


@pytest.mark.parametrize(
    "field",
    [
        "patient_id",
        "PatientID",
        "SUBJECT_ID",
        "MRN",
        "NHS number",
        "person_id",
        "patient",
        "anon_patient_id",
        "DeidPatientID",
        "patient_id_hash",
        "patient_ref",
        "CHI number",
    ],
)
def test_a_usual_patient_field_keeps_its_patients_in_one_split(load, notices, field):
    corpus = load(path=[visit(number, **{field: number % 10}) for number in range(100)])

    assert list(map(len, values_in_splits(corpus, field))) == [7, 1, 2]
    assert describe(corpus)["split_by"] == field
    assert f"is split by {field}" in notices.text


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        (lambda n: {"patient": {"id": n % 10, "age": n}}, "patient.id"),
        (lambda n: {"meta": {"subject": {"reference": f"Patient/{n % 10}"}}}, "subject.reference"),
        (lambda n: {"visit": {"mrn": n % 10}}, "visit.mrn"),
        (lambda n: {"patient_id": float(n % 10) if n < 50 else n % 10}, "patient_id"),
    ],
)
def test_a_patient_s_key_may_be_nested_or_written_as_a_float(load, fields, name):
    corpus = load(path=[visit(number, **fields(number)) for number in range(100)])

    assert corpus.split_by == name
    assert [len({int(each.text.split()[3]) % 10 for each in corpus.splits[split]}) for split in SPLITS] == [7, 1, 2]


@pytest.mark.parametrize("field", ["patient_name", "patient_age", "patient_sex"])
def test_a_field_that_tells_no_patients_apart_is_not_split_by(load, field):
    assert load(path=[visit(number, **{field: "[REMOVED]"}) for number in range(20)]).split_by is None


def test_with_none_the_split_is_that_of_the_same_notes_without_the_field(load):
    with_field = load("none", path=[visit(number, patient_id=number % 10) for number in range(100)])
    without = load(path=visits(range(100)))

    assert with_field.splits == without.splits
    assert describe(with_field) == describe(without)


def test_notes_without_a_patient_are_split_one_by_one_unless_the_field_is_named(load, notices):
    records = [*(visit(number, mrn=number % 5) for number in range(50)), *visits(range(50, 65))]

    assert sum(len(values - {None}) for values in values_in_splits(load(path=records), "mrn")) == 5
    assert "15 documents have no value" in notices.text
    with pytest.raises(ClinlabError, match=r"path-51 .* has no value"):
        load("mrn", path=records)


def test_too_few_patients_are_refused_with_the_way_to_split_by_document(load):
    with pytest.raises(ClinlabError, match=r"2 distinct patient_id.*data\.split_by=none"):
        load(path=[visit(number, patient_id=number % 2) for number in range(20)])


def test_a_note_that_is_under_two_patients_stays_in_one_split(tmp_path):
    notes = [Document(f"a{n}", f"{LETTER} {n}", (Span(0, 5, "S"),), {"mrn": f"a{n}"}) for n in range(30)]
    copies = [replace(note, id=f"b{note.id}", meta={"mrn": f"b{note.id}"}) for note in notes]
    write_documents(notes + copies, tmp_path / "all.jsonl")

    assert load_corpus("mine", SPLITS, SplitSettings(), path=tmp_path / "all.jsonl").counts == {}


@pytest.mark.parametrize(
    "layout", ["# newdoc id = d{note}\n{word}\tB-S\nhere\tO\n\n", "d{note}\t{word}\tB-S\nd{note}\there\tO\n\n"]
)
def test_the_sentences_of_a_note_stay_in_one_split(tmp_path, layout):
    (tmp_path / "all.conll").write_text("".join(layout.format(note=n // 5, word=f"w{n // 5}-{n}") for n in range(50)))

    corpus = load_corpus("mine", SPLITS, SplitSettings(), path=tmp_path / "all.conll")

    assert [len({sentence.text[:2] for sentence in corpus.splits[split]}) for split in SPLITS] == [7, 1, 2]


def test_with_given_splits_a_mistyped_field_is_refused_and_shared_patients_are_counted(load):
    files = {"train": [visit(1, patient_id="p1"), visit(2, patient_id="p2")], "test": [visit(3, patient_id="P1")]}

    assert load(**files).counts == {"test_patients_in_train": 1}
    with pytest.raises(ClinlabError, match="Did you mean patient_id"):
        load("patinet_id", **files)


@pytest.mark.parametrize(("column", "split_by"), [("patient", None), ("patient", "patient"), ("case", "case")])
def test_two_patients_may_share_a_stock_sentence_in_a_table(tmp_path, column, split_by):
    rows = [f"p{n},Day {n} fever.,fever,C1" for n in range(8)] + [f"p{n},Has a rash.,rash,C7" for n in (1, 2)]
    (tmp_path / "a.csv").write_text("\n".join([f"{column},sentence,mention,code", *rows]))

    corpus = load_corpus("mine", SPLITS, SplitSettings(split_by=split_by), path=tmp_path / "a.csv")

    rashes = [one for split in corpus.splits.values() for one in split if one.text == "Has a rash."]
    assert sorted((one.meta[column], len(one.spans)) for one in rashes) == [("p1", 1), ("p2", 1)]
