"""SCAFFOLD: stochastic controlled averaging."""

from typing import Annotated

from pydantic import PositiveFloat

from clinlab.core.effects import ActiveIf
from clinlab.federation.hooks import LocalHooks, LocalRound, LocalStep, Weights
from clinlab.federation.strategies.base import ExtraShapes, ReceivedUpdate, Shapes
from clinlab.federation.strategies.fedavg import FedAvg

_WITHOUT_ADAM = ActiveIf(lambda own: own.server_optimizer == "none", "strategy.server_optimizer={server_optimizer}")


class Scaffold(FedAvg):
    """FedAvg with control variates, which stop each site from drifting to its own optimum (Karimireddy et al., 2020).

    Site i keeps c_i, an estimate of the gradient on its data. The server keeps c, the mean of all c_i. In each local
    step, the site replaces its gradient g by g - c_i + c. It then sends the change of c_i along with its weights.

    The new c_i is the mean of the round's uncorrected, unclipped gradients. With plain SGD, that equals the paper's
    option II, c_i - c + (x - y) / (K * lr). That formula itself does not suit AdamW, clipping or a schedule, since
    the weights then do not move by the learning rate times the gradient.
    """

    kind = "scaffold"

    class Settings(FedAvg.Settings):
        global_lr: Annotated[PositiveFloat, _WITHOUT_ADAM] = 1.0
        """The server moves the weights by this multiple of the sites' mean change."""

    settings: Settings

    def extra_shapes(self, model: Shapes) -> ExtraShapes:
        return ExtraShapes(to_site=model, to_server=model)

    def broadcast(self, weights: Weights, memory: Weights) -> Weights:
        """Send c, which starts at zero."""
        for name, weight in weights.items():
            if _control(name) not in memory:
                memory[_control(name)] = weight.new_zeros(weight.shape)
        return {name: memory[_control(name)] for name in weights}

    def local_hooks(self, local: LocalRound) -> LocalHooks:
        return DriftCorrection(local)

    def collect(self, update: ReceivedUpdate, memory: Weights) -> None:
        """Keep c equal to the mean of the c_i of all sites, including those that do not train in this round."""
        for name, change in update.extras.items():
            memory[_control(name)].add_(change, alpha=update.share_of_all)

    def merge(self, start: Weights, gathered: Weights, memory: Weights) -> Weights:
        if self.settings.server_optimizer == "none":
            for name, mean in gathered.items():
                mean.add_(mean - start[name], alpha=self.settings.global_lr - 1)
        return super().merge(start, gathered, memory)


def _control(name: str) -> str:
    """The name of a weight's c in the server's memory, which may also hold Adam's moments."""
    return f"control.{name}"


class DriftCorrection(LocalHooks):
    """SCAFFOLD at one site in one round: it corrects each gradient by c - c_i, and estimates the next c_i."""

    def __init__(self, local: LocalRound) -> None:
        self.site_control = local.state or _zeros_like(local.start)
        self.correction = {name: control - self.site_control[name] for name, control in local.received.items()}
        self.gradient_sum = _zeros_like(local.start)
        self.steps = 0

    def before_step(self, step: LocalStep) -> None:
        self.steps += 1
        for name, gradient in step.gradients.items():
            self.gradient_sum[name].add_(gradient)
            gradient.add_(self.correction[name])

    def extras(self, weights: Weights) -> Weights:
        """The change of c_i. There is none if every step was left out, as fp16 does when gradients overflow."""
        if not self.steps:
            return _zeros_like(self.site_control)
        return {name: total / self.steps - self.site_control[name] for name, total in self.gradient_sum.items()}

    def next_state(self, weights: Weights, extras: Weights) -> Weights:
        # Adding the change as the server received it keeps c the mean of the c_i, even in half precision.
        return {name: control + extras[name] for name, control in self.site_control.items()}


def _zeros_like(weights: Weights) -> Weights:
    return {name: weight.new_zeros(weight.shape) for name, weight in weights.items()}
