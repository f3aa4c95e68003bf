"""Stochastic weight transfer."""

from collections.abc import Sequence
from random import Random

from clinlab.federation.strategies.base import Strategy


class StochasticTransfer(Strategy):
    """One model visits the sites, in a new random order in every round."""

    kind = "stwt"

    def order(self, sites: Sequence[str], random: Random) -> list[str]:
        drawn = super().order(sites, random)
        random.shuffle(drawn)
        return drawn
