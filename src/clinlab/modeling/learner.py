"""The base of the LightningModules that train for whole epochs."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from time import perf_counter
from typing import Any, cast

import numpy as np
import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from numpy.typing import NDArray
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR
from torch.utils.data import DataLoader

from clinlab.core.errors import ClinlabError
from clinlab.core.files import atomic
from clinlab.core.hashing import derive_seed
from clinlab.modeling.hardware import avoid_cudnn_attention
from clinlab.modeling.settings import OptimizerSettings

Rows = NDArray[np.intp]


def without_dropout(model: Any) -> Any:
    """On a CPU, drawing dropout's masks takes a large part of a step, and a short run gains little from them."""
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    return model


def make_adamw(groups: list[dict[str, Any]], precision: str) -> torch.optim.AdamW:
    # A fused optimizer would get its fp16 gradients still scaled, and they could not be clipped. None leaves PyTorch
    # its next fastest way, which False would turn off too.
    return torch.optim.AdamW(groups, fused=None if precision == "16-mixed" else True)


class TrainingModule(LightningModule):
    """AdamW with a linear schedule, randomness drawn afresh for each epoch, and a checkpoint after each."""

    checkpoint: Path
    lr_key = "optimizer.lr"

    def __init__(self, optimizer: OptimizerSettings, warmup_steps: int, seed: int) -> None:
        super().__init__()
        self.optimizer, self.warmup_steps, self.seed = optimizer, warmup_steps, seed
        self.progress: dict[str, Any] = {"epochs": 0}
        """Part of the state dict, so that it is checkpointed and comes back from DDP's processes."""
        self.seconds = {"train": 0.0, "validate": 0.0}
        self._since = 0.0

    def get_extra_state(self) -> dict[str, Any]:
        return {"progress": self.progress, "seconds": self.seconds}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.progress, self.seconds = state["progress"], state["seconds"]

    def setup(self, stage: str) -> None:
        # This runs in each of DDP's processes, which inherit nothing that their parent has set.
        avoid_cudnn_attention()

    def speed(self, name: str) -> float:
        """How many times the learning rate a parameter gets."""
        return 1.0

    def configure_optimizers(self) -> OptimizerLRScheduler:
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for name, parameter in self.named_parameters():
            if parameter.requires_grad:
                decay = self.optimizer.weight_decay if parameter.ndim > 1 else 0.0
                groups.setdefault((self.optimizer.lr * self.speed(name), decay), []).append(parameter)
        optimizer = make_adamw(
            [{"params": params, "lr": lr, "weight_decay": decay} for (lr, decay), params in groups.items()],
            self.trainer.precision,
        )
        total, warmup = max(1, self.trainer.estimated_stepping_batches), self.warmup_steps

        def share(step: int) -> float:
            return (step + 1) / warmup if step < warmup else max(0, total - step) / max(1, total - warmup)

        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": LambdaLR(optimizer, share), "interval": "step"}}

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        # Lightning's own refuses every fused optimizer under mixed precision.
        clip = torch.nn.utils.clip_grad_value_ if gradient_clip_algorithm == "value" else torch.nn.utils.clip_grad_norm_
        if gradient_clip_val:
            clip(self.parameters(), gradient_clip_val)

    def epoch_random(self) -> np.random.Generator:
        """The same in every process, and after resuming."""
        return np.random.default_rng(derive_seed(self.seed, "data", self.progress["epochs"]))

    def deal(self, rows: Rows, batch_size: int, collate: Callable[[Rows], Any]) -> DataLoader[Any]:
        """This process's share of `rows`, as batches of (what `collate` makes, whether it counts).

        Each row counts once. Since processes must take equally many steps, a short share ends in a filler.
        """
        processes = self.trainer.world_size
        steps = math.ceil(len(rows) / (batch_size * processes))
        mine: Any = np.array_split(rows, steps * processes)[self.global_rank :: processes]

        def load(batch: Rows) -> tuple[Any, bool]:
            return collate(batch if len(batch) else rows[:1]), len(batch) > 0

        # Without a generator of its own, a loader draws on dropout's, and at another moment when a fit resumes.
        return DataLoader(mine, batch_size=None, collate_fn=cast(Any, load), generator=torch.Generator())

    def on_train_epoch_start(self) -> None:
        torch.manual_seed(derive_seed(self.seed, "dropout", self.progress["epochs"], self.global_rank))

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        self._since = self._since or perf_counter()

    def on_before_backward(self, loss: Tensor) -> None:
        if self.trainer.precision != "16-mixed" and not loss.isfinite():
            raise ClinlabError(f"Training diverged at step {self.global_step}. Set a lower {self.lr_key}.")

    def on_validation_start(self) -> None:
        self._clock("train")

    def on_validation_end(self) -> None:
        self._clock("validate")

    def on_train_epoch_end(self) -> None:
        self._clock("train")
        self._since = 0.0
        self.progress["epochs"] += 1
        if self.progress["epochs"] != self.trainer.max_epochs:
            with atomic(self.checkpoint, private=True) if self.trainer.is_global_zero else nullcontext() as draft:
                # Every process must take part, though only the first writes.
                self.trainer.save_checkpoint(draft or self.checkpoint)

    def _clock(self, name: str) -> None:
        now = perf_counter()
        self.seconds[name] += now - (self._since or now)
        self._since = now
