"""Checksums, by which damage to a stored file is noticed. They are quick, and no defence against a forger."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xxhash

from clinlab.core.errors import ClinlabError


def new_checksum() -> Any:
    return xxhash.xxh3_128()


def checksums_of(folder: Path) -> dict[str, str]:
    """The checksum of each file under a folder, by its path from there."""
    return {
        file.relative_to(folder).as_posix(): _checksum(file) for file in sorted(folder.rglob("*")) if file.is_file()
    }


def first_damaged(folder: Path, checksums: Mapping[str, str]) -> Path | None:
    """A file that is missing or has changed since its checksum was taken. Files that were added do not count."""
    files = ((folder / name, expected) for name, expected in checksums.items())
    return next((file for file, expected in files if not file.is_file() or _checksum(file) != expected), None)


def refuse_damaged_model(folder: Path, record: Mapping[str, Any]) -> None:
    """Check a model's files against the checksums in its record. The earliest model folders have none."""
    if file := first_damaged(folder, record.get("checksums", {})):
        raise ClinlabError(
            f"{file} is missing or damaged: it is not the file that was saved with this model. "
            "Copy the whole model folder again, or train the model again with a new output_dir."
        )


def _checksum(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, new_checksum).hexdigest()
