"""What a user asks to have run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class RunRequest:
    """A run or a sweep, as the command line gives it."""

    study: str
    overrides: Sequence[str] = ()
    multirun: bool = False
    config_dir: Path | None = None
    """A folder with options of the user's own."""
    config_path: Path | None = None
    """A folder with the config to start from, usually that of an earlier run."""
    config_name: str | None = None
