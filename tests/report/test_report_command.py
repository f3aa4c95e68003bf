import subprocess
import sys

import pytest
from report.report_records import MARKER, link_run, links, ner_run, notes, read_csv
from small_linking import write_task

from clinlab.core.files import read_json, read_jsonl, write_json, write_jsonl

pytestmark = pytest.mark.usefixtures("undrawn")


@pytest.fixture
def runs(tmp_path):
    link_run(tmp_path / "runs" / "link", links(5, 5))
    ner_run(tmp_path / "runs" / "ner", "stwt", {("stwt", "us"): notes(5)})
    return tmp_path / "runs"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_corpus_text_appears_only_on_request_and_then_in_private_files(clinlab, runs):
    def quoting():
        return [path for path, content in contents(runs / "report").items() if MARKER.encode() in content]

    assert MARKER not in clinlab("report", runs).stdout
    assert not quoting()

    assert MARKER not in clinlab("report", runs, "--examples").stdout
    assert runs / "report" / "index.html" in quoting()
    assert {path.stat().st_mode & 0o777 for path in quoting()} == {0o600}

    clinlab("report", runs)
    assert not quoting()


def test_writing_again_drops_stale_tables_and_keeps_the_users_files(clinlab, runs, tmp_path):
    clinlab("report", runs, "--out", "paper")
    own = tmp_path / "paper" / "tables" / "ner-mine.tex"
    own.write_text("mine")

    clinlab("report", runs / "link", "--out", "paper")

    assert list(tmp_path.glob("paper/*/ner-*")) == [own]
    assert (tmp_path / "paper" / "tables" / "link-toy-sweep.tex").exists()


def test_a_file_of_the_users_is_not_overwritten(clinlab, runs, tmp_path):
    (tmp_path / "report.tex").write_text("my paper")

    done = clinlab("report", runs, "--out", ".", ok=False)

    assert "report.tex was not written by clinlab report" in done.stderr
    assert (tmp_path / "report.tex").read_text() == "my paper"


def test_a_manifest_cannot_name_files_outside_the_report(clinlab, runs):
    outside = runs / "link" / "predictions.jsonl"
    names = [str(outside), "../link/predictions.jsonl", "tables/.."]
    write_json(runs / "report" / ".clinlab-report.json", {"format": 1, "files": names})

    clinlab("report", runs)

    assert outside.exists()


def test_each_cell_traces_to_its_runs(clinlab, runs):
    clinlab("report", runs)

    sweep = read_json(runs / "report" / "trace.json")["tables"]["link-toy-sweep"]

    assert sweep["rows"][0][sweep["columns"].index("Test accuracy")] == {"text": "0.250", "runs": ["link"]}


def test_a_real_sweep_passes_the_check_and_its_report_quotes_nothing(clinlab, tmp_path):
    task = write_task(tmp_path / "task", MARKER)
    clinlab("link", "-m", *task, "candidates.k=1,5", "output_dir=sweep")

    shown = clinlab("report", "sweep", "--check", "--out", "paper").stdout

    assert "and agree: 2" in shown
    assert [row[0] for row in read_csv(tmp_path / "paper/tables/link-files-sweep.csv")] == ["candidates.k", "1", "5"]
    assert not [path for path, content in contents(tmp_path / "paper").items() if MARKER.encode() in content]


def test_check_passes_untouched_runs(clinlab, runs):
    assert "and agree: 2" in clinlab("report", runs, "--check").stdout


@pytest.mark.parametrize(
    ("study", "change", "named"),
    [
        ("link", lambda rows: rows[-1].update(ranked=["G"]), "metrics.test.accuracy"),
        ("link", lambda rows: rows.pop(0), "metrics.validation.mentions"),
        ("link", lambda rows: rows.clear(), "and the predictions give 0"),
        ("link", lambda rows: rows[3].pop("gold"), "line 4"),
        ("ner", lambda rows: rows[-1].update(spans=[]), "metrics.test.stwt.us.strict.micro.precision"),
    ],
)
def test_check_fails_on_changed_predictions(clinlab, runs, study, change, named):
    rows = list(read_jsonl(runs / study / "predictions.jsonl"))
    change(rows)
    write_jsonl(runs / study / "predictions.jsonl", rows)

    done = clinlab("report", runs, "--check", ok=False)

    assert named in done.stderr
    assert not (runs / "report").exists()


@pytest.mark.parametrize("counts_only", [False, True])
def test_check_fails_on_a_changed_figure(clinlab, tmp_path, counts_only):
    folder = ner_run(tmp_path / "run", "stwt", {("stwt", "us"): notes(5)}, counts_only=counts_only)
    result = read_json(folder / "result.json")
    result["metrics"]["test"]["stwt"]["us"]["partial"]["macro"]["f1"] += 0.0001
    write_json(folder / "result.json", result)

    assert "partial.macro.f1: result.json has 0.7501" in clinlab("report", folder, "--check", ok=False).stderr


def test_check_fails_where_a_linking_run_has_lost_its_predictions(clinlab, runs):
    (runs / "link" / "predictions.jsonl").unlink()

    clinlab("report", runs)

    assert "predictions.jsonl is missing" in clinlab("report", runs, "--check", ok=False).stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no run has finished"),
        ('{"format": 1, "stu', "damaged"),
        ('{"score": 1}', "no format number"),
        ('{"format": 99}', "Upgrade clinlab"),
        ('{"format": 1, "study": "link"}', "lacks its study, config or metrics"),
    ],
)
def test_a_folder_without_a_readable_run_gets_a_message(clinlab, tmp_path, content, message):
    if content:
        (tmp_path / "result.json").write_text(content)

    assert message in clinlab("report", tmp_path, ok=False).stderr


def test_a_run_that_is_named_twice_or_superseded_counts_once(clinlab, runs):
    link_run(runs / ".superseded-1", links(1, 1), config={"seed": 1})

    assert "and agree: 2" in clinlab("report", runs, runs / "link" / "result.json", "--check").stdout


def test_a_report_imports_no_torch_and_is_the_same_each_time(runs):
    program = (
        "import sys; from pathlib import Path; from clinlab.cli.main import main\n"
        "for out in 'ab': assert main(['report', '.', '--check', '--out', out]) == 0\n"
        "assert not {'torch', 'lightning', 'transformers', 'hydra'} & sys.modules.keys()"
    )

    subprocess.run([sys.executable, "-c", program], cwd=runs, check=True, capture_output=True)

    first, second = ({path.name: content for path, content in contents(runs / out).items()} for out in "ab")
    assert first == second
