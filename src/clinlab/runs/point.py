"""One run of a study: its settings, and the hashes that name it."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clinlab.llm.settings import DELIVERY_KEYS
from clinlab.pipelines.study import StudySettings
from clinlab.runs.studies import StudyName
from clinlab.store.hashing import digest

NOT_THE_EXPERIMENT = frozenset(
    ["output_dir", "cache_dir", "logger", "export", "dry_run", "objective", "trainer.enable_progress_bar"]
    + [f"llm.{key}" for key in DELIVERY_KEYS]
)


@dataclass(frozen=True)
class Point:
    study: StudyName
    settings: StudySettings
    choices: dict[str, str]
    overridden: tuple[str, ...] = ()

    @property
    def config(self) -> dict[str, Any]:
        return self.settings.model_dump(mode="json")

    @property
    def identity(self) -> dict[str, str]:
        """A hash of all that shapes the result except the paths of inputs, and a hash of those paths."""
        ignored = NOT_THE_EXPERIMENT | dict(self.settings.all_unread()).keys()
        values = dict(leaves(self.settings.model_dump(), ignored))
        paths = {key: str(value.resolve()) for key, value in values.items() if isinstance(value, Path)}
        config = values | dict.fromkeys(paths)
        choices = {group: name for group, name in self.choices.items() if group not in ignored}
        return {"config": digest(self.study, config, choices)[:10], "paths": digest(paths)[:6]}

    @property
    def output_dir(self) -> Path:
        """The folder of a single run that was given one, and otherwise the folder above the run's."""
        name = "-".join(self.choices[group] for group in ("data", "experiment") if group in self.choices)
        return self.settings.output_dir or Path("outputs", self.study, name)


def leaves(value: Any, ignored: Container[str] = (), key: str = "") -> Iterator[tuple[str, Any]]:
    """Each value of a nested config under its dotted key, in order."""
    if key in ignored:
        return
    if isinstance(value, dict | list | tuple) and value:
        for name, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, ignored, f"{key}.{name}" if key else str(name))
    else:
        yield key, value
