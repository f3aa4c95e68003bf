"""Saving a federation's state so that the last save is complete whenever the process is killed."""

from collections.abc import Collection
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from clinlab.core.errors import ClinlabError
from clinlab.core.files import read_json, remove_unfinished, write_json
from clinlab.core.records import check_format
from clinlab.federation.progress import STATE_FILE, STATE_FORMAT
from clinlab.federation.weights import WeightStore

State = TypeVar("State", bound=BaseModel)


def save_state(store: WeightStore, state: BaseModel, weights: Collection[str]) -> None:
    """Write the new tensors first, then the one file that names them, and only then delete the old tensors."""
    assert store.folder is not None
    store.save(weights)
    write_json(store.folder / STATE_FILE, {"format": STATE_FORMAT, "state": state.model_dump()}, private=True)
    store.keep_on_disk(weights)


def load_state(folder: Path, kind: type[State]) -> State | None:
    """The last save, if there is one. No other process may be writing to the folder."""
    remove_unfinished(folder)
    path = folder / STATE_FILE
    if not path.exists():
        return None
    saved = read_json(path)
    check_format(saved, path, STATE_FORMAT)
    try:
        return kind.model_validate(saved.get("state"))
    except ValidationError:
        raise ClinlabError(f"{path} is damaged. Restore its folder from a copy, or delete it to start again.") from None
