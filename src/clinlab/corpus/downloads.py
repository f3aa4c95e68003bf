"""Public data: from the user's own folder, or downloaded once from a pinned address and checked."""

import logging
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from filelock import FileLock

from clinlab.core.cache import StageCache
from clinlab.core.errors import ClinlabError

TIMEOUT_SECONDS = 30

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RemoteFile:
    """A pinned address, and the checksum that its content must have."""

    url: str
    sha256: str


@dataclass(frozen=True)
class Download:
    """The files of a public dataset, with the licence and the citation that are shown when it is downloaded."""

    name: str
    licence: str
    citation: str
    files: Mapping[str, RemoteFile | None]
    """By their paths in the dataset's folder. None marks a file that users must get themselves."""
    own_copy: str = ""
    """Where users get those files."""


def github(repository: str, commit: str, path: str, sha256: str) -> RemoteFile:
    return RemoteFile(f"https://raw.githubusercontent.com/{repository}/{commit}/{quote(path)}", sha256)


def folder_of(dataset: Download, cache: StageCache) -> Path:
    return cache.area("downloads") / dataset.name


def fetch(
    dataset: Download, names: Iterable[str], cache: StageCache, root: Path | None = None, key: str = "data.root"
) -> dict[str, Path]:
    """The path of each named file. With `root`, nothing is downloaded. `key` is that setting's name, for messages."""
    if root is not None:
        return {name: _in_root(dataset, name, root, key) for name in names}
    folder = folder_of(dataset, cache)
    paths = {name: folder / name for name in names}
    for name, path in paths.items():
        if dataset.files[name] is None and not path.exists():
            raise ClinlabError(
                f"{dataset.name} needs your own copy of {name}. {dataset.own_copy} "
                f"Put it at {path}, or set {key} to the folder that holds it."
            )
    with FileLock(folder.with_name(f"{folder.name}.lock")):
        if any(not path.exists() for path in paths.values()):
            logger.warning(
                "Downloading %s.\n  Licence: %s\n  Cite: %s", dataset.name, dataset.licence, dataset.citation
            )
        for name, path in paths.items():
            if remote := dataset.files[name]:
                _download(remote, path, key)
    return paths


def _in_root(dataset: Download, name: str, root: Path, key: str) -> Path:
    remote = dataset.files[name]
    published = [PurePosixPath(remote.url).name] if remote else []
    for candidate in [name, PurePosixPath(name).name, *published]:
        for path in (root / candidate, root / f"{candidate}.gz"):
            if path.exists():
                return path
    how = f"Download it from {remote.url}, or leave out {key}." if remote else dataset.own_copy
    raise ClinlabError(f"{key}: {root / name} does not exist, and {dataset.name} needs it. {how}")


def _download(remote: RemoteFile, path: Path, key: str) -> None:
    """Fetch a file unless it is there with the right checksum."""
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=TIMEOUT_SECONDS)
    offline = f"Try again, or download it elsewhere and set {key} to its folder."
    try:
        pooch.retrieve(remote.url, f"sha256:{remote.sha256}", path.name, path.parent, downloader=downloader)
    except OSError as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        reason = f"the server answered {status}" if status else type(error).__name__
        raise ClinlabError(f"{remote.url} could not be downloaded ({reason}). {offline}") from None
    except ValueError:
        raise ClinlabError(f"{remote.url} does not have the expected checksum, and was not kept. {offline}") from None
