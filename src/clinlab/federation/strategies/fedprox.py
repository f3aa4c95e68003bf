"""FedProx."""

from dataclasses import dataclass

from pydantic import NonNegativeFloat

from clinlab.federation.hooks import LocalHooks, LocalRound, LocalStep, Weights
from clinlab.federation.strategies.fedavg import FedAvg


@dataclass
class ProximalTerm(LocalHooks):
    """Adds mu / 2 * |weights - start|^2 to a site's loss."""

    start: Weights
    mu: float

    def before_step(self, step: LocalStep) -> None:
        # Adding the term's gradient directly is cheaper than a `penalty`, which builds a graph over every weight.
        for name, gradient in step.gradients.items():
            gradient.add_(step.weights[name] - self.start[name], alpha=self.mu)


class FedProx(FedAvg):
    """FedAvg in which each site's weights are pulled towards those that it was sent (Li et al., 2020)."""

    kind = "fedprox"

    class Settings(FedAvg.Settings):
        mu: NonNegativeFloat = 0.01
        """The weight of the proximal term. With 0, FedProx is FedAvg."""

    settings: Settings

    def local_hooks(self, local: LocalRound) -> LocalHooks:
        return ProximalTerm(local.start, self.settings.mu)
