"""The eight entity types."""

from typing import Literal

Eye = Literal["OD", "OS"]
Condition = Literal["SC", "CC", "SCPH", "CCPH"]

EYES: tuple[Eye, Eye] = ("OD", "OS")
CONDITIONS: tuple[Condition, ...] = ("SC", "CC", "SCPH", "CCPH")
PINHOLE: dict[Condition, Condition] = {"SC": "SCPH", "CC": "CCPH"}


def label(eye: Eye, condition: Condition) -> str:
    return f"VA{eye}DIST{condition}"


LABELS = tuple(label(eye, condition) for eye in EYES for condition in CONDITIONS)
