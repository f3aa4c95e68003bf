"""Hashing a terminology's files, which may be gigabytes large."""

from functools import lru_cache
from pathlib import Path

from clinlab.corpus.sources import digest_input

_LARGE_BYTES = 2**26


def digest_file(path: Path) -> str:
    if path.is_file() and (status := path.stat()).st_size > _LARGE_BYTES:
        # Hashing the gigabytes of UMLS again for each point of a sweep would take longer than the point.
        return _digest_once(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return digest_input(path)


@lru_cache
def _digest_once(path: Path, *_size_and_times: int) -> str:
    return digest_input(path)
