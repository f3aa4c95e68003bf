"""Settings of the note simulator."""

from pydantic import Field, NonNegativeInt, PositiveInt

from clinlab.core.settings import Settings


class UsSizes(Settings):
    train: PositiveInt = 8000
    validation: PositiveInt = 200
    test: PositiveInt = 300


class UkSizes(Settings):
    train: PositiveInt = 2000
    validation: PositiveInt = 200
    test: PositiveInt = 300


class SimulatorSettings(Settings):
    seed: NonNegativeInt = 0
    us: UsSizes = UsSizes()
    uk: UkSizes = UkSizes()
    sections: NonNegativeInt = 6
    """The most passages without an acuity (history, pressures, plan) around a note's measurements."""
    prose: float = Field(default=0.08, ge=0, le=1)
    """The share of the US site's notes that also state acuities in a sentence."""
    weak_labels: bool = True
    """Label the US site's train and validation notes as structured fields would: the table alone, with errors."""
    label_noise: float = Field(default=0.05, ge=0, le=1)
    """The share of weak labels that are dropped, cut short or moved."""
