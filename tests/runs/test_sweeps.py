import os
import subprocess

import pytest
from small_linking import metrics_under, results_under, write_task

from clinlab.runs.machine import MachineShare

SWEEP = ["-m", "candidates.k=1,3"]


def test_a_sweep_given_again_runs_only_its_new_points(clinlab, task, tmp_path):
    clinlab("link", *task, *SWEEP, "output_dir=sweep")
    first = results_under(tmp_path / "sweep")

    again = clinlab("link", *task, "-m", "candidates.k=2,1,3", "output_dir=sweep")

    after = results_under(tmp_path / "sweep")
    assert (len(first), len(after), again.stderr.count("skipped")) == (2, 3, 2)
    assert first.items() <= after.items()
    assert "candidates.k" in again.stdout
    assert not list(tmp_path.glob("sweep/*/model"))


def test_a_failing_point_stops_no_other_and_runs_again_when_mended(clinlab, task, tmp_path):
    arguments = ["link", *task, "-m", "kb.path=lost.tsv,data/terms.tsv,gone.tsv", "output_dir=sweep"]

    summary = clinlab(*arguments, ok=False).stderr.partition("2 of 3 points failed")[2]

    assert "lost.tsv" in summary and "gone.tsv" in summary
    assert len(results_under(tmp_path / "sweep")) == 1
    for name in ("lost", "gone"):
        (tmp_path / f"{name}.tsv").write_text((tmp_path / "data/terms.tsv").read_text() + f"C9\t{name}\n")
    clinlab(*arguments)
    assert len(results_under(tmp_path / "sweep")) == 3


def test_inputs_that_have_only_moved_are_not_run_again(clinlab, task, tmp_path):
    clinlab("link", *task, *SWEEP, "output_dir=sweep")

    moved = clinlab("link", *write_task(tmp_path / "elsewhere"), *SWEEP, "output_dir=sweep")

    assert moved.stderr.count("skipped") == 2


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_launchers_give_the_metrics_of_a_sweep_in_series(clinlab, clinlab_command, task, tmp_path, launcher):
    clinlab("link", *task, *SWEEP, "output_dir=series")

    launched = [*SWEEP, f"hydra/launcher={launcher}", "output_dir=launched", "cache_dir=fresh"]
    subprocess.run([*clinlab_command, "link", *task, *launched], check=True)

    assert metrics_under(tmp_path / "launched") == metrics_under(tmp_path / "series")


def test_parallel_jobs_take_different_gpus_and_their_share_of_threads(tmp_path, monkeypatch):
    from filelock import FileLock

    monkeypatch.setattr(os, "environ", {**os.environ, "CUDA_VISIBLE_DEVICES": "4,5,6,7"})
    share = MachineShare.among(jobs=2, devices_per_job=2)

    with FileLock(tmp_path / "slot-0.lock"):
        share.take(tmp_path)

    assert share.gpus == ("4,5", "6,7")
    assert (os.environ["CUDA_VISIBLE_DEVICES"], os.environ["OMP_NUM_THREADS"]) == ("6,7", str(share.threads))


def test_an_adaptive_search_reads_validation_alone_and_repeats_its_points(clinlab, task, tmp_path):
    search = ["-m", "hydra/sweeper=optuna", "hydra.sweeper.n_trials=3", "candidates.prior=interval(0,0.5)"]
    (tmp_path / "data/test.jsonl").write_text("unreadable")

    clinlab("link", *task, *search, "output_dir=search")
    again = clinlab("link", *task, *search, "output_dir=search")

    metrics = metrics_under(tmp_path / "search")
    assert len(metrics) == again.stderr.count("skipped") == 3
    assert not any(each.get("test") for each in metrics.values())
    assert "best_value: 1.0" in (tmp_path / "search/optimization_results.yaml").read_text()


def test_prepare_checks_every_points_files_and_runs_nothing(clinlab, task, tmp_path):
    assert "for 2 runs" in clinlab("prepare", "link", *task, "candidates.k=1,3").stdout
    assert "lost.tsv" in clinlab("prepare", "link", *task, "kb.path=data/terms.tsv,lost.tsv", ok=False).stderr
    assert not (tmp_path / "outputs").exists()
