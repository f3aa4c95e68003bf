"""Recognising a run that is already on disk, finished or not.

Runs are compared by their settings as today's classes read them, and not by the hashes that they were stored with. So a
release that adds a key, or moves one, still knows the runs of the releases before it.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from yaml import YAMLError

from clinlab.core.errors import ClinlabError
from clinlab.core.files import read_json
from clinlab.core.nested import flatten, has_key, value_at
from clinlab.core.records import CONFIG, RESULT, STATE, read_result
from clinlab.runs import history
from clinlab.runs.point import Point

CLAIM = "claim.json"
"""In the state folder of an unfinished run: what its result will say of its identity and its inputs."""
_HASHED_NAME = re.compile(r"[0-9a-f]{10}-[0-9a-f]{6}")
"""A folder that clinlab named. One that a user named is never taken for a point of a sweep."""


@dataclass(frozen=True)
class StoredRun:
    """A run's folder, with its result or, until it has one, its claim."""

    folder: Path
    record: Mapping[str, Any]
    finished: bool

    @classmethod
    def read(cls, folder: Path) -> "StoredRun | None":
        if (folder / RESULT).exists():
            return cls(folder, read_result(folder), finished=True)
        if (folder / STATE / CLAIM).exists():
            return cls(folder, read_json(folder / STATE / CLAIM), finished=False)
        return None

    @property
    def paths(self) -> str | None:
        """The hash of the paths of its inputs."""
        paths: str | None = self.record.get("identity", {}).get("paths")
        return paths

    def point(self, like: Point) -> Point | None:
        """Its settings in today's terms. None if it is another study's, or has left no config."""
        if self.finished:
            return history.stored_point(like, self.record["config"]) if self.record["study"] == like.study else None
        if not (self.folder / CONFIG).exists():
            return None
        return history.stored_point(like, history.read_saved(self.folder)[0])

    def matching(self, point: Point) -> Point | None:
        """The point itself if this is its run, or the point with this run's defaults if only those have changed."""
        if self.record.get("identity", {}).get("config") == point.identity["config"]:
            return point
        stored = self.point(point)
        if stored is None or not point.has_choices(self.record.get("choices", {})):
            return None
        if stored.settings_hash == point.settings_hash:
            return point
        if "choices" not in self.record and not self._differs_only_in_early_defaults(stored, point):
            return None
        return history.with_stored_defaults(point, stored, self.record.get("overridden", point.overridden))

    def _differs_only_in_early_defaults(self, stored: Point, point: Point) -> bool:
        """The earliest claims do not name their options, so any other difference may come from another option."""
        saved, theirs, ours = history.read_saved(self.folder)[0], stored.experiment, point.experiment
        differing = {key for key in theirs | ours if theirs.get(key) != ours.get(key) and has_key(saved, key)}
        values = point.settings.model_dump()
        paths = {key for key in differing if isinstance(value_at(values, key), Path)}
        return differing - paths <= history.DEFAULTS_CHANGED_SINCE_FORMAT_1

    def difference_from(self, point: Point) -> str:
        """The first setting in which this finished run differs from a point, for a message."""
        stored = self.point(point)
        theirs = flatten(stored.config if stored else self.record["config"], lists=True)
        ours = flatten(point.config, lists=True)
        keys = [*point.experiment, *(stored.experiment if stored else ())]
        key = next((key for key in keys if theirs.get(key) != ours.get(key)), None)
        return f"{key}={theirs.get(key)}, not {ours.get(key)}" if key else "other options"


@dataclass
class _Index:
    """The runs in one output folder, by today's hash of their settings. Each run is read once in a process."""

    seen: set[tuple[str, int]] = field(default_factory=set)
    folders: dict[str, dict[Path, None]] = field(default_factory=lambda: defaultdict(dict))

    def update(self, root: Path, like: Point) -> None:
        with os.scandir(root) as entries:
            present = {(entry.name, entry.inode()) for entry in entries if _HASHED_NAME.fullmatch(entry.name)}
        for name, inode in sorted(present - self.seen):
            try:
                run = StoredRun.read(root / name)
                stored = run and run.point(like)
            except (ClinlabError, OSError, LookupError, YAMLError):
                continue  # A damaged run is reported when it is one of the sweep's own.
            if run:
                self.seen.add((name, inode))
            if stored:
                self.folders[stored.settings_hash][root / name] = None


@cache
def _index(_root: Path, _settings: type) -> _Index:
    return _Index()


def find_run(point: Point, inputs: Mapping[str, str]) -> Path | None:
    """The folder under the point's `output_dir` that holds its run, whichever release named it.

    That is a finished run with the same inputs wherever they now lie, or else a run whose inputs lie at the same paths.
    """
    root, identity = point.output_dir, point.identity
    if not root.is_dir():
        return None

    def matching(folders: Iterable[Path]) -> list[StoredRun]:
        return [run for run in filter(None, map(StoredRun.read, folders)) if run.matching(point) is point]

    def finished(runs: list[StoredRun]) -> Path | None:
        return next((run.folder for run in runs if run.finished and run.record["inputs"] == inputs), None)

    runs = matching(sorted(root.glob(f"{identity['config']}-*")))
    if folder := finished(runs):
        return folder
    index = _index(root.resolve(), type(point.settings))
    index.update(root.resolve(), point)
    runs += matching(root / folder.name for folder in index.folders[point.settings_hash])
    return finished(runs) or next((run.folder for run in runs if run.paths == identity["paths"]), None)
