"""Arithmetic on weights, and the store that holds them by name."""

from collections.abc import Collection, Iterable
from pathlib import Path

import torch

from clinlab.federation.strategies import Shapes, Weights
from clinlab.modeling.tensors import load_tensors, save_tensors

SUFFIX = ".safetensors"


def cast(weights: Weights, dtype: torch.dtype, device: torch.device | None = None, *, copy: bool = False) -> Weights:
    return {name: tensor.detach().to(device, dtype, copy=copy) for name, tensor in weights.items()}


def device_of(weights: Weights) -> torch.device:
    return next(iter(weights.values())).device


def shapes_of(weights: Weights) -> Shapes:
    return {name: tuple(tensor.shape) for name, tensor in weights.items()}


def size_in_bytes(weights: Weights) -> int:
    return sum(tensor.nbytes for tensor in weights.values())


def is_finite(weights: Weights) -> bool:
    # Any NaN or infinity shows in a sum, and a sum needs no mask as large as the model.
    sums = [tensor.sum(dtype=torch.float32) for tensor in weights.values()]
    return not sums or bool(torch.stack(sums).isfinite().all())


def add_to_mean(mean: Weights | None, weights: Weights, fraction: float) -> Weights:
    """Update a running mean in place. `fraction` is the new weights' part of the mean. A mean of one is exact."""
    if mean is None:
        return cast(weights, torch.float32, copy=True)
    for name, tensor in mean.items():
        tensor.lerp_(weights[name].to(tensor), fraction)
    return mean


def mean_of(models: Iterable[Weights]) -> Weights:
    mean = None
    for count, weights in enumerate(models, 1):
        mean = add_to_mean(mean, weights, 1 / count)
    assert mean is not None
    return mean


class WeightStore:
    """Holds sets of tensors in memory and, once they are saved, in a folder. A name always means the same tensors."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self.device = torch.device("cpu")
        """Where tensors go when they are loaded from the folder."""
        self._memory: dict[str, Weights] = {}

    def path(self, name: str) -> Path:
        assert self.folder is not None
        return self.folder / f"{name}{SUFFIX}"

    def __contains__(self, name: str) -> bool:
        return name in self._memory or (self.folder is not None and self.path(name).exists())

    def __setitem__(self, name: str, weights: Weights) -> None:
        self._memory[name] = weights

    def __getitem__(self, name: str) -> Weights:
        if name not in self._memory:
            self._memory[name] = self.read(name, self.device)
        return self._memory[name]

    def read(self, name: str, device: torch.device | str = "cpu") -> Weights:
        """Read the saved copy, without keeping it in memory."""
        return {key: tensor.to(device) for key, tensor in load_tensors(self.path(name)).items()}

    def save(self, names: Iterable[str]) -> None:
        """Write those of the names that are in memory and not yet in the folder."""
        for name in names:
            if name in self._memory and not self.path(name).exists():
                save_tensors(self.path(name), self._memory[name])

    def keep_in_memory(self, names: Collection[str]) -> None:
        self._memory = {name: weights for name, weights in self._memory.items() if name in names}

    def keep_on_disk(self, names: Collection[str]) -> None:
        assert self.folder is not None
        for file in self.folder.glob(f"*{SUFFIX}"):
            if file.stem not in names:
                file.unlink()
