"""What a real federation began with, read from a party's state without importing torch."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clinlab.core.files import read_json
from clinlab.core.records import check_format

FORMAT = 1
STATE = "federation.json"


@dataclass(frozen=True)
class Beginning:
    terms: dict[str, Any]
    """Each setting by its dotted key, and the hashes on which the sites agreed."""
    about: dict[str, Any]
    """What each site said of its data."""


def read_beginning(folder: Path) -> Beginning | None:
    """None unless a party under this folder has begun to train."""
    for path in sorted(folder.glob(f"*/{STATE}")):
        saved = read_json(path)
        check_format(saved, path, FORMAT)
        # A state that lacks these is damaged, which the party itself will say.
        with suppress(LookupError, TypeError):
            progress = saved["state"]["progress"]
            if progress["phase"] != "greeting":
                about = {site: greeting["about"] for site, greeting in progress["greetings"].items()}
                return Beginning(saved["state"]["identity"], about)
    return None
