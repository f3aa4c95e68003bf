"""The time and the memory that a model needs to tag one note at a time."""

from collections.abc import Sequence
from statistics import fmean, stdev

import torch


def summarise_seconds(seconds: Sequence[float]) -> dict[str, float]:
    """The mean and the standard deviation of the seconds that each note took."""
    return {"mean": fmean(seconds), "sd": stdev(seconds) if len(seconds) > 1 else 0.0, "notes": len(seconds)}


def weight_memory(model: torch.nn.Module) -> dict[str, int | str]:
    """The memory that a model's weights take, and whether it is RAM or a GPU's."""
    tensors = [*model.parameters(), *model.buffers()]
    kind = "RAM" if tensors[0].device.type == "cpu" else "GPU"
    return {"memory_bytes": sum(tensor.nbytes for tensor in tensors), "memory_kind": kind}
