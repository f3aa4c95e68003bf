"""Choosing the device and the precision."""

from dataclasses import dataclass
from typing import Literal

import torch

from clinlab.modeling.settings import TrainerSettings
from clinlab.store.errors import ClinlabError

Precision = Literal["32-true", "bf16-mixed", "16-mixed"]
_DTYPES = {"32-true": torch.float32, "bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}


@dataclass(frozen=True)
class Hardware:
    accelerator: str
    precision: Precision
    """It shapes results, so it belongs in the key of every stage that runs a model."""

    @property
    def dtype(self) -> torch.dtype:
        return _DTYPES[self.precision]


def choose_hardware(settings: TrainerSettings) -> Hardware:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    wanted = {"auto": list(present), "gpu": ["cuda", "mps"]}.get(settings.accelerator, [settings.accelerator])
    accelerator = next((name for name in wanted if present[name]), None)
    if accelerator is None:
        raise ClinlabError(
            f"trainer.accelerator is {settings.accelerator}, but PyTorch finds no such device. "
            "Set trainer.accelerator=auto, or install a build of PyTorch for your GPU."
        )
    match settings.precision:
        case "auto":
            return Hardware(accelerator, _fastest_precision(accelerator))
        case "bf16-mixed" | "16-mixed" as mixed:
            return Hardware(accelerator, mixed)
    return Hardware(accelerator, "32-true")


def _fastest_precision(accelerator: str) -> Precision:
    if accelerator == "cuda":
        return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    # Without its own instructions, bf16 on a CPU is several times slower than fp32.
    native = accelerator == "cpu" and any(
        torch.cpu.get_capabilities().get(flag) for flag in ("avx512_bf16", "amx_bf16")
    )
    return "bf16-mixed" if native else "32-true"
