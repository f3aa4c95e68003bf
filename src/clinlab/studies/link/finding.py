"""Finding a published file in a user's copy of a corpus, however that copy is packed."""

from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from clinlab.corpus.sources import ARCHIVES, walk


def find(root: Path, *patterns: str) -> Path | None:
    """The file that fits the first pattern that any fits, in a folder or archive, or else in a folder's archives."""
    suffixes = [Path(pattern).suffix for pattern in patterns]
    for container in _containers(root):
        files = [(source.name.lower().removesuffix(".gz"), source.location) for source in walk(container, suffixes)]
        for pattern in patterns:
            if fitting := [location for name, location in files if fnmatch(name, pattern.lower())]:
                return Path(min(fitting, key=len))
    return None


def _containers(root: Path) -> Iterator[Path]:
    yield root
    if root.is_dir():
        yield from (file for file in sorted(root.iterdir()) if file.name.lower().endswith(ARCHIVES))
