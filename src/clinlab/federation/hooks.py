"""How a strategy takes part in a site's local training. Importing this module does not import torch."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

Weights = dict[str, "Tensor"]
"""Tensors by name: a model's trainable weights, or a strategy's extras or state."""


@dataclass(frozen=True)
class LocalRound:
    """What a strategy has at one site when that site starts a round. The tensors are float32, on the site's device."""

    site: str
    round: int
    """The round's number, counted from 1."""
    start: Weights
    """The weights that the site was sent. They must not be changed."""
    received: Weights
    """The extras from the server's `broadcast`. They must not be changed."""
    state: Weights
    """A copy of what `next_state` gave in the site's last accepted round. It is empty before the first."""


@dataclass(frozen=True)
class LocalStep:
    """One step of a site's optimizer."""

    number: int
    """The step's number in this round, counted from 0."""
    weights: Weights
    """The model's own trainable weights. Changing one in place changes the model."""
    gradients: Weights
    """The model's own gradients. A weight that the loss does not depend on has none."""
    learning_rates: dict[str, float]
    """The learning rate of each weight in this step, with the schedule applied."""


class LocalHooks:
    """Changes the local training of one site for one round. By default, each method does nothing."""

    def penalty(self, weights: Weights) -> "Tensor | float":
        """A term that is added to the loss in each step. Gradients flow through it to `weights`."""
        return 0.0

    def before_step(self, step: LocalStep) -> None:
        """Read or correct the gradients, in place. They are clipped afterwards, and then the optimizer steps."""

    def after_step(self, step: LocalStep) -> None:
        """Read or correct the weights, in place, after the optimizer has stepped."""

    def extras(self, weights: Weights) -> Weights:
        """The tensors to send to the server together with the trained `weights`."""
        return {}

    def next_state(self, weights: Weights, extras: Weights) -> Weights:
        """The state that the site has from now on, provided that its answer is accepted. It never leaves the site.

        The arguments are rounded as the server receives them, so that both sides can compute the same sums.
        """
        return {}
