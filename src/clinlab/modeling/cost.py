"""What it costs to tag one note at a time."""

from collections.abc import Sequence
from statistics import fmean, stdev

import torch


def summarise_seconds(seconds: Sequence[float]) -> dict[str, float]:
    return {"mean": fmean(seconds), "sd": stdev(seconds) if len(seconds) > 1 else 0.0, "notes": len(seconds)}


def weight_memory(model: torch.nn.Module) -> dict[str, int | str]:
    """The memory that a model's weights take, and where."""
    held = [*model.parameters(), *model.buffers()]
    kind = "RAM" if held[0].device.type == "cpu" else "GPU"
    return {"memory_bytes": sum(tensor.nbytes for tensor in held), "memory_kind": kind}
