"""Where a search keeps what it computes, and on what it runs."""

import shutil
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from clinlab.core.cache import StageCache
from clinlab.core.errors import ClinlabError
from clinlab.core.timing import Stopwatch
from clinlab.modeling.settings import TrainerSettings

Arrays = dict[str, NDArray[Any]]

_VERSIONS = {"candidates": 2}
_ARRAYS = "arrays.safetensors"


@dataclass
class IndexStore:
    """Indexes come from the stage cache or, for a linker that was loaded, from its folder."""

    source: StageCache | Path
    trainer: TrainerSettings = field(default_factory=TrainerSettings)
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    keeps_queries: bool = True
    """Off for new notes, which would fill the cache and seldom come twice."""
    _indexes: dict[str, Path] = field(default_factory=dict, init=False)

    _plugin: "tuple[str, IndexStore] | None" = field(default=None, init=False)

    def for_plugin(self, source: str | None) -> "IndexStore":
        """The same workbench, with the hash of a plug-in's code in every key."""
        if source is None:
            return self
        own = copy(self)
        own._plugin = source, self
        return own

    def index(
        self, name: str, key: object, compute: Callable[[], Arrays], load: Callable[[Path], Arrays] = load_file
    ) -> Arrays:
        """Arrays made from the aliases, which a saved linker takes along."""
        if self._plugin:
            return self._plugin[1].index(name, (self._plugin[0], key), compute, load)
        if isinstance(self.source, Path):
            file = self.source / f"{name}.safetensors"
        else:
            file = _staged(self.source, name, key, compute)
        self._indexes[name] = file
        try:
            return load(file)
        except (SafetensorError, FileNotFoundError) as error:
            raise ClinlabError(f"{file} is missing or damaged. Copy its folder again, or make it anew.") from error

    def result(self, name: str, key: object, compute: Callable[[], Arrays]) -> Arrays:
        """Arrays made from queries."""
        if self._plugin:
            return self._plugin[1].result(name, (self._plugin[0], key), compute)
        if isinstance(self.source, Path) or not self.keeps_queries:
            return compute()
        return load_file(_staged(self.source, name, key, compute))

    def save(self, folder: Path) -> None:
        folder.mkdir()
        for name, file in self._indexes.items():
            shutil.copyfile(file, folder / f"{name}.safetensors")


def _staged(cache: StageCache, name: str, key: object, compute: Callable[[], Arrays]) -> Path:
    return (
        cache.stage(name, _VERSIONS.get(name, 1), key, lambda folder: save_file(compute(), folder / _ARRAYS)) / _ARRAYS
    )
