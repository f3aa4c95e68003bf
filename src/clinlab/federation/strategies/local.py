"""Local training: the baseline without federation."""

from collections.abc import Sequence

from clinlab.federation.strategies.base import Strategy


class LocalOnly(Strategy):
    """Each site trains a model of its own, and every site scores all of the models."""

    kind = "local"
    shares_weights = False

    def models(self, sites: Sequence[str]) -> dict[str, list[str]]:
        return {site: [site] for site in sites}
