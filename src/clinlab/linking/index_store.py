"""Where a search keeps the arrays that it computes."""

import shutil
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from clinlab.core.cache import StageCache
from clinlab.core.errors import ClinlabError
from clinlab.core.timing import Stopwatch
from clinlab.modeling.settings import TrainerSettings

Arrays = dict[str, NDArray[Any]]

_STAGE_VERSIONS = {"candidates": 2}
_SPELLING_RULES_VERSION = 2
"""Raise it when a change to `normalise` or `spelling` gives other results."""
_ARRAYS_FILE = "arrays.safetensors"


@dataclass
class IndexStore:
    """Gives a search its indexes: from the stage cache or, for a linker that was loaded, from its model folder."""

    source: StageCache | Path
    trainer: TrainerSettings = field(default_factory=TrainerSettings)
    """The device and precision with which an encoder runs."""
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    keeps_queries: bool = True
    """Whether search results are cached. It is off for new notes, which would fill the cache and seldom come twice."""
    _index_files: dict[str, Path] = field(default_factory=dict, init=False)
    _plugin_hash: str | None = field(default=None, init=False)
    _parent: "IndexStore | None" = field(default=None, init=False)

    @property
    def caches_results(self) -> bool:
        """Whether `result` uses the cache, as it does in a run."""
        return self.keeps_queries and isinstance(self.source, StageCache)

    def for_plugin(self, code_hash: str | None) -> "IndexStore":
        """A view of this store that puts the hash of a plug-in's code in every key."""
        if code_hash is None:
            return self
        view = copy(self)
        view._plugin_hash, view._parent = code_hash, self
        return view

    def index(
        self, name: str, key: object, compute: Callable[[], Arrays], load: Callable[[Path], Arrays] = load_file
    ) -> Arrays:
        """Arrays that are computed from the aliases. They are cached under `key`, and saved in the model folder."""
        if self._parent:
            return self._parent.index(name, (self._plugin_hash, key), compute, load)
        if isinstance(self.source, Path):
            file = self.source / f"{name}.safetensors"
        else:
            file = _cached_file(self.source, name, key, compute)
        self._index_files[name] = file
        try:
            return load(file)
        except (SafetensorError, FileNotFoundError) as error:
            raise ClinlabError(f"{file} is missing or damaged. Copy its folder again, or make it anew.") from error

    def spelling_index(self, name: str, key: object, compute: Callable[[], Arrays]) -> Arrays:
        """Like `index`, for arrays that depend on the spelling rules. An older model folder may lack them."""
        if isinstance(self.source, Path) and not any(self.source.glob(f"{name}.*")):
            return compute()
        return self.index(name, (_SPELLING_RULES_VERSION, key), compute)

    def result(self, name: str, key: object, compute: Callable[[], Arrays]) -> Arrays:
        """Arrays that are computed from queries. They are cached in a run, and never saved in the model folder."""
        if self._parent:
            return self._parent.result(name, (self._plugin_hash, key), compute)
        if isinstance(self.source, Path) or not self.keeps_queries:
            return compute()
        return load_file(_cached_file(self.source, name, key, compute))

    def save(self, folder: Path) -> None:
        """Copy every index that has been used into a new folder."""
        folder.mkdir()
        for name, file in self._index_files.items():
            shutil.copyfile(file, folder / f"{name}.safetensors")


def strings_to_array(strings: list[str]) -> NDArray[np.uint8]:
    """A list of strings as the bytes of its JSON, because safetensors files hold only numbers."""
    return np.frombuffer(orjson.dumps(strings), np.uint8)


def strings_from_array(array: NDArray[np.uint8]) -> list[str]:
    strings: list[str] = orjson.loads(array.data)
    return strings


def _cached_file(cache: StageCache, name: str, key: object, compute: Callable[[], Arrays]) -> Path:
    def build(folder: Path) -> None:
        save_file(compute(), folder / _ARRAYS_FILE)

    return cache.stage(name, _STAGE_VERSIONS.get(name, 1), key, build) / _ARRAYS_FILE
