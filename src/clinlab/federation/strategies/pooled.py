"""Central training: the baseline in which sites share their data."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

from clinlab.core.effects import Neutral
from clinlab.federation.strategies.base import Strategy


class Pooled(Strategy):
    """One model is trained on all sites' data in one place."""

    kind = "pooled"
    shares_weights = False
    pooled_site: ClassVar[str] = "pooled"

    class Settings(Strategy.Settings):
        draw: Annotated[Literal["union", "per_site"], Neutral("per_site")] = "union"
        """union draws from all sites' examples as one set. per_site draws equally many from each site."""

    settings: Settings

    @property
    def draws_from_union(self) -> bool:
        return self.settings.draw == "union"

    def models(self, sites: Sequence[str]) -> dict[str, list[str]]:
        return {self.pooled_site: [self.pooled_site]}
