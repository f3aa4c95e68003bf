"""`kb=file`: a user's own terminology."""

from pathlib import Path

from clinlab.core.cache import StageCache
from clinlab.studies.link.terminologies.base import NamedTerminology


class OwnTerminology(NamedTerminology):
    """It has no file but `kb.path`."""

    kind = "file"

    def find_file(self, root: Path | None, cache: StageCache) -> None:
        return None
