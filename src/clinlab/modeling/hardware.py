"""Choosing the device and the precision, and reporting the choice."""

import logging
import os
import shutil
import warnings
from dataclasses import dataclass
from typing import Any, Literal

import torch

from clinlab.core.errors import ClinlabError
from clinlab.modeling.settings import TrainerSettings

log = logging.getLogger(__name__)

Precision = Literal["32-true", "bf16-mixed", "16-mixed"]
_DTYPES = {"32-true": torch.float32, "bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}
_OTHER_BUILD = "install a build of PyTorch that suits it (https://pytorch.org/get-started/locally)"


@dataclass(frozen=True)
class Hardware:
    """The kind of device and the precision that a run uses, with every `auto` resolved."""

    accelerator: str
    precision: Precision
    """It affects results, so it belongs in the key of every stage that runs a model."""

    @property
    def dtype(self) -> torch.dtype:
        return _DTYPES[self.precision]


def choose_hardware(settings: TrainerSettings) -> Hardware:
    """The best hardware on this machine that the settings allow."""
    wanted = {"auto": ["cuda", "mps", "cpu"], "gpu": ["cuda", "mps"]}.get(settings.accelerator, [settings.accelerator])
    accelerator = next(filter(_is_usable, wanted), None)
    if accelerator is None:
        raise ClinlabError(
            f"trainer.accelerator is {settings.accelerator}, but PyTorch finds no such device. "
            f"{unusable_gpu() or 'Set trainer.accelerator=auto.'}"
        )
    match settings.precision:
        case "auto":
            return Hardware(accelerator, _fastest_precision(accelerator))
        case "16-mixed" if accelerator == "cpu":
            return Hardware(accelerator, "bf16-mixed")  # Lightning has no fp16 on a CPU, and would do the same.
        case "bf16-mixed" | "16-mixed" as mixed:
            return Hardware(accelerator, mixed)
    return Hardware(accelerator, "32-true")


def choose_device(settings: TrainerSettings) -> torch.device:
    """The device for work that runs on only one, which is the first of `trainer.devices`."""
    accelerator = choose_hardware(settings).accelerator
    if accelerator == "cpu":
        return torch.device("cpu")
    return torch.device(accelerator, 0 if isinstance(settings.devices, int) else settings.devices[0])


def announce_hardware(settings: TrainerSettings, *, int8_encoder: bool = False) -> dict[str, Any]:
    """Log the device and the precision, warn of a GPU that cannot be used, and return a record for result.json."""
    device, precision = choose_device(settings), choose_hardware(settings).precision
    cpu, threads = torch.cpu.get_capabilities().get("cpu_name") or "CPU", torch.get_num_threads()
    record = {"device": device.type, "precision": precision, "cpu": cpu, "threads": threads}
    if device.type == "cpu":
        name, record["int8_encoder"] = f"{cpu}, threads: {threads}", int8_encoder
        if settings.accelerator == "auto" and (problem := unusable_gpu()):
            log.warning("%s Until then everything runs on the CPU, which is far slower.", problem)
    else:
        name = record["gpu"] = _gpu_name(settings) if device.type == "cuda" else "Apple GPU"
    in_int8 = ", with the encoder in int8" if record.get("int8_encoder") else ""
    log.info("Device: %s (%s). Precision: %s%s.", device.type, name, precision, in_int8)
    return record


def unusable_gpu() -> str | None:
    """A message with the cause and the fix, if this machine has an NVIDIA GPU that PyTorch cannot use."""
    problem = _cuda_problem() if shutil.which("nvidia-smi") or os.path.lexists("/dev/nvidiactl") else None
    return problem and f"This machine has NVIDIA's GPU driver, but no GPU can be used: {problem}."


def avoid_cudnn_attention() -> None:
    """Turn cuDNN's attention off in this process. It makes a new plan for each shape, and ours seldom repeat."""
    torch.backends.cuda.enable_cudnn_sdp(False)


def _gpu_name(settings: TrainerSettings) -> str:
    numbers = range(settings.devices) if isinstance(settings.devices, int) else settings.devices
    if max(numbers) >= (count := torch.cuda.device_count()):
        raise ClinlabError(
            f"trainer.devices is {settings.devices}, but PyTorch finds {count}, numbered from 0. "
            "Set trainer.devices=1 for one GPU."
        )
    return " and ".join(map(torch.cuda.get_device_name, numbers))


def _is_usable(accelerator: str) -> bool:
    if accelerator == "cuda":
        return torch.cuda.is_available() and not _cuda_problem()
    return accelerator == "cpu" or torch.backends.mps.is_available()


def _cuda_problem() -> str | None:
    """Why CUDA cannot be used and how to fix that, or None if it can be used."""
    with warnings.catch_warnings(action="ignore"):
        if torch.cuda.is_available():
            built_for = [int(name[3:].rstrip("af")) for name in torch.cuda.get_arch_list() if name.startswith("sm_")]
            major, minor = torch.cuda.get_device_capability() if built_for else (0, 0)
            too_old = built_for and 10 * major + minor < min(built_for)
            return f"it is older than PyTorch {torch.__version__} supports, so {_OTHER_BUILD}" if too_old else None
        if not torch.backends.cuda.is_built():
            return f"PyTorch {torch.__version__} is built for CPUs alone, so {_OTHER_BUILD}"
        if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
            return "CUDA_VISIBLE_DEVICES hides every GPU, so unset it or ask your scheduler for one"
        try:
            torch.cuda.init()
        except RuntimeError as error:
            cause = str(error).partition(". ")[0].strip()
            return f'CUDA {torch.version.cuda} says "{cause}", so update the driver or {_OTHER_BUILD}'
    return "CUDA finds none, so check nvidia-smi"


def _fastest_precision(accelerator: str) -> Precision:
    if accelerator == "cuda":
        return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    # Without its own instructions, bf16 on a CPU is several times slower than fp32.
    native = accelerator == "cpu" and any(
        torch.cpu.get_capabilities().get(flag) for flag in ("avx512_bf16", "amx_bf16")
    )
    return "bf16-mixed" if native else "32-true"
