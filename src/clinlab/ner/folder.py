"""A tagger's model folder: what transformers saves, and `clinlab.json` beside it."""

from pathlib import Path

from pydantic import BaseModel, ValidationError
from transformers import AutoModelForTokenClassification

from clinlab.core.checksums import checksums_of, refuse_damaged_model
from clinlab.core.errors import ClinlabError
from clinlab.core.files import atomic, read_json, write_json
from clinlab.core.records import DESCRIPTION, check_format
from clinlab.modeling.hardware import Precision
from clinlab.modeling.loading import load_model, save_model
from clinlab.modeling.settings import TrainerSettings
from clinlab.ner.network import plain
from clinlab.ner.runtime import TaggerRuntime
from clinlab.ner.settings import TaggingSettings
from clinlab.ner.tags import tag_names
from clinlab.ner.tokenizer import TaggerTokenizer

FORMAT = 1
KIND = "tagger"


class Description(BaseModel):
    format: int = FORMAT
    kind: str = KIND
    labels: list[str]
    tagging: TaggingSettings
    precision: Precision
    """What it was scored in."""


def save_engine(runtime: TaggerRuntime, folder: Path) -> None:
    """Write the engine's present weights. Only an empty folder, or an earlier model, is replaced."""
    if folder.is_file() or (any(folder.glob("*")) and not (folder / DESCRIPTION).exists()):
        raise ClinlabError(f"{folder} is there already and is not a model, so it was left alone. Give a new folder.")
    reader = runtime.reader
    tagging = TaggingSettings(**reader.settings.model_dump(include=set(TaggingSettings.model_fields)))
    description = Description(labels=reader.labels, tagging=tagging, precision=runtime.hardware.precision)
    with atomic(folder, private=True) as draft:
        save_model(plain(runtime.module.network), draft)
        reader.tokenizer.save_pretrained(draft)
        write_json(draft / DESCRIPTION, description.model_dump() | {"checksums": checksums_of(draft)})


def load_engine(folder: Path, trainer: TrainerSettings) -> TaggerRuntime:
    description = _describe(folder)
    if trainer.precision == "auto" and description.precision == "32-true":
        # Half precision would be faster here, but would not give the predictions that were scored.
        trainer = trainer.model_copy(update={"precision": "32-true"})
    network = load_model(folder, AutoModelForTokenClassification)
    if list(network.config.id2label.values()) != tag_names(description.labels):
        raise ClinlabError(
            f"The labels in {folder / DESCRIPTION} are not those of the config.json beside it. "
            "Restore the folder from a copy."
        )
    return TaggerRuntime(network, TaggerTokenizer(folder, description.labels, description.tagging), trainer)


def _describe(folder: Path) -> Description:
    path = folder / DESCRIPTION
    if not path.is_file():
        raise ClinlabError(f"{folder} has no {DESCRIPTION}, so it is not a model. Give a run's model folder.")
    record = read_json(path)
    check_format(record, path, FORMAT)
    if record.get("kind") != KIND:
        raise ClinlabError(f"{folder} holds a {record.get('kind')}, not a tagger. Open it with clinlab.load.")
    refuse_damaged_model(folder, record)
    try:
        return Description.model_validate(record)
    except ValidationError as error:
        key = ".".join(map(str, error.errors()[0]["loc"]))
        raise ClinlabError(f"{path} has no valid {key}. Restore the folder from a copy.") from None
