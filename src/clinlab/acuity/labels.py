"""The eight entity types: a distance acuity for each of two eyes under each of four conditions."""

import re
from typing import Literal

Eye = Literal["OD", "OS"]
"""OD is the right eye, and OS the left."""
Condition = Literal["SC", "CC", "SCPH", "CCPH"]
"""SC is without correction, and CC is with it. PH means through a pinhole."""

EYES: tuple[Eye, Eye] = ("OD", "OS")
CONDITIONS: tuple[Condition, ...] = ("SC", "CC", "SCPH", "CCPH")
PINHOLE: dict[Condition, Condition] = {"SC": "SCPH", "CC": "CCPH"}
ACUITY_LABEL = re.compile(r"VA(?P<eye>O[DSU])(?P<distance>DIST|NEAR)(?P<condition>[SC]C(?:PH)?)")
"""A corpus may also have labels for both eyes together, and for near vision."""


def label(eye: Eye, condition: Condition) -> str:
    """The name of an entity type, such as VAODDISTSC."""
    return f"VA{eye}DIST{condition}"


LABELS = tuple(label(eye, condition) for eye in EYES for condition in CONDITIONS)
