"""Finding a model's files, without importing torch."""

import re
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from huggingface_hub import HfApi, snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError

from clinlab.core.checksums import refuse_damaged_model
from clinlab.core.errors import ClinlabError
from clinlab.core.files import read_json
from clinlab.core.hashing import digest_path
from clinlab.core.records import DESCRIPTION
from clinlab.core.settings import user_path
from clinlab.modeling.settings import ModelSettings

_DESCRIPTIONS = ["*.json", "*.txt", "*.model", "*.jinja"]
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
_SHA_256 = re.compile("[0-9a-f]{64}")
_DENSE_LAYERS = "*_Dense"
"""The subfolders in which sentence-transformers keeps the weights of layers after the pooling."""


@dataclass(frozen=True)
class ModelFiles:
    folder: Path
    key: str
    """The hub commit, or the hash of a local folder: what cache keys use in place of the name."""


def locate(model: ModelSettings) -> ModelFiles:
    """The model's folder. A hub model is downloaded once, and from then on needs no network."""
    folder = user_path(model.name)
    if folder.is_dir():
        stamp = tuple((file, file.stat().st_size, file.stat().st_mtime_ns) for file in sorted(folder.rglob("*.*")))
        return _local(folder.resolve(), stamp)
    if folder.is_absolute() or model.name.startswith("."):
        raise ClinlabError(f"The model folder {model.name} does not exist. Give a folder or a name on the hub.")
    try:
        snapshot = _snapshot(model.name, model.revision)
    except Exception as error:  # The hub's client raises errors of several unrelated libraries.
        raise ClinlabError(
            f"The model {model.name} is not a folder and could not be downloaded ({type(error).__name__}). "
            "Check its name and the network, or choose another, such as encoder=minilm or backbone=minilm. "
            "For a machine that is offline, run `clinlab prepare` on one that is not."
        ) from error
    _refuse_damaged_download(snapshot, model.name)
    return ModelFiles(snapshot, snapshot.name)


@cache
def _local(folder: Path, _stamp: object) -> ModelFiles:
    if (folder / DESCRIPTION).is_file():
        refuse_damaged_model(folder, read_json(folder / DESCRIPTION))
    return ModelFiles(folder, digest_path(folder))


@cache
def _refuse_damaged_download(snapshot: Path, name: str) -> None:
    """The hub's cache names each large file by its SHA-256, so weights can be checked without the network."""
    for blob in (file.resolve() for file in sorted(snapshot.rglob("*")) if file.is_file()):
        if _SHA_256.fullmatch(blob.name) and not blob.name.startswith(digest_path(blob)):
            raise ClinlabError(
                f"The downloaded model {name} is damaged. Delete {blob} and give the command again, which downloads "
                "that file anew. On a machine that is offline, copy it again."
            )


@cache
def _snapshot(name: str, revision: str | None) -> Path:
    for weights in _WEIGHTS:
        with suppress(LocalEntryNotFoundError):
            held = Path(
                snapshot_download(name, revision=revision, allow_patterns=_with(weights), local_files_only=True)
            )
            dense = (any(file for each in _WEIGHTS for file in layer.glob(each)) for layer in held.glob(_DENSE_LAYERS))
            if any(held.glob(weights)) and all(dense):
                return held
    # Many repositories hold the same weights in several formats; fetch one.
    files = HfApi().list_repo_files(name, revision=revision)
    weights = _WEIGHTS[0] if any(fnmatch(file, _WEIGHTS[0]) for file in files) else _WEIGHTS[1]
    return Path(snapshot_download(name, revision=revision, allow_patterns=_with(weights)))


def _with(weights: str) -> list[str]:
    return [*_DESCRIPTIONS, weights, f"{_DENSE_LAYERS}/*"]
