"""From overrides as users type them to overrides as Hydra needs them."""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, cast

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import OmegaConf
from pydantic import BaseModel

from clinlab.runs.schema import holds_text
from clinlab.store.errors import ClinlabError, suggest
from clinlab.store.settings import user_path

_SAME_AS_OUTPUT_DIR = ("hydra.run.dir", "hydra.sweep.dir")


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def given_to(hydra: Any) -> list[str]:
    """The overrides of the job that a `hydra` node describes, as they were written."""
    return cast(list[str], OmegaConf.to_container(hydra.overrides.task, resolve=False))


def quoted(text: object) -> str:
    return QuotedString(str(text), Quote.single).with_quotes()


@cache
def parse(override: str) -> Override:
    return OverridesParser.create().parse_override(override)


def normalise(override: str, model: type[BaseModel], groups: Mapping[str, Sequence[str]], *, sweeping: bool) -> str:
    """Add the `++` that a key missing from the YAML files needs, and the quotes that a path may need."""
    _, equals, value = override.partition("=")
    key = key_of(override)
    key = "output_dir" if key in _SAME_AS_OUTPUT_DIR else key
    if override.startswith("~") or key.startswith(("hydra.", "hydra/")):
        return override
    if not equals or not key:
        raise ClinlabError(f"{override} is not of the form key=value. Leave no space around the equals sign.")
    if key in groups:
        _check_options(key, value, groups[key])
        return f"{key}={value}"
    if holds_text(model, key) and not value.startswith(("'", '"', "choice(")) and value != "null":
        value = ",".join(map(quoted, value.split(",") if sweeping and _lists_values(key, value) else [value]))
    elif not _parses(f"{key}={value}"):
        listed = value.startswith("[") and value.endswith("]")
        value = f"[{','.join(quoted(item.strip()) for item in value[1:-1].split(','))}]" if listed else quoted(value)
    if not _parses(f"++{key}={value}"):
        raise ClinlabError(f"{key} cannot be a key. Use unaccented letters, digits, hyphens and underscores.")
    return f"++{key}={value}"


def _lists_values(key: str, value: str) -> bool:
    """Whether a text's commas part a sweep's values, and are not those of a sentence or of a path."""
    return not (key.endswith("_dir") or ", " in value or os.path.lexists(user_path(value)))


def _parses(override: str) -> bool:
    try:
        parse(override)
    except HydraException:
        return False
    return True


def _check_options(group: str, value: str, options: Sequence[str]) -> None:
    if value.startswith(("glob(", "choice(", "'", '"')) or value == "null":
        return
    names = [name.strip() for name in value.split(",")]
    if group == "experiment" and len(names) > 1:
        raise ClinlabError("An experiment is itself a sweep, so several cannot be swept. Give a command for each.")
    for name in names:
        if name not in options:
            by_name = f" For any other model, write {group}.name={name}." if group in ("backbone", "encoder") else ""
            raise ClinlabError(f"{group} has no option {name!r}. {suggest(name, options)}{by_name}")
