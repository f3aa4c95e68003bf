"""The two studies, and where their configs lie. Imports nothing heavy: `--help` reads it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from clinlab.studies.base import Study, StudySettings

StudyName = Literal["link", "ner"]

_PACKAGE = Path(__file__).parents[1]
# A wheel carries conf/ inside the package; a checkout has it at the top.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
_SHARED_GROUPS = ("backbone", "llm", "logger")


@dataclass(frozen=True)
class RunRequest:
    """A run or a sweep, as the user asked for it."""

    study: StudyName
    overrides: Sequence[str] = ()
    multirun: bool = False
    config_dir: Path | None = None
    config_path: Path | None = None
    config_name: str | None = None


def built_in_options(study: StudyName) -> dict[str, list[str]]:
    folders = [*sorted((CONF / study).glob("*/")), *(CONF / group for group in _SHARED_GROUPS)]
    return {folder.name: sorted(file.stem for file in folder.glob("*.yaml")) for folder in folders}


def settings_class(study: StudyName) -> type["StudySettings"]:
    found: type[StudySettings] = resolve_name(f"clinlab.studies.{study}.settings:{study.title()}Settings")
    return found


def open_study(study: StudyName, settings: "StudySettings") -> "Study":
    from clinlab.core.cache import StageCache

    study_class: type[Study] = resolve_name(f"clinlab.studies.{study}.study:{study.title()}Study")
    return study_class(settings, StageCache(settings.cache_dir))
