"""Settings of the round loop. They mean the same in a simulation and across real sites."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from clinlab.core.effects import NO_EFFECT, Neutral
from clinlab.core.plugins import ListedRegistry
from clinlab.core.settings import Settings

STRATEGIES = ListedRegistry(
    "clinlab.strategies",
    {
        "stwt": "clinlab.federation.strategies:StochasticTransfer",
        "cwt": "clinlab.federation.strategies:CyclicTransfer",
        "fedavg": "clinlab.federation.strategies:FedAvg",
        "local": "clinlab.federation.strategies:Local",
        "pooled": "clinlab.federation.strategies:Pooled",
    },
)


class StrategySettings(Settings):
    kind: str = "stwt"
    participation: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The share of the sites, drawn anew each round, that trains. At least one does."""
    weight_by_size: bool = False
    """Whether FedAvg weighs each site by its number of training examples."""
    draw: Annotated[Literal["union", "per_site"], Neutral("per_site")] = "union"
    """Whether pooled training draws from all sites' examples as one set, or equally many from each site."""
    server_optimizer: Literal["none", "adam"] = "none"
    """adam is FedAdam: FedAvg's mean change is the gradient of an Adam step."""
    server_lr: PositiveFloat = 4e-4
    average_last: PositiveInt = 1
    """The model that is scored and kept is the mean of this many last rounds. Training goes on from the last."""
    patience: PositiveInt | None = None
    """Stop after this many evaluations in a row without a gain on validation."""
    min_gain: NonNegativeFloat = 0.0
    """A gain no larger than this does not count for `patience`."""
    target: PositiveFloat | None = None
    """Stop once every site's validation score has reached this."""
    options: dict[str, Any] = Field(default_factory=dict)
    """Arguments for a strategy of your own."""

    @property
    def trains(self) -> bool:
        """False for the one kind that has no rounds."""
        return self.kind != "llm"

    @model_validator(mode="after")
    def _kind_exists(self) -> Self:
        if self.trains:
            STRATEGIES.check(self.kind, self.options)
        return self

    def unread(self) -> dict[str, str]:
        averaging = ["weight_by_size", "server_optimizer", "server_lr"]
        keys = {
            "stwt": averaging,
            "cwt": averaging,
            "local": [*averaging, "participation"],
            "pooled": [*averaging, "participation"],
            "llm": [name for name in type(self).model_fields if name != "kind"],
        }.get(self.kind, [])
        unread = {} if self.kind == "pooled" else {"draw": f"strategy={self.kind}"}
        if self.server_optimizer == "none":
            unread["server_lr"] = "strategy.server_optimizer=none"
        if self.patience is None:
            unread["min_gain"] = "strategy.patience=null"
        return unread | dict.fromkeys(keys, f"strategy={self.kind}")


class FederationSettings(Settings):
    precision: Literal["full", "half"] = "full"
    """Of the weights that leave a site. A simulation rounds them in the same way."""
    skip_after: PositiveFloat | None = None
    """Seconds after which a real site that has not answered is skipped for the round. None waits for ever."""
    min_sites: PositiveInt = 1
    """No site is skipped if fewer than this many would be left in the round."""


class RoundSettings(Settings):
    """The keys of a study that runs in rounds."""

    strategy: StrategySettings = StrategySettings()
    federation: FederationSettings = FederationSettings()
    rounds: PositiveInt = 150
    evaluate_every: PositiveInt = 10
    """The last round is always evaluated."""
    select: Literal["global", "per_site"] = "global"
    """One best round for all sites, by the mean validation score of those that train the model, or one for each."""
    checkpoint_every: Annotated[PositiveInt | None, NO_EFFECT] = None
    """Rounds between a simulation's saves; None goes by the time that has passed. It has no effect on the result."""
