"""What a terminology that is known by name must do."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

from clinlab.core.cache import StageCache
from clinlab.corpus.downloads import Download, fetch

CTD_LICENCE = "not open: cite CTD, link to it and tell it of your use (http://ctdbase.org/about/legal.jsp)"


class NamedTerminology(ABC):
    """Finds a terminology's file when the user gives no `kb.path`."""

    @abstractmethod
    def find_file(self, root: Path | None, cache: StageCache) -> Path | None:
        """Find or download the file. `root` is the user's copy of the corpus, near which it may lie."""


class DownloadedTerminology(NamedTerminology):
    """A terminology of one file, which is downloaded unless it lies in or beside the corpus's folder."""

    download: ClassVar[Download]

    def find_file(self, root: Path | None, cache: StageCache) -> Path:
        (name,) = self.download.files
        nearby = [root, root.absolute().parent / "medic", root.absolute().parent] if root else []
        found = next((folder / name for folder in nearby if (folder / name).is_file()), None)
        return found or fetch(self.download, [name], cache, key="kb.path")[name]
