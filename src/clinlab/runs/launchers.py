"""What Hydra's launchers and sweepers need, beyond their own defaults, to run a study well."""

import logging
import os
from pathlib import Path

from clinlab.core.errors import ClinlabError
from clinlab.runs.machine import MachineShare
from clinlab.runs.overrides import key_of, quoted
from clinlab.runs.plan import SweepPlan

log = logging.getLogger(__name__)

REQUEUES = 20
SLURM_CPUS, SLURM_GB = 4, 32
_LOCAL_MINUTES = 365 * 24 * 60


def share_of_machine(planned: SweepPlan) -> MachineShare | None:
    """Each job's threads and GPUs, if jobs run here in processes of their own."""
    jobs = _parallel_jobs(planned)
    # submitit hides every GPU from a local job, even from one that runs alone.
    if jobs == 1 and planned.launcher != "submitit_local":
        return None
    devices = planned.points[0].settings.trainer.devices
    # A list of devices counts from the machine's first GPU, so such a job must see them all.
    return MachineShare.among(jobs, devices if isinstance(devices, int) else None)


def hydra_defaults(planned: SweepPlan, root: Path) -> list[str]:
    """Overrides for what the user has left unsaid."""
    defaults = [f"hydra.sweep.dir={quoted(root)}", "hydra.sweep.subdir=."]
    match planned.launcher:
        case "joblib":
            defaults.append(f"hydra.launcher.n_jobs={_parallel_jobs(planned)}")
        case "submitit_local":
            defaults.append(f"hydra.launcher.timeout_min={_LOCAL_MINUTES}")
        case "submitit_slurm":
            defaults += _slurm_defaults(planned)
    if planned.hydra.runtime.choices["hydra/sweeper"] == "optuna":
        defaults += ["hydra.sweeper.direction=maximize", "hydra.sweeper.max_failure_rate=1"]
        if planned.hydra.sweeper.sampler.get("seed", 0) is None:
            # A seeded sampler proposes the same points again, so a search that was killed skips those it finished.
            defaults.append("hydra.sweeper.sampler.seed=0")
    given = set(map(key_of, planned.overrides))
    return [override for override in defaults if key_of(override) not in given]


def prepare_storage(planned: SweepPlan) -> None:
    """Make Optuna's database. Optuna 2 never commits its schema's version, as SQLAlchemy 1 did that unasked."""
    if isinstance(url := planned.hydra.sweeper.get("storage"), str):
        from optuna.storages import RDBStorage
        from sqlalchemy.exc import SQLAlchemyError

        try:
            RDBStorage(url, engine_kwargs={"isolation_level": "AUTOCOMMIT"}).engine.dispose()
        except (SQLAlchemyError, ImportError, RuntimeError) as error:
            # The address may hold a password, and so may the error's own message.
            raise ClinlabError(
                f"The database of hydra.sweeper.storage cannot be opened ({type(error).__name__}). Write it like "
                "sqlite:///search.db, in a folder that exists, and install any other database's driver."
            ) from None


def _parallel_jobs(planned: SweepPlan) -> int:
    """How many jobs will run at once on this machine."""
    batch = planned.hydra.sweeper.get("n_jobs", 1) if planned.adaptive else len(planned.points)
    match planned.launcher:
        case "joblib":
            asked = planned.hydra.launcher.n_jobs
            return int(min(batch, asked if asked > 0 else os.cpu_count() or 1))
        case "submitit_local":
            return int(batch)
    return 1


def _slurm_defaults(planned: SweepPlan) -> list[str]:
    """SLURM's own default is one CPU, and on many clusters too little memory to import PyTorch."""
    launcher, trainer = planned.hydra.launcher, planned.points[0].settings.trainer
    more = {str(name).replace("-", "_"): value for name, value in launcher.additional_parameters.items()}
    asked = {str(name) for name, value in [*launcher.items(), *more.items()] if value}
    gpu_keys = {"gpus_per_node", "gpus_per_task", "gpus", "gres"}
    wanted = [
        ("max_num_timeout", REQUEUES, set()),
        ("cpus_per_task", SLURM_CPUS * trainer.processes, {"cpus_per_gpu"}),
        ("mem_gb", SLURM_GB, {"mem", "mem_per_cpu", "mem_per_gpu"}),
        ("gpus_per_node", trainer.processes if trainer.accelerator in ("gpu", "cuda") else None, gpu_keys),
    ]
    defaults = [
        f"hydra.launcher.{key}={value}" for key, value, others in wanted if value and not asked & {key, *others}
    ]
    log.info("Submitting to SLURM%s.", f" with {', '.join(defaults)}" if defaults else "")
    if trainer.accelerator == "auto" and not asked & gpu_keys:
        log.info("No GPU is asked for. For one, add trainer.accelerator=gpu.")
    return defaults
