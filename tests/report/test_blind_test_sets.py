"""Data without gold answers gets predictions and no score."""

from pathlib import Path

import pytest
from report.report_records import column, link, link_run, links, ner_run, notes, span, table
from small_linking import write_task

import clinlab as api
from clinlab.core.files import read_json, read_jsonl, write_jsonl
from clinlab.corpus.document import Document, Span

pytestmark = pytest.mark.usefixtures("undrawn")

FILES = {
    "terms.csv": "code,term\nR05,Cough\nR50.9,Fever\n",
    "blank.csv": "mention,code\ncough,R05\nfever,\n",
    "blind.tsv": "filename\tlabel\toff0\toff1\tspan\nd1\tD\t2\t7\tcough\nd1\tD\t12\t17\tfever\n",
    "notes.csv": "id,text\nd1,A cough and fever\n",
}


@pytest.fixture
def task(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return ["link", "data=files", "kb.path=terms.csv", "candidates=tfidf", "logger=none", "output_dir=run"]


def remove_codes(path):
    documents = list(read_jsonl(path))
    write_jsonl(path, [each | {"spans": [s | {"codes": []} for s in each["spans"]]} for each in documents])


def test_a_test_file_without_codes_gets_predictions_and_no_score(clinlab, task):
    shown = clinlab(*task, "data.test=blind.tsv", "data.texts=notes.csv").stdout

    metrics = read_json(Path("run/result.json"))["metrics"]["test"]
    assert (metrics["accuracy"], metrics["recall@64"], metrics["mentions"], metrics["uncoded"]) == (None, None, 0, 2)
    assert [row["ranked"][0] for row in read_jsonl(Path("run/predictions.jsonl"))] == ["R05", "R50.9"]
    assert "0.000" not in shown
    assert "no score: 2 in test" in " ".join(shown.split())
    clinlab("report", "run", "--check", "--examples")
    assert not list(Path("run/report/tables").glob("*-e[rx]*"))


@pytest.mark.parametrize("placeholder", ["-1", "-", "?", "None", "0", "XXX", "unknown", "MESH:-1"])
def test_a_test_file_whose_codes_are_all_placeholders_gets_no_score(clinlab, task, placeholder):
    Path("a.pubtator").write_text(f"1|t|cough fever\n1\t0\t5\tcough\tD\t{placeholder}\n1\t6\t11\tfever\tD\t-1\n")

    clinlab(*task, "data.test=a.pubtator")

    metrics = read_json(Path("run/result.json"))["metrics"]["test"]
    assert (metrics["accuracy"], metrics["uncoded"]) == (None, 2)
    assert [row["ranked"][0] for row in read_jsonl(Path("run/predictions.jsonl"))] == ["R05", "R50.9"]
    assert "no score" in clinlab("audit", *task, "data.test=a.pubtator").stdout
    assert "no score" in clinlab("audit", "a.pubtator", "--kb", "terms.csv").stdout


@pytest.mark.parametrize(("rows", "accuracy"), [("cough,R05\nitch,-1", 0.5), ("itch,L00", 0), ("itch,ITCH", 0)])
def test_no_code_beside_real_codes_and_a_code_that_the_terminology_lacks_are_scored(clinlab, task, rows, accuracy):
    Path("a.csv").write_text(f"mention,code\n{rows}\n")

    clinlab(*task, "data.test=a.csv")

    assert read_json(Path("run/result.json"))["metrics"]["test"]["accuracy"] == accuracy


def test_a_blank_code_cell_is_left_out_and_counted(clinlab, task):
    shown = clinlab(*task, "data.test=blank.csv").stdout

    metrics = read_json(Path("run/result.json"))["metrics"]["test"]
    assert (metrics["accuracy"], metrics["mentions"], metrics["uncoded"]) == (1, 1, 1)
    assert "no score: 1 in test" in " ".join(shown.split())
    clinlab("report", "run", "--check")


def test_a_sweep_on_a_blind_test_file_still_picks_its_best_on_validation(clinlab, tmp_path):
    task = write_task(tmp_path / "task")
    remove_codes(tmp_path / "task" / "test.jsonl")

    shown = clinlab("link", "-m", *task, "candidates.k=1,5", "output_dir=sweep").stdout

    assert "Best on validation" in shown
    assert "0.000" not in shown
    assert "and agree: 2" in clinlab("report", "sweep", "--check").stdout


def test_a_validation_file_without_codes_fits_the_linker_as_none_does(clinlab, tmp_path):
    names = [f"finding {a}{b}" for a in "abcdef" for b in "uvwxyz"]
    (tmp_path / "terms.csv").write_text("code,term\n" + "".join(f"C{n},{name}\n" for n, name in enumerate(names)))
    rows = "".join(f"{name},C{n - n % 2}\n" for n, name in enumerate(names))
    (tmp_path / "train.csv").write_text(f"mention,code\n{rows}")
    (tmp_path / "validation.csv").write_text("mention,code\nfindings au,\nfindings bv,\n")
    (tmp_path / "test.csv").write_text("mention,code\nfindings cu,C12\n")
    task = ["link", "data=files", "kb.path=terms.csv", "candidates=tfidf", "logger=none"]
    task += ["data.train=train.csv", "data.test=test.csv"]

    clinlab(*task, "output_dir=without")
    clinlab(*task, "data.validation=validation.csv", "output_dir=blind")

    without, blind = (list(read_jsonl(Path(run, "predictions.jsonl")))[-1] for run in ("without", "blind"))
    assert "confidence" in blind
    assert blind == without


def test_score_linker_leaves_out_mentions_without_a_code(task, tmp_path, clinlab):
    clinlab(*task, "data.test=blank.csv")
    note = Document("d", "cough fever", (Span(0, 5, codes=("R05",)), Span(6, 11)))

    metrics = api.score_linker(api.Linker.load("run/model"), [note], train=[note])

    assert (metrics["accuracy"], metrics["uncoded"]) == (1, 1)


def test_mentions_without_a_code_change_no_figure_of_a_report(tmp_path, report):
    def figures(rows):
        link_run(tmp_path / "run", rows)
        return {each.name: each.records() for each in report(examples=True).tables}

    uncoded = [link(None, document=f"u{n}", gold=[], in_terminology=False) for n in range(10)]

    assert figures(links(5, 15) + uncoded) == figures(links(5, 15))


def test_a_site_whose_test_notes_have_no_annotations_has_no_f1_and_no_errors(tmp_path, report, clinlab):
    ner_run(tmp_path / "run", "stwt", {("stwt", "us"): notes(5), ("stwt", "uk"): [([], [span(0, 4)])] * 3})

    found = report(examples=True)

    assert column(table(found, "sweep"), "Test at uk F1") == ["–"]
    assert "The test set at uk has no annotations" in table(found, "sweep").caption
    assert table(found, "table4-scores").header()[2:] == ["us STWT"]
    assert set(column(table(found, "errors"), "site") + column(table(found, "examples"), "site")) == {"us"}
    clinlab("report", tmp_path, "--check")
