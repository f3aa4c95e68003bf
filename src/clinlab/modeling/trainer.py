"""Making a Lightning Trainer."""

import logging
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import TQDMProgressBar
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import SingleDeviceStrategy
from lightning.pytorch.utilities.warnings import PossibleUserWarning

from clinlab.core.errors import ClinlabError
from clinlab.modeling.hardware import choose_device, choose_hardware
from clinlab.modeling.settings import TrainerSettings

# A run makes many Trainers, and each would print the same advice.
for _name in ("lightning.pytorch", "lightning.fabric"):
    logging.getLogger(_name).setLevel(logging.WARNING)
warnings.filterwarnings("ignore", category=PossibleUserWarning)
warnings.filterwarnings("ignore", category=FutureWarning, module=r"lightning\.")


class KeepOnDevice(SingleDeviceStrategy):
    """Leaves the weights and the optimizer on the device. Lightning would move them to the CPU after every call."""

    def teardown(self) -> None:
        self.precision_plugin.teardown()


class _KeepInterrupt(Callback):
    """Lets Ctrl-C through. Lightning would exit with status 1 and no message, and ignore Ctrl-C from then on."""

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        if isinstance(exception, KeyboardInterrupt):
            signal.signal(signal.SIGINT, signal.default_int_handler)
            raise exception


def make_trainer(
    settings: TrainerSettings, *, logger: Logger | None = None, callbacks: Sequence[Callback] = (), **fixed: Any
) -> Trainer:
    """A Trainer with the user's settings, except for the `fixed` arguments that the calling stage depends on."""
    hardware = choose_hardware(settings)
    arguments = {
        "enable_model_summary": False,
        "enable_checkpointing": False,
        "num_sanity_val_steps": 0,
        # Lightning must not detect SLURM: each job has its own devices, and Hydra's launcher requeues it.
        "plugins": [LightningEnvironment()],
        **settings.model_dump(),
        "accelerator": hardware.accelerator,
        "precision": hardware.precision,
        **fixed,
    }
    arguments["enable_progress_bar"] &= sys.stdout.isatty()
    bars = [TQDMProgressBar()] if arguments["enable_progress_bar"] else []
    try:
        return Trainer(logger=logger or False, callbacks=[*callbacks, *bars, _KeepInterrupt()], **arguments)
    except Exception as error:  # Lightning reports bad arguments under several unrelated classes.
        raise ClinlabError(f"Lightning refused the trainer.* settings: {error}") from error


def make_predictor(settings: TrainerSettings, **fixed: Any) -> Trainer:
    """A Trainer that predicts on one device, in this process. It ignores the user's limits on batches."""
    devices = 1 if isinstance(settings.devices, int) else settings.devices[:1]
    one_device = TrainerSettings(accelerator=settings.accelerator, precision=settings.precision, devices=devices)
    fixed = {"enable_progress_bar": settings.enable_progress_bar, **fixed}
    return make_trainer(one_device, strategy=KeepOnDevice(choose_device(one_device)), **fixed)
