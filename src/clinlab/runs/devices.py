"""Saying, and recording, what a run computes on."""

import logging
import os
import platform
from typing import Any

from clinlab.studies.base import StudySettings

log = logging.getLogger(__name__)


def describe_machine() -> dict[str, Any]:
    return {"system": platform.system(), "machine": platform.machine(), "cores": os.cpu_count()}


def announce(settings: StudySettings) -> dict[str, Any]:
    """Print the device and the precision, and return them for the run's `hardware`."""
    if not settings.runs_a_network:
        log.info("Device: cpu. Precision: 32-true. No neural network runs on this machine.")
        return {"device": "cpu", "precision": "32-true"}

    from clinlab.linking.encoding.onednn import runs_int8
    from clinlab.modeling.hardware import announce_hardware

    wants_int8 = getattr(settings.models.get("encoder"), "int8", False)
    return announce_hardware(settings.trainer, int8_encoder=wants_int8 and runs_int8())
