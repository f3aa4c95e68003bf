"""The base of every strategy."""

from collections.abc import Sequence
from random import Random
from typing import ClassVar

from clinlab.federation.settings import StrategySettings
from clinlab.federation.site import Weights


class Strategy:
    """Decides which sites train which model in a round, and how their weights become one model.

    By default, one model passes from site to site. A strategy must keep no state on itself, because each site has
    its own instance and a process may be restarted at any time. The round loop saves the state that it hands over.
    """

    kind: ClassVar[str]
    shares_weights: ClassVar[bool] = True
    """Whether training moves weights between sites."""
    parallel: ClassVar[bool] = False
    """Whether all sites start a round from the same weights, and a server combines their results."""
    pooled_site: ClassVar[str | None] = None
    """If training needs all sites' data in one place, the name of that place. Only a simulation can have one."""

    class Settings(StrategySettings):
        """The keys under `strategy`. A strategy adds its own in a subclass."""

    def __init__(self, settings: StrategySettings) -> None:
        self.settings = settings

    @property
    def draws_from_union(self) -> bool:
        """Whether the pooled site draws from all examples as one set. If not, it draws equally many from each site."""
        return True

    def models(self, sites: Sequence[str]) -> dict[str, list[str]]:
        """The name of each model, with the sites that train it."""
        return {self.settings.kind: list(sites)}

    def order(self, sites: Sequence[str], random: Random) -> list[str]:
        """Which of a model's sites train in one round, from first to last."""
        count = max(1, round(len(sites) * self.settings.participation)) if self.shares_weights else len(sites)
        drawn = set(random.sample(sites, count))
        return [site for site in sites if site in drawn]

    def transfers(self, previous: str | None, site: str) -> int:
        """How many times the weights travel when `site` trains them after `previous` did."""
        return 2 if self.parallel else int(previous not in (None, site))

    # The server's methods. They are called only if the strategy is parallel.

    def share(self, size: int) -> float:
        """How much a site with `size` training examples counts."""
        return 1

    def gather(self, gathered: Weights | None, update: Weights, fraction: float) -> Weights:
        """Add one site's weights to those gathered from the sites before it, which may be changed in place.

        `fraction` is the site's share, divided by the sum of the shares so far in this round.
        """
        from clinlab.federation.weights import add_to_mean

        return add_to_mean(gathered, update, fraction)

    def merge(self, start: Weights, gathered: Weights, memory: Weights) -> Weights:
        """The weights that the round ends in. `gathered` may be changed in place.

        `memory` is the server's state. It starts empty, is changed in place, and lasts from round to round.
        """
        return gathered
