"""Settings for adapting the dense encoder."""

from pydantic import Field, PositiveFloat, PositiveInt

from clinlab.store.settings import Settings


class AdaptationSettings(Settings):
    epochs: PositiveInt = 2
    lr: PositiveFloat = 1e-4
    batch_size: int = Field(default=128, ge=2)
    """Pairs of names in a step."""
