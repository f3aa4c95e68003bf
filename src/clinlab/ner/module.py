"""The one LightningModule of local, pooled and federated training, and of prediction."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.optim import Optimizer
from transformers import PreTrainedModel

from clinlab.modeling.packing import hidden_states
from clinlab.ner.windows import WindowBatch

_LOSS_SCALE = 256
"""Keeps the slopes of a mean over many tokens from underflowing in fp16."""


@dataclass
class Turn:
    """What one fit needs besides its batches, and what it leaves."""

    optimizer: Optimizer
    rates: Sequence[float]
    """For each step, the share of each parameter group's `initial_lr`."""
    seed: int
    proximal: float = 0.0
    adversarial: float = 0.0
    losses: list[Tensor] = field(default_factory=list)
    samples: int = 0


class TaggerModule(LightningModule):
    """BIO token classification with a Hugging Face model, on sequences without padding."""

    turn: Turn

    def __init__(self, network: PreTrainedModel) -> None:
        super().__init__()
        self.network = network
        self.trainable = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        self._anchor: list[Tensor] = []

    def forward(self, batch: WindowBatch) -> Tensor:
        states = hidden_states(self.network.base_model, batch.sequences)[batch.tagged]
        # ModernBERT has a layer of its own before the classifier.
        for name in ("head", "drop", "dropout"):
            if hasattr(self.network, name):
                states = getattr(self.network, name)(states)
        # In half precision, two tags would often tie.
        with torch.autocast(self.device.type, enabled=False):
            logits: Tensor = self.network.classifier(states.float())
        return logits

    def predict_step(self, batch: WindowBatch) -> Tensor:
        logits: Tensor = self(batch)
        return logits.cpu()

    def configure_optimizers(self) -> Optimizer:
        return self.turn.optimizer

    def on_fit_start(self) -> None:
        self.train()

    def on_train_start(self) -> None:
        torch.manual_seed(self.turn.seed)
        self._anchor = [weight.detach().clone() for weight in self.trainable.values()] if self.turn.proximal else []

    def training_step(self, batch: WindowBatch, step: int) -> Tensor:
        for group in self.turn.optimizer.param_groups:
            group["lr"] = group["initial_lr"] * self.turn.rates[step]
        loss, objective = self._with_adversary(batch) if self.turn.adversarial else [self._loss(batch)] * 2
        self.turn.losses.append(loss.detach())
        self.turn.samples += len(batch.sequences.lengths)
        return objective

    @torch.no_grad()
    def on_before_optimizer_step(self, optimizer: Optimizer) -> None:
        # The gradient of FedProx's mu / 2 * |w - w0|^2 (Li et al., 2020), without a graph over every weight.
        for weight, anchor in zip(self.trainable.values(), self._anchor, strict=False):
            if weight.grad is not None:
                weight.grad.add_(weight - anchor, alpha=self.turn.proximal)

    def configure_gradient_clipping(
        self, optimizer: Optimizer, gradient_clip_val: float | None = None, gradient_clip_algorithm: Any = None
    ) -> None:
        # Lightning refuses to clip for a fused optimizer under mixed precision, even where no loss is scaled.
        if gradient_clip_val:
            by_value = gradient_clip_algorithm == "value"
            clip: Any = torch.nn.utils.clip_grad_value_ if by_value else torch.nn.utils.clip_grad_norm_
            clip(self.trainable.values(), gradient_clip_val)

    def on_train_end(self) -> None:
        self.zero_grad()
        self._anchor = []

    def _loss(self, batch: WindowBatch) -> Tensor:
        assert batch.tags is not None
        return cross_entropy(self(batch), batch.tags)

    def _with_adversary(self, batch: WindowBatch) -> tuple[Tensor, Tensor]:
        """The loss, and an objective that adds the loss under the worst small push to the word embeddings.

        After Miyato, Dai and Goodfellow (2017).
        """
        embedding, weights, seen = self.network.get_input_embeddings(), list(self.trainable.values()), []
        with embedding.register_forward_hook(lambda _, __, words: seen.append(words.requires_grad_())):
            loss = self._loss(batch)
        with torch.autocast(self.device.type, enabled=False):
            slope, *slopes = torch.autograd.grad(loss * _LOSS_SCALE, [*seen, *weights], materialize_grads=True)
            # This has the loss's gradient, and spares going back through the network for it again.
            plain = sum(weight.flatten() @ each.flatten() for weight, each in zip(weights, slopes, strict=True))
        # Padding has no slope, and must not count towards the size either.
        size = self.turn.adversarial * seen[0].detach()[slope.any(dim=-1)].norm()
        push = slope * (size / slope.norm().clamp(min=1e-12))
        with embedding.register_forward_hook(lambda _, __, words: words + push):
            pushed = self._loss(batch)
        return loss, (pushed + plain / _LOSS_SCALE) / 2
