"""The stage cache: each expensive result is computed once, whichever run or process asks first."""

import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from clinlab.core.checksums import checksums_of, first_damaged
from clinlab.core.errors import ClinlabError
from clinlab.core.files import atomic, read_json, write_json
from clinlab.core.hashing import digest
from clinlab.core.settings import default_cache_dir

log = logging.getLogger(__name__)

_CHECKSUMS = ".checksums.json"


@dataclass(frozen=True)
class Entry:
    """One cached result, as `clinlab cache` lists it."""

    stage: str
    folder: Path
    size: int
    last_used: float


@dataclass
class StageCache:
    """A folder of results, each under a hash of all that shaped it. Several processes may share it."""

    root: Path = field(default_factory=default_cache_dir)
    computed: list[str] = field(default_factory=list, init=False)
    """The stages that this object had to build, in order."""

    def area(self, name: str) -> Path:
        """A private top-level folder: `stages`, `downloads` or `answers`."""
        folder = self.root / name
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder

    def stage(self, name: str, version: int, key: object, build: Callable[[Path], object]) -> Path:
        """The folder that `build` filled for this key, building it now if no one has or if it is damaged.

        `key` holds all that shapes the result: settings, content hashes and upstream keys, never a path.
        """
        slot = self._slot(name, version, key)
        output = slot / "output"
        with FileLock(slot.with_suffix(".lock")):
            if not _is_whole(output):
                with atomic(output, private=True) as draft:
                    draft.mkdir()
                    build(draft)
                    write_json(draft / _CHECKSUMS, checksums_of(draft))
                shutil.rmtree(slot / "workspace", ignore_errors=True)
                self.computed.append(name)
            slot.touch()
        return output

    def workspace(self, name: str, version: int, key: object) -> Path:
        """A folder for a stage's checkpoints, which outlives a kill and goes when the stage is built."""
        folder = self._slot(name, version, key) / "workspace"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder

    def entries(self) -> Iterator[Entry]:
        for slot in sorted(self.root.glob("stages/*/*/")):
            yield Entry(slot.parent.name, slot, folder_size(slot), slot.stat().st_mtime)

    def remove(self, entry: Entry) -> bool:
        """Delete an entry, unless another process is building it."""
        try:
            with FileLock(entry.folder.with_suffix(".lock"), blocking=False):
                # Swapping in an empty folder first keeps a half-deleted output from being believed.
                with atomic(entry.folder) as empty:
                    empty.mkdir()
                shutil.rmtree(entry.folder)
        except Timeout:
            return False
        return True

    def _slot(self, name: str, version: int, key: object) -> Path:
        return self.area("stages") / name / digest(version, key)


def _is_whole(output: Path) -> bool:
    if not (output / _CHECKSUMS).exists():
        return False
    with suppress(ClinlabError):
        if not first_damaged(output, read_json(output / _CHECKSUMS)):
            return True
    log.warning("The cached result in %s is damaged, so it is computed again.", output)
    return False


def folder_size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
