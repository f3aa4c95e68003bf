"""Federated averaging."""

from typing import Annotated, Literal

from pydantic import PositiveFloat

from clinlab.core.effects import ActiveIf
from clinlab.federation.hooks import Weights
from clinlab.federation.strategies.base import Strategy

_WITH_ADAM = ActiveIf(lambda own: own.server_optimizer == "adam", "strategy.server_optimizer=none")


class FedAvg(Strategy):
    """All sites start a round from the same weights, and the round ends in their mean (McMahan et al., 2017).

    With `server_optimizer=adam` it is FedAdam (Reddi et al., 2021), with Adam's bias correction.
    """

    kind = "fedavg"
    parallel = True

    BETAS = (0.9, 0.99)
    EPSILON = 1e-5

    class Settings(Strategy.Settings):
        weight_by_size: bool = False
        """Whether each site counts in proportion to its number of training examples."""
        server_optimizer: Literal["none", "adam"] = "none"
        """adam is FedAdam: the server takes a step of Adam in the direction of the sites' mean change."""
        server_lr: Annotated[PositiveFloat, _WITH_ADAM] = 4e-4
        """The learning rate of the server's optimizer."""

    settings: Settings

    def share(self, size: int) -> float:
        return size if self.settings.weight_by_size else 1

    def merge(self, start: Weights, gathered: Weights, memory: Weights) -> Weights:
        if self.settings.server_optimizer == "none":
            return gathered
        import torch

        beta1, beta2 = self.BETAS
        step = memory.setdefault("step", torch.zeros(())).add_(1).item()
        for name, mean in gathered.items():
            before = start[name].to(mean)
            change = mean - before
            if step == 1:
                memory[f"first.{name}"], memory[f"second.{name}"] = torch.zeros_like(mean), torch.zeros_like(mean)
            first_moment = memory[f"first.{name}"].lerp_(change, 1 - beta1)
            second_moment = memory[f"second.{name}"].lerp_(change.square_(), 1 - beta2)
            scale = (second_moment / (1 - beta2**step)).sqrt_().add_(self.EPSILON)
            torch.addcdiv(before, first_moment, scale, value=self.settings.server_lr / (1 - beta1**step), out=mean)
        return gathered
