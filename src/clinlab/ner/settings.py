"""Settings of the tagger."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, FiniteFloat, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from clinlab.core.effects import ActiveIf, Neutral
from clinlab.core.settings import Settings

SPECIAL_TOKENS = 2
"""The most that an encoder puts around one sequence."""

_WITH_SCHEDULE = ActiveIf(lambda own: own.schedule != "constant", "tagger.schedule=constant")


class Rates(NamedTuple):
    """AdamW's settings, with every auto resolved."""

    lr: float
    head_lr: float
    weight_decay: float


class TaggingSettings(Settings):
    """How text becomes spans. A model folder keeps these."""

    window: Annotated[int, Field(ge=8)] = 256
    """The most tokens that the model reads at once, special tokens included. The backbone's own limit caps it."""
    overlap: NonNegativeInt = 64
    """The tokens that two neighbouring windows share. Each tags its own half of them."""
    decoding: Literal["constrained", "greedy"] = "constrained"
    """constrained takes the likeliest valid tag sequence; greedy, the likeliest tag of each word's first token."""
    margin: FiniteFloat = 0.0
    """Added to the log odds of O at each token. Above 0, doubtful spans and their doubtful edges are left out."""

    @model_validator(mode="after")
    def _windows_advance(self) -> Self:
        if self.overlap >= self.window - SPECIAL_TOKENS:
            raise ValueError(
                f"tagger.overlap is {self.overlap}, which leaves no room in tagger.window={self.window}. "
                f"Set tagger.overlap={self.window // 4}, or widen the window."
            )
        return self


class TaggerSettings(TaggingSettings):
    """How the tagger is trained, too."""

    margin: Annotated[FiniteFloat, Neutral(0.0)] = 0.5
    schedule: Literal["linear", "constant"] = "linear"
    """linear warms the learning rate up over the first `warmup` of the rounds, then lowers it to 0 at the last."""
    warmup: Annotated[float, Field(ge=0, lt=1), _WITH_SCHEDULE] = 0.1
    """The fraction of the rounds over which the learning rate rises."""
    empty_share: Annotated[float, Field(ge=0, le=1)] = 0.3
    """The share of the windows without an entity that each pass over a site's data takes. 1 favours none."""
    dropout: Annotated[float, Field(ge=0, lt=1)] | None = None
    """In place of every dropout rate of the backbone."""
    adversarial: NonNegativeFloat = 0.0
    """Train on word embeddings that are pushed, by this share of their size, the way that raises the loss most."""
    train_embeddings: bool = False
    """Whether the table of word embeddings is trained, and so sent between sites."""
    keep_optimizer: bool = True
    """Whether a site keeps Adam's moments from one round to the next."""
    proximal: NonNegativeFloat = 0.0
    """FedProx's mu: how hard a site's weights are pulled towards those that it was sent."""
    finetune_rounds: NonNegativeInt = 0
    """Rounds that each site trains alone after a federation, for a model of its own."""
    validation_sample: PositiveInt | None = 400
    """Between rounds, a site scores as many of its notes as make up this many windows. None is all of them."""


class LoraSettings(Settings):
    rank: NonNegativeInt = 0
    """Above 0, only adapters of this rank and the head are trained and sent between sites."""
    scale: Annotated[PositiveFloat, ActiveIf(lambda own: own.rank, "lora.rank=0")] = 2.0
    """LoRA's alpha, as a multiple of the rank."""
