"""Files, wherever they lie: on disk, gzipped, or inside an archive, which is read in place."""

import gzip
import hashlib
import io
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, cast

from clinlab.core.errors import ClinlabError
from clinlab.core.hashing import digest, digest_path

MAX_FILE_BYTES = 2**31
"""The most that is unpacked into memory for one file. Files that are read line by line may be larger."""
ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
READ_ERRORS = (
    OSError,
    EOFError,
    UnicodeError,
    lzma.LZMAError,
    zlib.error,
    tarfile.TarError,
    zipfile.BadZipFile,
    NotImplementedError,
)


@dataclass(frozen=True, slots=True)
class SourceFile:
    """One file that can be read any number of times."""

    location: str
    """The whole path, for messages."""
    relative: str
    """The path from the folder or archive that was named, with forward slashes."""
    opener: Callable[[], IO[bytes]] = field(repr=False, compare=False)
    size: int = 0
    """Bytes as stored, so before a .gz file is unpacked."""

    def __str__(self) -> str:
        return self.location

    @property
    def name(self) -> str:
        return self.relative.rpartition("/")[2]

    @property
    def stem(self) -> str:
        return _split_name(self.name)[0]

    @property
    def suffix(self) -> str:
        """In lower case, and looking past .gz."""
        return _split_name(self.name)[1]

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _reading(self), ExitStack() as stack:
            file = stack.enter_context(self.opener())
            if self.name.lower().endswith(".gz"):
                file = cast(IO[bytes], stack.enter_context(gzip.open(file)))
            yield file

    def read(self, limit: int = MAX_FILE_BYTES) -> bytes:
        check_size(self.size, limit, self)
        blocks: list[bytes] = []
        size = 0
        with self.open() as file:
            while block := file.read(2**20):
                size += len(block)
                check_size(size, limit, self)
                blocks.append(block)
        return b"".join(blocks)


Readable = Path | SourceFile


def check_size(size: int, limit: int, where: object) -> None:
    if size > limit:
        raise ClinlabError(f"{where} is larger than the limit of {limit / 2**20:,.0f} MB. Cut it into smaller parts.")


def as_source(path: Readable) -> SourceFile:
    """The one file that a path names."""
    if isinstance(path, SourceFile):
        return path
    if not path.is_dir():
        files = walk(path)
        first = next(files, None)
        if first and not next(files, None):
            return first
    raise ClinlabError(
        f"{path} is a folder or an archive, and one file is needed here. Add the file's name to the path."
    )


def walk(path: Readable, suffixes: Collection[str] = ()) -> Iterator[SourceFile]:
    """A file itself, or the visible files of a folder or archive that have one of the suffixes.

    The path may lead on into an archive, as in corpus.zip/train. Only a tar archive's order is not that of the names.
    """
    if isinstance(path, SourceFile):
        yield path
        return
    container, inside = _split_archive(path)
    with _reading(path):
        if container.is_dir():
            found = False
            for source in _walk_folder(container, suffixes):
                found = True
                yield source
            # A download that was put in a folder and never unpacked.
            if not found and len(archives := list(filter(_is_archive, container.iterdir()))) == 1:
                yield from _walk_archive(archives[0], (), suffixes)
        elif _is_archive(container):
            yield from _walk_archive(container, inside, suffixes)
        else:
            yield SourceFile(str(path), path.name, partial(_open, str(path)), path.stat().st_size)


def digest_input(path: Readable) -> str:
    """The hash of a file, or of all that `walk` finds in a folder or in part of an archive."""
    if isinstance(path, Path) and not _split_archive(path)[1] and not path.is_dir():
        with _reading(path):
            return digest_path(path)
    hashes = []
    for source in walk(path):
        with source.open() as file:
            hashes.append((source.relative, hashlib.file_digest(cast(io.BufferedReader, file), "sha256").hexdigest()))
    return digest(sorted(hashes))


@contextmanager
def _reading(where: object) -> Iterator[None]:
    try:
        yield
    except READ_ERRORS as error:
        reason = getattr(error, "strerror", None) or "it is damaged, cut short or not what its name says"
        raise ClinlabError(f"{where} cannot be read: {reason}. Check the file, or copy it again.") from None


def _open(location: str) -> IO[bytes]:
    return io.BufferedReader(io.FileIO(location))


def _split_name(name: str) -> tuple[str, str]:
    stem, dot, suffix = (name[:-3] if name.lower().endswith(".gz") else name).rpartition(".")
    return (stem, f".{suffix.lower()}") if dot else (suffix, "")


def _is_archive(path: Path) -> bool:
    return path.name.lower().endswith(ARCHIVES) and path.is_file()


def _split_archive(path: Path) -> tuple[Path, tuple[str, ...]]:
    """The part of a path that is on disk, and the part that is inside an archive."""
    with _reading(path):
        if path.exists():
            return path, ()
        for parent in filter(_is_archive, path.parents):
            return parent, path.relative_to(parent).parts
    raise ClinlabError(f"{path} does not exist. Check the path; a relative one starts at {Path.cwd()}.")


def _hidden(name: str) -> bool:
    # Besides dot files: what macOS adds to a zip, and the lock file of an open workbook.
    return name.startswith((".", "~$")) or name == "__MACOSX"


def _wanted(name: str, suffixes: Collection[str]) -> bool:
    return not suffixes or _split_name(name)[1] in suffixes


def _walk_folder(folder: Path, suffixes: Collection[str], prefix: str = "") -> Iterator[SourceFile]:
    # Plain strings: a Path for each of a million notes would be most of the memory that reading them takes.
    for name in sorted(os.listdir(folder)):  # noqa: PTH208
        if _hidden(name):
            continue
        location = f"{folder}{os.sep}{name}"
        if os.path.isdir(location):  # noqa: PTH112
            if not folder.resolve().is_relative_to(Path(location).resolve()):
                yield from _walk_folder(Path(location), suffixes, f"{prefix}{name}/")
        elif _wanted(name, suffixes):
            yield SourceFile(location, prefix + name, partial(_open, location))


def _walk_archive(archive: Path, inside: tuple[str, ...], suffixes: Collection[str]) -> Iterator[SourceFile]:
    found = False
    for name, size, load in (_zip_members if archive.suffix.lower() == ".zip" else _tar_members)(archive):
        parts = PurePosixPath(name.replace("\\", "/").lstrip("/")).parts
        if parts[: len(inside)] != inside or any(map(_hidden, parts)):
            continue
        found = True
        below = parts[len(inside) :]
        if not below or _wanted(below[-1], suffixes):
            yield SourceFile("/".join([str(archive), *parts]), "/".join(below or parts[-1:]), load(), size)
    if inside and not found:
        raise ClinlabError(f"{archive} holds no {'/'.join(inside)}. Check the path inside the archive.")


_Member = tuple[str, int, Callable[[], Callable[[], IO[bytes]]]]
"""A name, a size, and a function that gives an opener if it is called before the next member is asked for."""


def _zip_members(path: Path) -> Iterator[_Member]:
    # Its sources keep the archive open, and it closes when the last of them goes.
    archive = zipfile.ZipFile(path)

    def load(member: zipfile.ZipInfo) -> Callable[[], IO[bytes]]:
        if member.flag_bits & 1:
            raise ClinlabError(f"{path} is locked with a password. Unpack it, and name the folder.")
        return partial(archive.open, member)

    for member in sorted(archive.infolist(), key=lambda member: member.filename):
        if not member.is_dir():
            yield member.filename, member.file_size, partial(load, member)


def _tar_members(path: Path) -> Iterator[_Member]:
    with tarfile.open(path) as archive:

        def load(member: tarfile.TarInfo) -> Callable[[], IO[bytes]]:
            # Going back in a compressed tar means unpacking it from the start, so a member is read as it passes.
            check_size(member.size, MAX_FILE_BYTES, f"{path}/{member.name}")
            return partial(io.BytesIO, cast(IO[bytes], archive.extractfile(member)).read())

        for member in archive:
            if member.isfile():
                yield member.name, member.size, partial(load, member)
