import csv
import json
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import clinlab as api
from clinlab.cli.main import main

TERMS = "code,term\nR05,cough\nR50,fever\nE11,diabetes\nR21,rash\n"
NOTES = {
    "NOTE_ID": [2**60 + 1, 2, 3],
    "PERSON_ID": [2**60 + 3, 2**60 + 3, 5],
    "NOTE_DATE": ["2024-03-01", "2024-01-15", "2024-02-02"],
    "NOTE_TEXT": ["She denies any cough. Mother had diabetes. Now has a rash.", "The rash is new.", "He has no fever."],
}


def build(folder, *keys):
    arguments = ["extract", *keys, "finder=matcher", "assertion=rules", "logger=none", f"cache_dir={folder / 'cache'}"]
    assert main([*arguments, f"output_dir={folder / 'run'}"]) == 0
    return folder / "run"


@pytest.fixture(scope="module")
def extractor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extractor")
    (folder / "terms.csv").write_text(TERMS)
    return build(folder, f"kb.path={folder / 'terms.csv'}")


@pytest.fixture(autouse=True)
def notes(tmp_path):
    pq.write_table(pa.table(NOTES), tmp_path / "NOTE.parquet")
    for suffix, separator in {"csv": ",", "tsv": "\t"}.items():
        with (tmp_path / f"NOTE.{suffix}").open("w", newline="") as file:
            csv.writer(file, delimiter=separator).writerows([NOTES, *zip(*NOTES.values(), strict=True)])


def cells(text, *columns):
    return [tuple(row[column] for column in columns) for row in csv.DictReader(text.splitlines())]


@pytest.mark.parametrize("name", ["NOTE.csv", "NOTE.tsv", "NOTE.parquet"])
def test_omop_notes_become_a_table_for_each_patient(clinlab, extractor, name):
    done = clinlab("predict", extractor, name, "--by", "patient")

    assert cells(done.stdout, "PERSON_ID", "code", "name", "notes", "first_date", "last_date") == [
        (str(2**60 + 3), "R21", "rash", "2", "2024-01-15", "2024-03-01"),
        ("5", "", "", "0", "", ""),
    ]


def test_negated_findings_stay_in_the_table_of_spans(clinlab, extractor):
    done = clinlab("predict", extractor, "NOTE.csv", "--format", "csv")

    assert cells(done.stdout, "codes", "negated", "other_person", "sentence", "NOTE_DATE")[:3] == [
        ("R05", "true", "false", "She denies any cough.", "2024-03-01"),
        ("E11", "false", "true", "Mother had diabetes.", "2024-03-01"),
        ("R21", "false", "false", "Now has a rash.", "2024-03-01"),
    ]


def test_note_nlp_has_concept_ids_only_with_omops_terminology(clinlab, extractor, tmp_path):
    (tmp_path / "CONCEPT.csv").write_text(
        "concept_id,concept_name,domain_id,vocabulary_id,concept_class_id,standard_concept,concept_code,"
        "valid_start_date,valid_end_date,invalid_reason\n17,Cough,Condition,SNOMED,Finding,S,497,19700101,20991231,\n"
    )
    omop = build(tmp_path, "kb.path=CONCEPT.csv")

    for model, concept in ((extractor, 0), (omop, 17)):
        clinlab("predict", model, "NOTE.parquet", "--out", "NOTE_NLP.parquet")

        first = pq.read_table(tmp_path / "NOTE_NLP.parquet").to_pylist()[0]
        assert (first["note_id"], first["note_nlp_concept_id"], first["term_exists"]) == (2**60 + 1, concept, "N")


def test_keep_spans_codes_and_qualifies_only_the_inputs_spans(clinlab, extractor, tmp_path):
    record = {"text": "No fevers. She has a rash.", "spans": [{"start": 3, "end": 9, "label": "Mine"}]}
    (tmp_path / "spans.jsonl").write_text(json.dumps(record))

    (span,) = json.loads(clinlab("predict", extractor, "spans.jsonl", "--keep-spans").stdout)["spans"]

    assert (span["label"], span["codes"], span["assertion"]["negated"]) == ("Mine", ["R50"], True)


def test_python_gives_what_the_command_does(clinlab, extractor, tmp_path):
    clinlab("predict", extractor, "NOTE.csv", "--out", "command.csv")

    api.write_documents(api.predict(tmp_path / "NOTE.csv", extractor=api.load(extractor)), "python.csv")

    assert (tmp_path / "python.csv").read_bytes() == (tmp_path / "command.csv").read_bytes()


def test_a_wrong_call_is_told_its_fix(clinlab, extractor, tmp_path):
    (tmp_path / "note.txt").write_text("A cough.")
    calls = {
        "--patient-column": ["note.txt", "--by", "patient"],
        "without that option": ["note.txt", "--keep-spans"],
        "goes with --by patient": ["NOTE.csv", "--date-order", "dmy"],
        "Write it to a .csv": ["NOTE.csv", "--by", "note", "--out", "summary"],
        "Name a new one with --out": ["NOTE.csv", "--format", "parquet"],
        "An extractor needs no linker": ["NOTE.csv", "--linker", extractor],
        "assertion=none": ["NOTE.csv", "--no-assertion"],
    }

    for message, arguments in calls.items():
        assert message in clinlab("predict", extractor, *arguments, ok=False).stderr


def test_a_matcher_on_csv_imports_neither_torch_nor_arrow(extractor, tmp_path):
    arguments = ["predict", str(extractor), "NOTE.csv", "--by", "patient", "--out", "out.csv"]
    code = f"import sys; from clinlab.cli.main import main; main({arguments}); print(*sys.modules)"

    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)

    assert (tmp_path / "out.csv").exists() and {"torch", "pyarrow"}.isdisjoint(done.stdout.split())
