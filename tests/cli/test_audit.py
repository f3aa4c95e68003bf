import json

import pytest

from clinlab.corpus.document import Document, Span
from clinlab.corpus.writing import write_documents


def note(name, text="Jane has fever", code="C1", patient="p1"):
    return Document(name, text, (Span(9, 14, "[bold]Sign", (code,)),), {"patient": patient})


def findings(done):
    return {found["kind"]: found["count"] for found in json.loads(done.stdout)["findings"]}


def test_a_clean_corpus_is_counted_without_its_text(clinlab, tmp_path):
    write_documents([note("n1"), note("n2", "Jane had fever")], tmp_path / "a.jsonl")

    report = json.loads(clinlab("audit", "a.jsonl", "--json").stdout)
    shown = clinlab("audit", "a.jsonl").stdout

    assert [report[key] for key in ("documents", "spans", "offset_mismatches", "findings")] == [2, 2, 0, []]
    assert "[bold]Sign" in shown and "Nothing is wrong" in shown
    assert "fever" not in shown + json.dumps(report)


def test_a_misread_file_is_still_counted(clinlab, tmp_path):
    (tmp_path / "a.txt").write_text("d1|t|Jane has fever\nd1\t9\t14\tfever\tSign\tC1\nd1\t8\t13\tfever\tSign\tC1\n")

    done = clinlab("audit", "a.txt", "--format", "pubtator", "--json", ok=False)

    assert [json.loads(done.stdout)[key] for key in ("documents", "spans", "offset_mismatches")] == [1, 2, 1]
    assert "fever" not in done.stdout + done.stderr


@pytest.mark.parametrize("arguments", [["missing.jsonl"], ["broken.jsonl"], ["broken.jsonl", "--format", "pubtater"]])
def test_json_is_printed_even_when_nothing_can_be_read(clinlab, tmp_path, arguments):
    (tmp_path / "broken.jsonl").write_text("{")

    done = clinlab("audit", *arguments, "--json", ok=False)

    assert json.loads(done.stdout).keys() >= {"documents", "spans", "offset_mismatches"}
    assert findings(done) == {"unreadable": 1}
    assert done.stderr.startswith("error: ")


def test_a_folder_of_splits_is_checked_for_overlap(clinlab, tmp_path):
    other = note("n2", "Jane had fever", patient="p2")
    write_documents([note("n1"), other, other], tmp_path / "corpus" / "train.jsonl")
    write_documents([note("n1"), note("n3", other.text, patient="p3")], tmp_path / "corpus" / "test.jsonl")

    done = clinlab("audit", "corpus", "--split-by", "patient", "--json", ok=False)

    assert findings(done) == {"leaked_documents": 1, "duplicate_documents": 1, "shared_texts": 1, "shared_keys": 1}


def test_the_share_of_gold_codes_in_a_terminology(clinlab, tmp_path):
    codes = ["C1", "C1", "C9", "NO_CODE"]
    write_documents([note(f"n{n}", f"Jane has fever {n}", code) for n, code in enumerate(codes)], tmp_path / "a.jsonl")
    (tmp_path / "terms.csv").write_text("code,term\nC1,fever\n")

    report = json.loads(clinlab("audit", "a.jsonl", "--kb", "terms.csv", "--json").stdout)

    assert (report["codes"]["mentions_in_terminology"], report["codes"]["share_in_terminology"]) == (2, 0.5)
    assert report["findings"][0]["examples"] == ["C9"]
    assert "2 (50.0%)" in clinlab("audit", "a.jsonl", "--kb", "terms.csv").stdout


@pytest.mark.parametrize(
    ("other", "severity"),
    [("dev", "warning"), ("NCBIdevelopset", "warning"), ("valencia", "error"), ("test_dev", "error")],
)
def test_a_document_in_train_and_validation_is_no_error_since_a_run_only_counts_it(clinlab, tmp_path, other, severity):
    for name in ("train", other):
        write_documents([note("n1")], tmp_path / f"{name}.jsonl")

    done = clinlab("audit", "train.jsonl", f"{other}.jsonl", "--json", ok=severity == "warning")

    assert [found["severity"] for found in json.loads(done.stdout)["findings"]] == [severity]


def test_a_patient_is_found_in_both_splits_whatever_the_case_and_a_mistyped_field_is_named(clinlab, tmp_path):
    write_documents([note("n1", patient="p1")], tmp_path / "corpus" / "train.jsonl")
    write_documents([note("n2", "Jane had fever", patient="P1")], tmp_path / "corpus" / "test.jsonl")

    mistyped = clinlab("audit", "corpus", "--split-by", "patient_id").stdout

    assert findings(clinlab("audit", "corpus", "--split-by", "patient", "--json")) == {"shared_keys": 1}
    assert "have no patient_id" in mistyped and "Did you mean patient?" in mistyped
