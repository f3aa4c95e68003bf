"""Dividing one machine's cores and GPUs between a sweep's parallel jobs."""

import os
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")


@dataclass(frozen=True)
class MachineShare:
    """What each job gets."""

    threads: int
    gpus: tuple[str, ...]
    """Values for CUDA_VISIBLE_DEVICES, which the jobs take in turn."""

    @classmethod
    def among(cls, jobs: int, devices_per_job: int | None) -> "MachineShare":
        """Without `devices_per_job`, each job sees every GPU."""
        import torch

        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus = visible.split(",") if visible else [str(number) for number in range(torch.cuda.device_count())]
        devices_per_job = min(devices_per_job or len(gpus), len(gpus)) or 1
        starts = range(0, len(gpus) - devices_per_job + 1, devices_per_job)
        threads = max(1, torch.get_num_threads() // jobs)
        return cls(threads, tuple(",".join(gpus[start : start + devices_per_job]) for start in starts))

    def take(self, locks: Path) -> None:
        """Confine this process to its share. It must not have imported torch yet."""
        os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(self.threads)))
        if self.gpus:
            slot, _ = _hold_slot(locks)
            os.environ["CUDA_VISIBLE_DEVICES"] = self.gpus[slot % len(self.gpus)]


@cache
def _hold_slot(locks: Path) -> tuple[int, BaseFileLock]:
    """The lowest number that no other live job has. The cache keeps its lock until this process ends."""
    for slot in count():
        lock = FileLock(locks / f"slot-{slot}.lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            continue
        return slot, lock
    raise AssertionError
