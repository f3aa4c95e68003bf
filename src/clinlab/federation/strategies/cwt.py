"""Cyclical weight transfer."""

from clinlab.federation.strategies.base import Strategy


class CyclicTransfer(Strategy):
    """One model visits the sites, in the same order in every round (Chang et al., 2018)."""

    kind = "cwt"
