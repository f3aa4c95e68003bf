"""Fast checksums that reveal accidental damage to a stored file. They do not protect against deliberate changes."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xxhash


def new_checksum() -> Any:
    """An empty checksum, with the methods of hashlib's objects."""
    return xxhash.xxh3_128()


def checksums_of(folder: Path) -> dict[str, str]:
    """The checksum of each file under a folder, keyed by its path relative to the folder."""
    return {
        file.relative_to(folder).as_posix(): _checksum(file) for file in sorted(folder.rglob("*")) if file.is_file()
    }


def first_damaged(folder: Path, checksums: Mapping[str, str]) -> Path | None:
    """The first file that is missing or has changed since its checksum was taken. Added files are ignored."""
    files = ((folder / name, expected) for name, expected in checksums.items())
    return next((file for file, expected in files if not file.is_file() or _checksum(file) != expected), None)


def _checksum(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, new_checksum).hexdigest()
