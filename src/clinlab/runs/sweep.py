"""Running a request: one point, or a sweep through Hydra's sweepers and launchers, and then its report."""

import logging
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from clinlab.runs.composing import Plan, explained, plan
from clinlab.runs.folders import locked
from clinlab.runs.job import Attempt, SweepJob, run_point
from clinlab.runs.machine import Share
from clinlab.runs.overrides import key_of, parse, quoted
from clinlab.runs.studies import Request
from clinlab.runs.tracker import Tracker, group_of
from clinlab.store.errors import ClinlabError
from clinlab.store.files import read_json

log = logging.getLogger(__name__)

REQUEUES = 20


def run(request: Request) -> list[Path]:
    """Check every point, run those that are not finished, and print their tables. Returns their folders."""
    planned = plan(request)
    if planned.points[0].settings.dry_run:
        from clinlab.runs.preview import estimate

        print(estimate(planned))
        return []
    if planned.sweeping:
        root = Path(os.path.commonpath([point.output_dir.resolve() for point in planned.points]))
        attempts = _sweep(planned, root)
    else:
        attempts = [run_point(planned.points[0])]
        root = Path(str(attempts[0].folder))
        log.info("%s %s", "Finished earlier, skipped:" if attempts[0].skipped else "Finished:", root)
    finished = list(dict.fromkeys(Path(attempt.folder) for attempt in attempts if attempt.folder))
    if finished:
        anything_new = any(attempt.folder and not attempt.skipped for attempt in attempts)
        _report(planned, finished, root, track=planned.sweeping and anything_new)
    if failed := [attempt for attempt in attempts if attempt.failure]:
        lines = [f"  {attempt.label}: {attempt.failure}" for attempt in failed]
        heading = f"{len(failed)} of {len(attempts)} points failed. Give the command again to run only those."
        raise ClinlabError("\n".join([heading, *lines]))
    return finished


def _sweep(planned: Plan, root: Path) -> list[Attempt]:
    root.mkdir(parents=True, exist_ok=True)
    swept = frozenset(key_of(override) for override in planned.overrides if parse(override).is_sweep_override())
    jobs = _parallel_jobs(planned)
    share = Share.among(jobs, planned.points[0].settings.trainer.processes) if jobs > 1 else None
    given = set(map(key_of, planned.overrides))
    ours = [override for override in _hydra_defaults(planned, root, jobs) if key_of(override) not in given]
    with TemporaryDirectory(prefix=".sweep-", dir=root) as ledger:
        job = SweepJob(planned.composer, root, Path(ledger), swept, planned.adaptive, share)
        lost = []
        try:
            with explained():
                overrides = [*planned.overrides, *ours, "hydra.sweeper.params=null"]
                planned.composer.hydra.multirun(planned.composer.config_name, job, overrides)
        except (ClinlabError, OSError):
            raise
        except Exception as error:  # Each launcher has errors of its own for a job that was killed.
            cause = str(error).strip().partition("\n")[0]
            lost = [Attempt("the launcher", failure=f"{type(error).__name__}: {cause}")]
        return [Attempt(**read_json(file)) for file in sorted(Path(ledger).glob("*.json"))] + lost


def _parallel_jobs(planned: Plan) -> int:
    """How many jobs will run at once on this machine."""
    batch = planned.hydra.sweeper.get("n_jobs", 1) if planned.adaptive else len(planned.points)
    match planned.hydra.runtime.choices["hydra/launcher"]:
        case "joblib":
            asked = planned.hydra.launcher.n_jobs
            return int(min(batch, asked if asked > 0 else os.cpu_count() or 1))
        case "submitit_local":
            return int(batch)
    return 1


def _hydra_defaults(planned: Plan, root: Path, jobs: int) -> list[str]:
    hydra = planned.hydra
    defaults = [f"hydra.sweep.dir={quoted(root)}", "hydra.sweep.subdir=."]
    launcher = hydra.runtime.choices["hydra/launcher"]
    if launcher == "joblib":
        defaults.append(f"hydra.launcher.n_jobs={jobs}")
    if launcher == "submitit_slurm" and not hydra.launcher.max_num_timeout:
        defaults.append(f"hydra.launcher.max_num_timeout={REQUEUES}")
    if hydra.runtime.choices["hydra/sweeper"] == "optuna":
        defaults += ["hydra.sweeper.direction=maximize", "hydra.sweeper.max_failure_rate=1"]
        if hydra.sweeper.sampler.get("seed", 0) is None:
            # A seeded sampler proposes the same points again, so a search that was killed skips those it finished.
            defaults.append("hydra.sweeper.sampler.seed=0")
    return defaults


def _report(planned: Plan, folders: list[Path], root: Path, *, track: bool) -> None:
    from clinlab.report.build import print_report, write_report

    with locked(root / "report", wait=True):
        report = write_report(folders, root / "report")
    print_report(report)
    if track:
        with Tracker(planned.points[0].settings.logger, root, "report", group_of(root), "report") as tracker:
            tracker.log_report(report)
