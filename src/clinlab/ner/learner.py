"""Training for one round. What a round draws depends on (seed, site, round) alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import isfinite
from typing import Any

import torch
from torch.optim import AdamW, Optimizer

from clinlab.core.errors import ClinlabError
from clinlab.core.hashing import derive_seed
from clinlab.federation.site import Update, Weights
from clinlab.modeling.learner import make_adamw
from clinlab.ner.examples import TrainingWindow, TrainingWindows, draw_from
from clinlab.ner.module import Turn
from clinlab.ner.runtime import TaggerRuntime
from clinlab.ner.settings import Rates, TaggerSettings


@dataclass(frozen=True)
class TrainingPlan:
    """A course of training."""

    seed: int
    rounds: int
    steps_per_round: int
    batch_size: int
    optimizer: Rates
    tagger: TaggerSettings
    from_union: bool = True
    """Whether the examples of several sites are drawn as one set, and not equally many from each."""

    def rate(self, progress: float) -> float:
        """The share of the full learning rates when this share of the training is done."""
        if self.tagger.schedule == "constant":
            return 1.0
        warmup = self.tagger.warmup
        return progress / warmup if progress < warmup else (1 - progress) / (1 - warmup)


class SiteTrainer:
    """Trains on one site's examples or, pooled, on those of several for as many steps as they take together."""

    def __init__(self, runtime: TaggerRuntime, sources: Sequence[TrainingWindows], plan: TrainingPlan) -> None:
        self._runtime, self._sources, self._plan = runtime, sources, plan
        self._optimizer: Optimizer | None = None
        self.loss: float | None = None
        """The mean over the latest round."""

    def train(self, weights: Weights, round: int) -> Update:
        """The weights that come back are the engine's own, and hold until it is next used."""
        plan, tagger = self._plan, self._plan.tagger
        mixed = self._draw(round)
        batches = [mixed[start : start + plan.batch_size] for start in range(0, len(mixed), plan.batch_size)]
        rates = [plan.rate((round - 1 + (step + 0.5) / len(batches)) / plan.rounds) for step in range(len(batches))]
        seed = derive_seed(plan.seed, *(source.site for source in self._sources), round)
        turn = Turn(self._optimizer or self._new_optimizer(), rates, seed, tagger.proximal, tagger.adversarial)

        self._runtime.load(weights)
        self._runtime.fit(batches, turn)
        self._optimizer = turn.optimizer if tagger.keep_optimizer else None
        self.loss = torch.stack(turn.losses).mean().item()
        if not isfinite(self.loss):
            raise ClinlabError(
                f"Training diverged in round {round}: the loss is {self.loss}. "
                f"Lower optimizer.lr (now {plan.optimizer.lr:g}) and optimizer.head_lr ({plan.optimizer.head_lr:g}), "
                "or set trainer.precision=32-true."
            )
        return Update({name: weight.detach() for name, weight in self._runtime.module.trainable.items()}, turn.samples)

    def state(self) -> Weights:
        moments = self._optimizer.state_dict()["state"] if self._optimizer else {}
        return {f"{number}.{name}": value for number, held in moments.items() for name, value in held.items()}

    def restore(self, state: Weights) -> None:
        self._optimizer = self._new_optimizer() if state else None
        if self._optimizer:
            saved = self._optimizer.state_dict()
            for key, value in state.items():
                number, name = key.split(".")
                saved["state"].setdefault(int(number), {})[name] = value.clone()
            self._optimizer.load_state_dict(saved)

    def _draw(self, round: int) -> list[TrainingWindow]:
        plan, share = self._plan, self._plan.tagger.empty_share
        count = plan.steps_per_round * plan.batch_size
        if plan.from_union:
            count *= len(self._sources)
            return draw_from(self._sources, plan.seed, (round - 1) * count, count, share)
        drawn = [source.draw(plan.seed, (round - 1) * count, count, share) for source in self._sources]
        return [example for together in zip(*drawn, strict=True) for example in together]

    def _new_optimizer(self) -> AdamW:
        module, rates = self._runtime.module, self._plan.optimizer
        head = set(module.network.classifier.parameters())
        # Biases and the gains of layer norms are not decayed, as in BERT's own training.
        groups: list[dict[str, Any]] = [
            {
                "params": [w for w in module.trainable.values() if (w.ndim > 1, w in head) == (matrix, in_head)],
                "weight_decay": rates.weight_decay if matrix else 0.0,
                "initial_lr": rates.head_lr if in_head else rates.lr,
            }
            for matrix, in_head in product((True, False), (False, True))
        ]
        return make_adamw(groups, self._runtime.hardware.precision)
