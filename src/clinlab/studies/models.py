"""Opening a model folder of any kind."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from clinlab.core.errors import ClinlabError
from clinlab.core.model_folder import model_folder_in, read_description
from clinlab.core.plugins import Registry
from clinlab.core.records import DESCRIPTION
from clinlab.modeling.settings import TrainerSettings

MODEL_LOADERS = Registry("clinlab.models", "clinlab.studies._loaders")
"""For each kind of model, a class whose `load(folder, trainer, llm)` opens its folder."""


def find_model(folder: Path | str) -> tuple[Path, str]:
    """A model's own folder and its kind, given that folder or its run's. This does not import torch."""
    model_folder = model_folder_in(folder)
    kind, known = read_description(model_folder).get("kind"), list(MODEL_LOADERS.kinds())
    if kind not in known:
        raise ClinlabError(
            f"{model_folder / DESCRIPTION} describes a model of the kind {kind!r}, but the known kinds are "
            f"{', '.join(known)}. Upgrade clinlab, install the plug-in that made the model, or restore the file."
        )
    return model_folder, str(kind)


def load(folder: Path | str, *, trainer: Mapping[str, Any] | None = None, llm: Mapping[str, Any] | None = None) -> Any:
    """The model in a model folder, such as a Linker or a Tagger. It needs no other file, and runs no stored code.

    `trainer` chooses the hardware, as in {"accelerator": "cpu"}. `llm` holds keys for a linker that simplifies.
    """
    model_folder, kind = find_model(folder)
    try:
        TrainerSettings.model_validate(trainer or {})
    except ValidationError as error:
        problem = error.errors()[0]
        raise ClinlabError(f"trainer.{next(iter(problem['loc']), '*')}: {problem['msg']}.") from None
    return MODEL_LOADERS.load(kind)().load(model_folder, trainer or {}, llm or {})
