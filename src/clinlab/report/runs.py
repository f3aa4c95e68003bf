"""Finding finished runs, and reading their records."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson

from clinlab.core.errors import ClinlabError
from clinlab.core.files import read_jsonl
from clinlab.core.records import PREDICTIONS, RESULT, ROUNDS, Result, RoundRecord, Split, read_result, run_folders
from clinlab.core.settings import user_path
from clinlab.corpus.document import NO_CODE
from clinlab.report.table import plain
from clinlab.scoring import linking, ner

log = logging.getLogger(__name__)

Target = tuple[str, str]
"""A model and the site that it was scored at. A linking run has the single target WHOLE."""
WHOLE: Target = ("", "")
SEED_KEYS = ("seed", "llm.seed", "simplify.example_seed")
"""Runs that differ in these alone are repeats of one system."""

_OPTIONAL = ("choices", "inputs", "protocol", "details", "seconds", "versions", "hardware")
_ROW_FIELDS = {
    "link": {"split", "document", "gold", "ranked", "candidate_rank", "seen", "in_terminology"},
    "ner": {"split", "model", "site", "document", "gold", "spans"},
}


@dataclass(frozen=True, eq=False)
class Run:
    folder: Path
    name: str
    """The folder as a report names it: without the part of the path that all runs share."""
    result: Result

    @cached_property
    def config(self) -> dict[str, Any]:
        """The config by dotted key."""
        return flatten(self.result["config"])

    @cached_property
    def has_predictions(self) -> bool:
        return (self.folder / PREDICTIONS).exists()

    @property
    def study(self) -> str:
        return self.result["study"]

    @property
    def strategy(self) -> str:
        return self.config.get("strategy.kind", "")

    @property
    def seed(self) -> tuple[int | None, ...]:
        return tuple(self.config.get(key) for key in SEED_KEYS)

    @cached_property
    def scoring(self) -> str | None:
        """The rule behind its figures. Linking's earlier rule is today's for a run whose mentions all have codes."""
        stated: str | None = self.get("protocol", "scoring")
        if stated != linking.EARLIER_SCORING:
            return stated
        suspects = [split for split in ("validation", "test") if self.get("metrics", split, "errors", "no_code")]
        coded = (self.has_predictions and all(row["gold"] for row in self._rows(split)) for split in suspects)
        return linking.SCORING if all(coded) else stated

    @property
    def earlier_scoring(self) -> bool:
        return self.scoring in (linking.EARLIER_SCORING, ner.EARLIER_SCORING)

    @property
    def split(self) -> Split:
        """The split that its headline figures are from."""
        return "test" if self.result["metrics"].get("test") else "validation"

    def get(self, *path: str) -> Any:
        """A value of result.json, or None if the run has none."""
        value: Any = self.result
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def corpus(self, site: str = "") -> dict[str, Any]:
        """The statistics of its corpus, at a site if it has sites."""
        return (self.get("details", "sites", site) if site else self.get("details", "corpus")) or {}

    def uses(self, stage: str) -> bool:
        return self.config.get(f"{stage}.kind", "none") != "none"

    def model_name(self, key: str) -> str:
        """The model that a key names, without its owner or folder."""
        return short_name(self.config.get(key) or "")

    def targets(self) -> list[Target]:
        if self.study == "link":
            return [WHOLE]
        return [(model, site) for model, sites in self.result["metrics"][self.split].items() for site in sites]

    def headline(self, split: Split, target: Target = WHOLE) -> float | None:
        """Accuracy, or strict micro F1."""
        path = ("accuracy",) if self.study == "link" else (*target, "strict", "micro", "f1")
        return self.get("metrics", split, *path)

    def is_blind(self, target: Target = WHOLE) -> bool:
        """Whether its split has predictions and nothing to score them against."""
        if self.study == "link":
            return not (
                self.get("metrics", self.split, "mentions") or self.get("metrics", self.split, "composite", "mentions")
            )
        return self.headline(self.split, target) is None

    def predictions(self, split: Split | None = None) -> Iterator[Any]:
        if self.scoring != linking.EARLIER_SCORING:
            return self._rows(split)
        return (row | {"gold": row["gold"] or [NO_CODE]} for row in self._rows(split))

    def _rows(self, split: Any) -> Iterator[Any]:
        path = self.folder / PREDICTIONS
        needed = _ROW_FIELDS[self.study]
        # Parsing is most of a large report's time, and a line that lacks the split's name need not be parsed.
        name = f'"{split}"'.encode() if split else b""
        with path.open("rb", buffering=1 << 20) as file:
            for number, line in enumerate(file, 1):
                if name not in line:
                    continue
                try:
                    row = orjson.loads(line)
                except orjson.JSONDecodeError:
                    row = None
                if not (isinstance(row, dict) and needed <= row.keys()):
                    raise ClinlabError(
                        f"{plain(str(path))}, line {number}: this is not a prediction with the fields "
                        f"{', '.join(sorted(needed))}. "
                        "Restore the file from a copy, or delete its folder and run it again."
                    )
                if not split or row["split"] == split:
                    yield row

    def rounds(self) -> Iterator[RoundRecord]:
        if (self.folder / ROUNDS).exists():
            yield from read_jsonl(self.folder / ROUNDS)

    @cached_property
    def last_round(self) -> int:
        return max((record["round"] for record in self.rounds()), default=0)


def short_name(model: str) -> str:
    return model.rstrip("/").rpartition("/")[2]


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in values.items():
        flat.update(flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value})
    return flat


def find_runs(folders: Iterable[Path]) -> list[Run]:
    """Every finished run in or under the folders, each once."""
    found: dict[Path, None] = {}
    empty = []
    for folder in (user_path(folder) for folder in folders):
        if not folder.exists():
            raise ClinlabError(f"{plain(str(folder))} does not exist. Give the output_dir of a run or of a sweep.")
        inside = list(run_folders(folder.parent if folder.name == RESULT else folder))
        found.update(dict.fromkeys(path.resolve() for path in inside))
        if not inside:
            empty.append(plain(str(folder)))
    if not found:
        raise ClinlabError(
            f"There is no {RESULT} under {', '.join(empty)}, so no run has finished there. "
            "Give the output_dir of a run or of a sweep."
        )
    if empty:
        log.warning("No finished run is under %s.", ", ".join(empty))
    root = os.path.commonpath([folder.parent for folder in found])
    return [Run(folder, plain(folder.relative_to(root).as_posix()), _read(folder)) for folder in found]


def _read(folder: Path) -> Result:
    result: Any = dict.fromkeys(_OPTIONAL, {}) | dict(read_result(folder))  # noqa: RUF024 - nothing writes to them
    metrics = result.get("metrics")
    whole = all(isinstance(result.get(key), dict) for key in ("config", "metrics", *_OPTIONAL))
    if not (whole and result.get("study") in _ROW_FIELDS and (metrics.get("test") or metrics.get("validation"))):
        raise ClinlabError(
            f"{plain(str(folder / RESULT))} lacks its study, config or metrics. "
            "Restore it from a copy, or delete its folder and run it again."
        )
    return result
