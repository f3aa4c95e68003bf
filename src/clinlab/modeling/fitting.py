"""Fitting a model as a cached stage that resumes after a kill, in one process or several."""

import gc
import logging
import multiprocessing
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from multiprocessing.queues import SimpleQueue
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import Logger
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.strategies.launchers.multiprocessing import _MultiProcessingLauncher
from lightning.pytorch.utilities import rank_zero_only
from torch.multiprocessing import ProcessExitedException, ProcessRaisedException

from clinlab.core.cache import StageCache
from clinlab.core.errors import ClinlabError
from clinlab.core.timing import Stopwatch
from clinlab.modeling.epochs import EpochTrainingModule
from clinlab.modeling.hardware import choose_hardware
from clinlab.modeling.settings import TrainerSettings
from clinlab.modeling.trainer import make_trainer

_CHECKPOINT = "version-2/last.ckpt"
"""Raise the version when the layout of a checkpoint changes, so that a fit does not resume from an older one."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingContext:
    """What every stage that trains needs from its run."""

    cache: StageCache = field(default_factory=StageCache)
    trainer: TrainerSettings = field(default_factory=TrainerSettings)
    seed: int = 0
    logger: Callable[[], Logger | None] = field(default=lambda: None)
    stopwatch: Stopwatch = field(default_factory=Stopwatch)

    @property
    def key(self) -> dict[str, Any]:
        """What of this shapes the weights. The number of epochs is for each stage to add."""
        apart = {"accelerator", "devices", "strategy", "precision", "max_epochs", "enable_progress_bar"}
        return self.trainer.model_dump(mode="json", exclude=apart) | {
            "hardware": choose_hardware(self.trainer),
            "processes": self.trainer.processes,
            "seed": self.seed,
        }

    def fit(self, learner: EpochTrainingModule, epochs: int, workspace: Path, *, validate: bool) -> None:
        """Train to the end, from the checkpoint in `workspace` if there is one, or else raise."""
        learner.checkpoint = workspace / _CHECKPOINT
        with self._tracker() as logger, _errors_of_processes():
            trainer = make_trainer(
                self.trainer,
                logger=logger,
                callbacks=[_FailOnSigterm()],
                strategy=self._strategy(),
                max_epochs=epochs,
                reload_dataloaders_every_n_epochs=1,
                use_distributed_sampler=False,
                default_root_dir=workspace,
                **({} if validate else {"limit_val_batches": 0, "val_check_interval": None}),
            )
            resume = learner.checkpoint if _is_whole(learner.checkpoint) else None
            trainer.fit(learner, ckpt_path=resume, weights_only=True)
        learner.eval()

    def _strategy(self) -> DDPStrategy | str:
        if self.trainer.strategy not in ("auto", "ddp", "ddp_spawn") or getattr(self.trainer, "num_nodes", 1) != 1:
            raise ClinlabError(
                "clinlab trains on the devices of one machine, with trainer.strategy=auto or trainer.strategy=ddp. "
                "Choose one of those, and leave trainer.num_nodes at 1."
            )
        if self.trainer.processes == 1:
            return "auto"
        return _SpawnedDDP(start_method="spawn", broadcast_buffers=False)

    @contextmanager
    def _tracker(self) -> Iterator[Logger | None]:
        """A logger whose curves reach the run's tracker, from whichever process trains."""
        tracker = self.logger()
        if tracker is None:
            yield None
            return
        queue = multiprocessing.get_context("spawn").SimpleQueue()

        def pass_on() -> None:
            for metrics, step in iter(queue.get, None):
                tracker.log_metrics(metrics, step)

        reader = threading.Thread(target=pass_on, daemon=True)
        reader.start()
        try:
            yield _Relay(queue)
        finally:
            queue.put(None)
            reader.join()


def _is_whole(checkpoint: Path) -> bool:
    """A checkpoint is a zip file, whose checksums PyTorch writes but does not check."""
    if not checkpoint.exists():
        return False
    with suppress(BadZipFile), ZipFile(checkpoint) as archive:
        if archive.testzip() is None:
            return True
    log.warning("The checkpoint %s is damaged, so training starts again.", checkpoint)
    return False


@contextmanager
def _errors_of_processes() -> Iterator[None]:
    try:
        yield
    except ProcessExitedException as error:
        raise ClinlabError(
            f"A training process was stopped ({error}). Run the command again to go on from the last checkpoint; "
            "if memory ran out, lower trainer.devices."
        ) from error
    except ProcessRaisedException as error:
        # All that comes back from a process is its traceback, as text.
        if message := str(error).partition(f"\n{ClinlabError.__module__}.{ClinlabError.__name__}: ")[2]:
            raise ClinlabError(message.strip()) from error
        raise


class _Relay(Logger):
    name = version = "relay"

    def __init__(self, queue: "SimpleQueue[Any]") -> None:
        super().__init__()
        self.queue = queue

    @rank_zero_only
    def log_metrics(self, metrics: dict[str, float], step: int | None = None) -> None:
        self.queue.put((metrics, step))

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """The run has logged its config already."""


class _Launcher(_MultiProcessingLauncher):
    # Lightning refuses to spawn from a notebook, whose own classes a child could not import. Ours can be imported.
    is_interactive_compatible = True


class _SpawnedDDP(DDPStrategy):
    """DDP that starts its processes from the model in memory. Lightning's default runs the command line again."""

    def _configure_launcher(self) -> None:
        self._launcher = _Launcher(self, start_method="spawn")

    def teardown(self) -> None:
        super().teardown()
        if torch.distributed.is_initialized():
            # A thread of the process group that outlives the interpreter aborts the process. They end only when
            # nothing refers to the group, and DDP's wrapper, which does, is part of a cycle.
            torch.distributed.destroy_process_group()
            gc.collect()


class _FailOnSigterm(Callback):
    """Lightning's own handler ends a fit with status 0, on which the parent of DDP's processes waits for ever."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
