"""The folders under format_1 are runs that the release before today's rules wrote."""

import shutil
from pathlib import Path

import pytest
from report.report_records import column, table

from clinlab.core.files import read_json, read_jsonl, write_json
from clinlab.scoring import linking, ner

pytestmark = pytest.mark.usefixtures("undrawn")

STORED = Path(__file__).with_name("format_1")


def rescored(folder, copy):
    """The run under another seed, with today's figures for the same predictions."""
    shutil.copytree(folder, copy)
    result = read_json(copy / "result.json")
    rows = [row for row in read_jsonl(copy / "predictions.jsonl") if row["split"] == "test"]
    result["config"]["seed"] = 1
    if result["study"] == "link":
        result["protocol"]["scoring"], result["metrics"]["test"] = linking.SCORING, linking.score(rows)
    else:
        counts = ner.count([row["gold"] for row in rows], [row["spans"] for row in rows])
        result["protocol"]["scoring"] = ner.SCORING
        for split in ("validation", "test"):
            result["details"]["counts"][split]["llm"]["north"] = counts
            result["metrics"][split]["llm"]["north"] = ner.measures(counts)
    write_json(copy / "result.json", result)


@pytest.mark.parametrize(
    ("name", "counts_only", "figures"),
    [
        ("llm", False, ["0.333", "1.000"]),
        ("llm", True, ["0.333", "1.000"]),
        ("blank", False, ["0.500", "1.000"]),
    ],
)
def test_a_stored_run_is_checked_by_its_own_rule_and_shares_no_table_with_a_new_one(
    clinlab, tmp_path, report, name, counts_only, figures
):
    shutil.copytree(STORED / name, tmp_path / "earlier")
    rescored(STORED / name, tmp_path / "new")
    if counts_only:
        for path in tmp_path.glob("*/predictions.jsonl"):
            path.unlink()

    clinlab("report", tmp_path, "--check")
    found = report()

    tables = [each for each in found.tables if each.name.endswith("table4-scores" if name == "llm" else "sweep")]
    shown = [each.rows[-1][-1].text if name == "llm" else column(each, "Test accuracy")[0] for each in tables]
    assert shown == figures
    assert [("scoring=earlier" in each.title, "earlier rule" in each.caption) for each in tables] == [
        (True, True),
        (False, False),
    ]
    for each in found.tables:
        runs = {run for row in each.rows for cell in row for run in cell.runs}
        assert len(runs) < 2 or each.name == "link-table1-corpora"


def test_a_stored_linking_run_whose_mentions_all_have_codes_was_scored_as_today(clinlab, tmp_path, report):
    shutil.copytree(STORED / "coded", tmp_path / "earlier")
    rescored(STORED / "coded", tmp_path / "new")

    clinlab("report", tmp_path, "--check")

    assert column(table(report(), "sweep"), "Test accuracy", "runs") == [("earlier", "new")]


def test_a_run_that_claims_todays_rule_is_checked_by_it(clinlab, tmp_path):
    folder = shutil.copytree(STORED / "llm", tmp_path / "run")
    result = read_json(folder / "result.json")
    result["protocol"]["scoring"] = ner.SCORING
    write_json(folder / "result.json", result)

    assert "partial" in clinlab("report", folder, "--check", ok=False).stderr
