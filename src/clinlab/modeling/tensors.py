"""Saving tensors in a safetensors file, together with their checksum."""

from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from clinlab.core.checksums import new_checksum
from clinlab.core.errors import ClinlabError
from clinlab.core.files import atomic


def save_tensors(path: Path, tensors: dict[str, Tensor]) -> None:
    """Write a file that only its owner can read. It appears complete or not at all."""
    on_cpu = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with atomic(path, private=True) as draft:
        save_file(on_cpu, draft, {"checksum": _checksum(on_cpu)})


def load_tensors(path: Path) -> dict[str, Tensor]:
    """Load the tensors onto the CPU and check them, unless the file is so old that it has no checksum."""
    try:
        with safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            expected = (file.metadata() or {}).get("checksum")
        if expected and expected != _checksum(tensors):
            raise ValueError("they are damaged")
    except (OSError, SafetensorError, ValueError) as error:
        raise ClinlabError(
            f"The saved weights {path} cannot be read ({error}). "
            "Restore their folder from a copy, or delete it to start again."
        ) from None
    return tensors


def _checksum(tensors: dict[str, Tensor]) -> str:
    checksum = new_checksum()
    for name in sorted(tensors):
        checksum.update(name.encode())
        checksum.update(tensors[name].reshape(-1).view(torch.uint8).numpy())
    return str(checksum.hexdigest())
