"""Sites that fit a line with momentum: small enough to check by hand, and with state of their own to lose."""

import torch
from outside_packages import install_package

from clinlab.core.hashing import derive_seed
from clinlab.federation.hooks import LocalStep
from clinlab.federation.settings import RoundSettings
from clinlab.federation.simulation import simulate
from clinlab.federation.site import LocalUpdate

START = {"w": torch.zeros(4)}


class Killed(BaseException):
    pass


class ToySite:
    def __init__(self, name, goal, size=10, die_in=None):
        self.name, self.goal, self.size, self.die_in = name, goal, size, die_in
        self.velocity = torch.zeros(4)
        self.trained = []

    def train(self, weights, round, hooks):
        noise = torch.randn(4, generator=torch.Generator().manual_seed(derive_seed(self.name, round)))
        self.velocity = 0.5 * self.velocity + self.goal - weights["w"] + 0.01 * noise
        if round == self.die_in:
            raise Killed
        self.trained.append(round)
        return LocalUpdate({"w": weights["w"] + 0.1 * self.velocity}, samples=8)

    def evaluate(self, weights):
        missed = min(1000, int(100 * (weights["w"] - self.goal).abs().mean()))
        return {"strict": {"micro": {"correct": 1000 - missed, "missed": missed}}}

    def conclude(self, model, weights):
        return {"test": self.evaluate(weights)}

    def state(self):
        return {"velocity": self.velocity}

    def restore(self, state):
        self.velocity = state.get("velocity", torch.zeros(4))


def score(counts):
    return counts["strict"]["micro"]["correct"] / 1000


def three_sites():
    return [ToySite("a", 1.0, size=10), ToySite("b", 2.0, size=30), ToySite("c", 4.0, size=20)]


def settings(kind, strategy=(), **keys):
    return RoundSettings(strategy={"kind": kind, **dict(strategy)}, **{"rounds": 6, "evaluate_every": 2, **keys})


def run(chosen, sites=None, **options):
    return simulate(chosen, sites or three_sites(), START, seed=0, score=score, **options)


class QuadraticSite(ToySite):
    """Minimises curvature / 2 * |w - goal|^2 by plain gradient descent, and calls a strategy's hooks."""

    def __init__(self, name, goal, curvature, *, lr=0.1, steps=5, **options):
        super().__init__(name, goal, **options)
        self.curvature, self.lr, self.steps = curvature, lr, steps

    def train(self, weights, round, hooks):
        model = {"w": weights["w"].clone().requires_grad_()}
        for number in range(self.steps):
            loss = self.curvature / 2 * (model["w"] - self.goal).square().sum()
            [gradient] = torch.autograd.grad(loss + sum(each.penalty(model) for each in hooks), model["w"])
            step = LocalStep(number, model, {"w": gradient}, {"w": self.lr})
            with torch.no_grad():
                for each in hooks:
                    each.before_step(step)
                model["w"] -= self.lr * gradient
                for each in hooks:
                    each.after_step(step)
        if round == self.die_in:
            raise Killed
        self.trained.append(round)
        return LocalUpdate(model, samples=8)


def unlike_sites():
    """The sum of their losses is least at w = (1 * 1 + 2 * 2 + 4 * 4) / (1 + 2 + 4) = 3."""
    return [
        QuadraticSite("a", 1.0, 1, size=10),
        QuadraticSite("b", 2.0, 2, size=30),
        QuadraticSite("c", 4.0, 4, size=20),
    ]


def value(weights):
    return weights["w"][0].item()


def install_strategies(folder, monkeypatch, **classes):
    """Make `folder` look like an installed package with these strategies, each given as "module:Class"."""
    install_package(folder, monkeypatch, {"clinlab.strategies": classes})
