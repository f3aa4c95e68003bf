"""Training for whole epochs, in one process or several, with a checkpoint after each epoch."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from time import perf_counter
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.utils.data import DataLoader

from clinlab.core.files import atomic
from clinlab.core.hashing import derive_seed
from clinlab.modeling.learner import Rows, TrainingModule, make_adamw, parameter_groups
from clinlab.modeling.settings import OptimizerSettings


class EpochTrainingModule(TrainingModule):
    """The base of the models that `TrainingContext.fit` trains: the rerankers and the adapted encoder.

    The learning rate rises linearly for `warmup_steps`, and then falls linearly to 0. A subclass defines
    `training_step`, and a `train_dataloader` that returns `self.loader(...)`.
    """

    checkpoint: Path
    """Where the checkpoint is written. `TrainingContext.fit` sets it."""

    def __init__(self, optimizer: OptimizerSettings, warmup_steps: int, seed: int) -> None:
        super().__init__()
        self.optimizer_settings, self.warmup_steps, self.seed = optimizer, warmup_steps, seed
        self.progress: dict[str, Any] = {"epochs": 0}
        """It is part of the state dict, so it is saved in checkpoints and comes back from spawned processes."""
        self.seconds = {"train": 0.0, "validate": 0.0}
        self._timed_since: float | None = None
        self._total_steps = 1

    def get_extra_state(self) -> dict[str, Any]:
        return {"progress": self.progress, "seconds": self.seconds}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.progress, self.seconds = state["progress"], state["seconds"]

    def optimizer_groups(self) -> list[dict[str, Any]]:
        """The optimizer's parameter groups. Override this to give a head its own learning rate."""
        return parameter_groups(self, self.optimizer_settings.lr, self.optimizer_settings.weight_decay)

    def configure_optimizers(self) -> Optimizer:
        self._total_steps = max(1, int(self.trainer.estimated_stepping_batches))
        return make_adamw(self.optimizer_groups(), self.trainer.precision)

    def learning_rate_share(self, batch_idx: int) -> float:
        step, total, warmup = self.global_step, self._total_steps, self.warmup_steps
        return (step + 1) / warmup if step < warmup else max(0, total - step) / max(1, total - warmup)

    def dropout_seed(self) -> int:
        return derive_seed(self.seed, "dropout", self.progress["epochs"], self.global_rank)

    def epoch_random(self) -> np.random.Generator:
        """Random numbers for this epoch's data. They are the same in every process, and after resuming."""
        return np.random.default_rng(derive_seed(self.seed, "data", self.progress["epochs"]))

    def loader(self, rows: Rows, batch_size: int, collate: Callable[[Rows], Any]) -> DataLoader[Any]:
        """This process's share of `rows`, as pairs of a batch that `collate` makes and whether that batch is real.

        Each row is in exactly one real batch. All processes must take the same number of steps, so one that runs out
        of rows gets a filler batch, which must add nothing to a loss or a score.
        """
        processes = self.trainer.world_size
        steps = math.ceil(len(rows) / (batch_size * processes))
        own_batches: Any = np.array_split(rows, steps * processes)[self.global_rank :: processes]

        def load(batch: Rows) -> tuple[Any, bool]:
            return collate(batch if len(batch) else rows[:1]), len(batch) > 0

        # Without its own generator, a loader draws from dropout's, and does so at another moment in a resumed run.
        return DataLoader(own_batches, batch_size=None, collate_fn=cast(Any, load), generator=torch.Generator())

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        super().on_train_batch_start(batch, batch_idx)
        if self._timed_since is None:
            self._timed_since = perf_counter()

    def on_before_backward(self, loss: Tensor) -> None:
        # In fp16 a step may overflow now and then, and the gradient scaler skips it.
        if self.trainer.precision != "16-mixed":
            self.check_loss(loss.item(), f"at step {self.global_step}")

    def on_validation_start(self) -> None:
        self._add_elapsed_time("train")

    def on_validation_end(self) -> None:
        self._add_elapsed_time("validate")

    def on_train_epoch_end(self) -> None:
        self._add_elapsed_time("train")
        self._timed_since = None
        self.progress["epochs"] += 1
        if self.progress["epochs"] != self.trainer.max_epochs:
            with atomic(self.checkpoint, private=True) if self.trainer.is_global_zero else nullcontext() as draft:
                # Every process must call this, though only the first one writes.
                self.trainer.save_checkpoint(draft or self.checkpoint)

    def _add_elapsed_time(self, activity: str) -> None:
        now = perf_counter()
        if self._timed_since is not None:
            self.seconds[activity] += now - self._timed_since
        self._timed_since = now
