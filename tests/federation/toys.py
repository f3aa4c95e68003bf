"""Sites that fit a line with momentum: small enough to check by hand, and with state of their own to lose."""

import torch

from clinlab.core.hashing import derive_seed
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
