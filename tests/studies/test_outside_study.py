"""The study and the dataset that the docs build, as packages outside clinlab."""

import csv
import re
import subprocess
from pathlib import Path

import pytest
from outside_packages import DOCS
from small_linking import results_under, write_task

SWEEP = ["lookup", "-m", "min_count=1,1000", "data.notes=20,40", "logger=none", "output_dir=sweep"]


@pytest.fixture
def packages(install_example):
    return install_example("dataset.md"), install_example("study.md")


def table(name):
    return list(csv.DictReader(Path(name).read_text(encoding="utf-8-sig").splitlines()))


def test_an_outside_study_and_dataset_are_swept_and_reported(packages, clinlab, tmp_path):
    said = clinlab(*SWEEP).stdout

    results = results_under(tmp_path / "sweep").values()
    scores = {(r["config"]["min_count"], r["config"]["data"]["notes"]): r["metrics"]["test"]["f1"] for r in results}
    # Every symptom is in the training notes, and none is there a thousand times.
    assert scores == {(1, 20): 1.0, (1, 40): 1.0, (1000, 20): 0.0, (1000, 40): 0.0}
    assert "Dictionary lookup" in said
    differences = [row for file in tmp_path.glob("sweep/report/tables/*differences*.csv") for row in table(file)]
    assert len(differences) == 2 and list(tmp_path.glob("sweep/report/tables/*.tex"))
    clinlab("report", "sweep", "--check")
    assert clinlab(*SWEEP).stderr.count("skipped") == 4


def test_the_docs_table_of_a_studys_own_joins_its_report(packages, clinlab, tmp_path, monkeypatch):
    import lookup

    names = {}
    exec(re.search(r"```py\n(.*?)```", (DOCS / "extending/study.md").read_text(), re.DOTALL)[1], names)
    monkeypatch.setattr(lookup.LookupReport, "results", names["results"], raising=False)

    clinlab("lookup", "-m", "min_count=1,1000", "logger=none", "output_dir=sweep")

    [file] = tmp_path.glob("sweep/report/tables/*dictionary.csv")
    assert [float(row["Strings"]) for row in table(file)] == [7, 0]


def test_an_outside_study_has_help_checked_keys_and_the_common_commands(packages, clinlab):
    assert re.search(r"lookup +Dictionary lookup", clinlab("--help").stdout)
    assert "data: ward_notes" in clinlab("lookup", "--help").stdout
    assert "Did you mean data.notes?" in clinlab("lookup", "data.note=3", ok=False).stderr
    assert "for 2 runs" in clinlab("prepare", "lookup", "min_count=1,2").stdout
    assert "No neural network" in clinlab("lookup", "dry_run=true").stderr


def test_an_outside_study_runs_under_a_launcher_and_an_adaptive_search(
    packages, clinlab_command, tmp_path, monkeypatch
):
    monkeypatch.setenv("PYTHONPATH", ":".join(map(str, packages)), prepend=":")
    search = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=4", "hydra/launcher=joblib", "min_count=choice(1,1000)"]

    subprocess.run(
        [*clinlab_command, "lookup", "-m", *search, "logger=none", "output_dir=out"], cwd=tmp_path, check=True
    )

    assert "best_value: 1.0" in (tmp_path / "out/optimization_results.yaml").read_text()


def test_an_outside_dataset_serves_a_built_in_study(packages, clinlab, tiny_bert, tmp_path):
    short = ["rounds=1", "steps_per_round=1", f"backbone.name={tiny_bert}", "logger=none"]

    said = clinlab("ner", "-m", "data=ward_notes", "strategy=local,stwt", *short, "output_dir=sweep").stdout

    assert "north" in said and "south" in said and "simulated" in said
    assert all(
        "clinlab.datasets.ner:ward_notes" in each["inputs"] for each in results_under(tmp_path / "sweep").values()
    )
    assert "north train" in clinlab("audit", "ner", "data=ward_notes").stdout


LINKING = """
from pathlib import Path
from clinlab.studies.link.data_settings import LinkDataSettings
from clinlab.studies.link.datasets.base import LinkDataset
from clinlab.studies.link.terminologies.base import NamedTerminology

class Aches(LinkDataset):
    class Settings(LinkDataSettings):
        makes_test = False

    def find_files(self):
        return {split: Path("task", f"{split}.jsonl") for split in self.splits}

class Terms(NamedTerminology):
    def find_file(self, root, cache):
        return Path("task/terms.tsv")
"""


def test_an_outside_corpus_and_terminology_are_linked(install, clinlab, tmp_path):
    write_task(tmp_path / "task")
    (tmp_path / "code").mkdir()
    (tmp_path / "code/aches.py").write_text(LINKING)
    points = {"clinlab.datasets.link": {"aches": "aches:Aches"}, "clinlab.terminologies": {"terms": "aches:Terms"}}
    install(tmp_path / "code", points)
    chosen = ["link", "data.kind=aches", "kb.kind=terms", "candidates=tfidf", "logger=none", "output_dir=sweep"]

    clinlab(*chosen, "-m", "candidates.k=1,2")

    assert [each["metrics"]["test"]["accuracy"] for each in results_under(tmp_path / "sweep").values()] == [1.0, 1.0]
    assert "comes with its splits" in clinlab(*chosen, "-m", "data.split_seed=1,2", ok=False).stderr
