"""The base of every typed config. Modules that define settings import nothing heavy, so a typo fails at once."""

import os
from pathlib import Path
from typing import Annotated

from platformdirs import user_cache_path
from pydantic import AfterValidator, BaseModel, ConfigDict


def user_path(path: str | Path) -> Path:
    """A path with its ~ expanded. Unlike pathlib, it leaves a ~name that is no user's, to be reported as missing."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


UserPath = Annotated[Path, AfterValidator(user_path)]


class Settings(BaseModel):
    """A part of a run's config. Its defaults are the best that we know, and the files in conf/ show them."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True
    )


def default_cache_dir() -> Path:
    return Path(os.environ.get("CLINLAB_CACHE_DIR") or user_cache_path("clinlab"))
