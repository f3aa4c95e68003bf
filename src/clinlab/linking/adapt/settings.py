"""Settings for adapting the dense encoder."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from clinlab.core.settings import Settings

_LEAST_ANCHORS = 4000


class AdaptationSettings(Settings):
    epochs: PositiveInt = 3
    lr: PositiveFloat = 1e-4
    batch_size: int = Field(default=64, ge=2)
    """Anchors in a step, on each device. Each brings a synonym and its hard negatives."""
    synonyms: NonNegativeInt | Literal["auto"] = "auto"
    """The terminology's aliases drawn as anchors in each epoch; auto makes the training mentions up to 4,000."""
    negatives: NonNegativeInt = 2
    """Hard negatives for each anchor: near strings that name another concept."""
    temperature: PositiveFloat = 0.05

    def aliases_drawn(self, mentions: int) -> int:
        return max(0, _LEAST_ANCHORS - mentions) if self.synonyms == "auto" else self.synonyms
