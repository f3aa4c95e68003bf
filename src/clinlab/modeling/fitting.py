"""Running the training of a cached stage, in one process or several, so that it can resume after a kill."""

import logging
import multiprocessing
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from multiprocessing.queues import SimpleQueue
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import Logger
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities import rank_zero_only
from torch.multiprocessing import ProcessExitedException, ProcessRaisedException

from clinlab.core.cache import StageCache
from clinlab.core.errors import ClinlabError
from clinlab.core.timing import Stopwatch
from clinlab.modeling.epochs import EpochTrainingModule
from clinlab.modeling.hardware import choose_hardware
from clinlab.modeling.lightning_internals import spawned_ddp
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
        """The part of a stage's cache key that comes from the run. Each stage adds its own number of epochs."""
        left_out = {"accelerator", "devices", "strategy", "precision", "max_epochs", "enable_progress_bar"}
        return self.trainer.model_dump(mode="json", exclude=left_out) | {
            "hardware": choose_hardware(self.trainer),
            "processes": self.trainer.processes,
            "seed": self.seed,
        }

    def fit(self, learner: EpochTrainingModule, epochs: int, workspace: Path, *, validate: bool) -> None:
        """Train for all epochs, resuming from any checkpoint in `workspace`. A fit that is stopped raises an error."""
        learner.checkpoint = workspace / _CHECKPOINT
        with self._tracker() as logger, _explaining_process_failures():
            with self._strategy() as strategy:
                trainer = make_trainer(
                    self.trainer,
                    logger=logger,
                    callbacks=[_FailOnSigterm()],
                    strategy=strategy,
                    max_epochs=epochs,
                    reload_dataloaders_every_n_epochs=1,
                    use_distributed_sampler=False,
                    default_root_dir=workspace,
                    **({} if validate else {"limit_val_batches": 0, "val_check_interval": None}),
                )
            resume = learner.checkpoint if _is_intact(learner.checkpoint) else None
            trainer.fit(learner, ckpt_path=resume, weights_only=True)
        learner.eval()

    def _strategy(self) -> AbstractContextManager[DDPStrategy | str]:
        if self.trainer.strategy not in ("auto", "ddp", "ddp_spawn") or getattr(self.trainer, "num_nodes", 1) != 1:
            raise ClinlabError(
                "clinlab trains on the devices of one machine, with trainer.strategy=auto or trainer.strategy=ddp. "
                "Choose one of those, and leave trainer.num_nodes at 1."
            )
        return nullcontext("auto") if self.trainer.processes == 1 else spawned_ddp()

    @contextmanager
    def _tracker(self) -> Iterator[Logger | None]:
        """A logger whose curves reach the run's tracker, from whichever process trains."""
        tracker = self.logger()
        if tracker is None:
            yield None
            return
        queue = multiprocessing.get_context("spawn").SimpleQueue()

        def forward_metrics() -> None:
            for metrics, step in iter(queue.get, None):
                tracker.log_metrics(metrics, step)

        reader = threading.Thread(target=forward_metrics, daemon=True)
        reader.start()
        try:
            yield _QueueLogger(queue)
        finally:
            queue.put(None)
            reader.join()


def _is_intact(checkpoint: Path) -> bool:
    """Whether a checkpoint exists and is undamaged. It is a zip file, whose checksums PyTorch does not check."""
    if not checkpoint.exists():
        return False
    with suppress(BadZipFile), ZipFile(checkpoint) as archive:
        if archive.testzip() is None:
            return True
    log.warning("The checkpoint %s is damaged, so training starts again.", checkpoint)
    return False


@contextmanager
def _explaining_process_failures() -> Iterator[None]:
    """Turn the failure of a spawned process into an error that the user can act on."""
    try:
        yield
    except ProcessExitedException as error:
        raise ClinlabError(
            f"A training process was stopped ({error}). Run the command again to resume from the last checkpoint; "
            "if memory ran out, lower trainer.devices."
        ) from error
    except ProcessRaisedException as error:
        # An exception cannot be caught across processes. PyTorch passes on only its traceback, as text.
        if message := str(error).partition(f"\n{ClinlabError.__module__}.{ClinlabError.__name__}: ")[2]:
            raise ClinlabError(message.strip()) from error
        raise


class _QueueLogger(Logger):
    """Puts metrics on a queue that the main process reads, since a tracker cannot be sent to another process."""

    name = version = "queue"

    def __init__(self, queue: "SimpleQueue[Any]") -> None:
        super().__init__()
        self.queue = queue

    @rank_zero_only
    def log_metrics(self, metrics: dict[str, float], step: int | None = None) -> None:
        self.queue.put((metrics, step))

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """The run has logged its config already."""


class _FailOnSigterm(Callback):
    """Makes SIGTERM end a fit with a failing status.

    Lightning's own handler exits with status 0. The parent of DDP's processes would then wait for ever for a result.
    """

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
