"""A study from another package gets a whole report from a few lines."""

import pytest
from outside_packages import install_package
from report.report_records import column, link_run, links, ner_run, notes, table, write_run

from clinlab.core.errors import ClinlabError
from clinlab.core.files import read_json, write_json
from clinlab.core.plugins import STUDIES

MODULE = """
from typing import Annotated

from clinlab.core.effects import NO_EFFECT
from clinlab.core.settings import Settings
from clinlab.report.study import Measure, StudyReport


class GuessSettings(Settings):
    seed: int = 0
    size: int = 1
    output_dir: Annotated[str, NO_EFFECT] = ""
    threads: Annotated[int, NO_EFFECT] = 1


class GuessReport(StudyReport):
    title = "Guessing"
    headline = Measure("accuracy", count=lambda row: (row["predicted"] == row["gold"], 1))


class FindReport(StudyReport):
    title = "Finding"
    depends_on_seed = True
    headline = Measure("mention F1", "mention.f1", lambda row: (2 * row["right"], row["found"] + row["gold"]))
    other_measures = (
        Measure("mention precision", "mention.precision", lambda row: (row["right"], row["found"]), tested=False),
        Measure("document F1", "document.f1", lambda row: (2 * bool(row["right"]), bool(row["found"]) + 1)),
    )


class Guess:
    Settings, report = GuessSettings, GuessReport


class Find:
    Settings, report = GuessSettings, FindReport
"""


@pytest.fixture(autouse=True)
def installed(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("site")
    (folder / "outside_studies.py").write_text(MODULE)
    studies = {"guess": "outside_studies:Guess", "find": "outside_studies:Find"}
    install_package(folder, monkeypatch, {"clinlab.studies": studies})


def study_run(folder, study, lines, metrics, **given):
    """Both splits get the same lines, one for each document, and the same metrics."""
    splits = ("validation", "test")
    rows = [{"split": split, "document": f"d{n}", **line} for split in splits for n, line in enumerate(lines)]
    result = {"metrics": dict.fromkeys(splits, metrics), "config": {}, "choices": {}, "protocol": {}, "details": {}}
    return write_run(folder, study, rows, result, **given)


def guess_run(folder, right, **given):
    lines = [{"gold": "a", "predicted": "a" if n < right else "b"} for n in range(10)]
    return study_run(folder, "guess", lines, {"accuracy": right / 10}, **given)


def test_one_measure_is_enough_for_a_sweep_an_ablation_differences_and_a_protocol(tmp_path, report):
    guess_run(tmp_path / "a", 9, choices={"ablation": "none"}, config={"threads": 2})
    guess_run(tmp_path / "b", 3, choices={"ablation": "small"})

    found = report()

    names = ["sweep", "ablation", "differences", "protocol", "runs"]
    assert [each.name for each in found.tables] == [f"guess-toy-{name}" for name in names]
    sweep = table(found, "sweep")
    assert sweep.title == "Guessing on toy"
    assert sweep.header() == [
        *("ablation", "best", "Validation accuracy"),
        *("Test accuracy", "Test 95% CI low", "Test 95% CI high"),
    ]
    # Six documents differ, all in one direction, so 2 of the 64 swaps are as extreme.
    assert table(found, "differences").records() == [["small", 0.3, pytest.approx(-0.6), pytest.approx(2 / 64)]]


def test_a_key_that_the_studys_settings_mark_as_without_effect_is_no_column(tmp_path, report):
    for seed in (0, 1):
        guess_run(tmp_path / str(seed), 4 + 2 * seed, config={"seed": seed, "threads": 1 + seed})

    assert column(table(report(), "sweep"), "Test accuracy") == ["0.500 ± 0.141"]


def test_the_check_recomputes_an_outside_studys_measure(tmp_path, clinlab):
    folder = guess_run(tmp_path / "run", 9)
    assert "and agree: 1" in clinlab("report", folder, "--check").stdout

    result = read_json(folder / "result.json")
    result["metrics"]["test"]["accuracy"] = 1.0
    write_json(folder / "result.json", result)

    failed = clinlab("report", folder, "--check", ok=False)
    assert "metrics.test.accuracy: result.json has 1.0, and the predictions give 0.9" in failed.stderr


@pytest.mark.parametrize("seeds", [1, 2])
def test_nested_measures_are_shown_checked_and_tested_where_there_are_seeds(tmp_path, report, clinlab, seeds):
    for size, (right, f1, precision) in enumerate([(1, 0.4, 0.5), (2, 0.8, 1.0)]):
        metrics = {"mention": {"f1": f1, "precision": precision}, "document": {"f1": 1.0}}
        for seed in range(seeds):
            lines = [{"right": right, "found": 2, "gold": 3}] * 5
            study_run(tmp_path / f"{size}-{seed}", "find", lines, metrics, config={"size": size, "seed": seed})

    clinlab("report", tmp_path, "--check")
    found = report()

    assert column(table(found, "sweep"), "Test mention precision", "value") == [0.5, 1.0]
    differences = table(found, "differences")
    assert {each.group for each in differences.columns} == {"", "Test mention F1", "Test document F1"}
    assert column(differences, "Test mention F1 p") == (["0.125"] if seeds > 1 else ["–"])


def test_a_run_of_a_study_that_is_not_installed_gets_a_message(tmp_path, clinlab):
    study_run(tmp_path / "run", "gone", [], {"accuracy": 1})

    assert "the study 'gone', which is not installed" in clinlab("report", tmp_path, ok=False).stderr


def validation_metrics(folder):
    return read_json(folder / "result.json")["metrics"]["validation"]


def test_the_objective_is_the_headline_or_a_named_measure_averaged_over_the_sites(tmp_path):
    tagging = validation_metrics(ner_run(tmp_path / "a", "stwt", {("stwt", "a/b"): notes(4), ("stwt", "uk"): notes(8)}))
    linking = validation_metrics(link_run(tmp_path / "b", links(5, 10)))
    ner, link = (STUDIES.load(name).report() for name in ("ner", "link"))

    assert [ner.objective(tagging), ner.objective(tagging, "partial.micro.f1")] == pytest.approx([0.6, 0.8])
    assert [link.objective(linking), link.objective(linking, "recall@5")] == [0.25, 1]


@pytest.mark.parametrize(
    ("study", "metrics", "name", "fix"),
    [
        ("link", {"mentions": 4, "accuracy": 0.5}, "acuracy", "accuracy"),
        ("link", {"mentions": 0, "uncoded": 3, "accuracy": None}, None, "needs validation mentions with codes"),
        ("link", {}, None, "needs a validation split"),
        ("ner", {}, None, "needs a validation split"),
    ],
)
def test_an_objective_that_the_metrics_lack_gets_a_message(study, metrics, name, fix):
    with pytest.raises(ClinlabError, match=f"is not among the validation measures.*{fix}"):
        STUDIES.load(study).report().objective(metrics, name)
