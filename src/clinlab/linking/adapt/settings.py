"""Settings for adapting the dense encoder."""

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from clinlab.store.settings import Settings


class AdaptationSettings(Settings):
    epochs: PositiveInt = 2
    lr: PositiveFloat = 1e-4
    batch_size: int = Field(default=64, ge=2)
    """Anchors in a step, on each device. Each brings a synonym and its hard negatives."""
    synonyms: NonNegativeInt = 5000
    """How many of the terminology's aliases are drawn as anchors in each epoch, beside all training mentions."""
    negatives: NonNegativeInt = 2
    """Hard negatives for each anchor: near strings that name another concept."""
    temperature: PositiveFloat = 0.05
