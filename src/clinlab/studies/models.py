"""Opening a model folder of either kind."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import ValidationError

from clinlab.core.errors import ClinlabError
from clinlab.core.files import read_json
from clinlab.core.records import DESCRIPTION, MODEL, RESULT, check_format
from clinlab.core.settings import user_path
from clinlab.modeling.settings import TrainerSettings

if TYPE_CHECKING:
    from clinlab.studies.link.linker import Linker
    from clinlab.studies.ner.tagger import Tagger

Kind = Literal["linker", "tagger"]


def find_model(folder: Path | str) -> tuple[Path, Kind]:
    """The model's own folder, given that or its run's, and its kind. Imports no torch."""
    given = user_path(folder)
    place = given / MODEL if (given / MODEL).is_dir() and not (given / DESCRIPTION).exists() else given
    if not (place / DESCRIPTION).is_file():
        raise ClinlabError(_why_no_model(place))
    record = read_json(place / DESCRIPTION)
    check_format(record, place / DESCRIPTION)
    if record.get("kind") not in ("linker", "tagger"):
        raise ClinlabError(f"{place / DESCRIPTION} describes neither a linker nor a tagger. Restore it from a copy.")
    return place, record["kind"]


def load(
    folder: Path | str, *, trainer: Mapping[str, Any] | None = None, llm: Mapping[str, Any] | None = None
) -> "Linker | Tagger":
    """The linker or the tagger in a model folder. It needs nothing outside the folder, and runs no code from it.

    `trainer` chooses the hardware, as in {"accelerator": "cpu"}. `llm` holds keys for a linker that simplifies.
    """
    place, kind = find_model(folder)
    try:
        hardware = TrainerSettings.model_validate(trainer or {})
    except ValidationError as error:
        problem = error.errors()[0]
        raise ClinlabError(f"trainer.{next(iter(problem['loc']), '*')}: {problem['msg']}.") from None
    if kind == "linker":
        from clinlab.studies.link.linker import Linker

        return Linker.load(place, trainer=trainer, llm=llm)
    from clinlab.studies.ner.tagger import Tagger

    return Tagger.load(place, hardware)


def _why_no_model(folder: Path) -> str:
    if not folder.is_dir():
        return f"{folder} is not a folder. Give the folder named {MODEL} that a run left, before the input."
    inside = [*folder.glob(f"*/{DESCRIPTION}"), *folder.glob(f"*/{MODEL}/{DESCRIPTION}")]
    if inside:
        return f"Choose one of the models in {folder}: {', '.join(sorted(str(file.parent) for file in inside)[:10])}."
    if (folder / RESULT).exists() or any(folder.glob(f"*/{RESULT}")):
        return f"No run in {folder} left a model. Give its command again with export=true."
    return f"{folder} has no {DESCRIPTION}, so it is not a clinlab model. Give the folder named {MODEL} of a run."
