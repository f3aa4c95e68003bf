"""Reading a terminology in any format, with the aliases that UMLS adds to it."""

import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from clinlab.core.cache import StageCache
from clinlab.core.errors import ClinlabError
from clinlab.core.hashing import digest
from clinlab.corpus.sources import ARCHIVES, digest_input
from clinlab.terminology.concepts import Collector, Terminology
from clinlab.terminology.formats import format_of, release_files
from clinlab.terminology.jsonl import read_jsonl
from clinlab.terminology.medic import read_medic
from clinlab.terminology.obo import read_obo
from clinlab.terminology.omop import read_omop
from clinlab.terminology.rf2 import read_rf2
from clinlab.terminology.settings import Format, TerminologySettings
from clinlab.terminology.storage import restore_terminology, save_terminology
from clinlab.terminology.tables import read_ctd, read_terms_table
from clinlab.terminology.umls import extend, find_mrconso, find_mrsty, read_umls

_VERSION = 3
_FILE = "terminology.jsonl"
_LARGE_BYTES = 2**26
_RELEASES = ("rf2", "omop")
_UMLS_SOURCES = {"gazetteer": ["SNOMEDCT_US"], "rf2": ["SNOMEDCT_US"], "medic": ["MSH", "OMIM"], "ctd": ["MSH", "OMIM"]}

logger = logging.getLogger(__name__)


def read_terminology(path: Path | str, format: Format | None = None, **options: Any) -> Terminology:
    """The concepts of a file or a release. `options` are the other keys of `kb`: columns, separator and umls."""
    return load_terminology(TerminologySettings.model_validate({"path": path, "format": format, **options}))


def load_terminology(settings: TerminologySettings, cache: StageCache | None = None) -> Terminology:
    """The terminology at `settings.path`. With a cache, the same bytes are parsed only once."""
    path, format = _file(settings)
    hashes = _hashes(path, format, settings) if cache else {}
    umls = settings.umls.model_dump(exclude={"path"})
    options = (umls, hashes.get("umls_types")) if format == "umls" else (settings.columns, settings.separator)
    key = (hashes.get("terminology"), format, options)
    terminology = _staged(cache, "terminology", key, lambda: _parse(path, format, settings))
    if terminology.left_out:
        logger.info("Left out of %s: %s.", path.name, _listed(terminology.left_out))
    if settings.umls.path and format != "umls":
        mrconso = find_mrconso(settings.umls.path)
        matching = settings.umls.model_copy(update={"sources": settings.umls.sources or _UMLS_SOURCES.get(format)})
        terminology = _staged(
            cache, "umls_aliases", (key, hashes.get("umls"), umls), lambda: extend(terminology, mrconso, matching)
        )
    return replace(terminology, name=path.name, stand_in=bool(re.search("stand[-_ ]?in[-_ ]", path.name.lower())))


def hash_terminology(settings: TerminologySettings) -> dict[str, str]:
    """A content hash for each file that loading reads. The files of a release have one between them."""
    return _hashes(*_file(settings), settings)


def _hashes(path: Path, format: Format, settings: TerminologySettings) -> dict[str, str]:
    hashes = {"terminology": _digest_release(path, format) if format in _RELEASES else _digest(path)}
    if format == "umls":
        if types := find_mrsty(path):
            hashes["umls_types"] = _digest(types)
    elif settings.umls.path:
        hashes["umls"] = _digest(find_mrconso(settings.umls.path))
    return hashes


def _file(settings: TerminologySettings) -> tuple[Path, Format]:
    path = settings.path or (settings.umls.path if settings.format == "umls" else None)
    if path is None:
        raise ClinlabError(
            "There is no terminology to link to. Set kb.path to your file, or choose a named one: "
            "kb=hpo, kb=medic or kb=ctd."
        )
    format = format_of(path, settings)
    if format == "omop" and settings.umls.path:
        raise ClinlabError("UMLS does not have OMOP's concept ids, so it can add no aliases. Unset kb.umls.path.")
    return find_mrconso(path) if format == "umls" else path, format


def _parse(path: Path, format: Format, settings: TerminologySettings) -> Terminology:
    readers: dict[str, Callable[[Path], Collector]] = {
        "obo": read_obo,
        "medic": read_medic,
        "ctd": read_ctd,
        "jsonl": read_jsonl,
        "umls": lambda file: read_umls(file, settings.umls),
        "rf2": lambda release: read_rf2(release_files(release, "rf2")),
        "omop": lambda release: read_omop(release_files(release, "omop")),
        **dict.fromkeys(
            ["table", "gazetteer"], lambda file: read_terms_table(file, settings.columns, settings.separator)
        ),
    }
    collector = readers[format](path)
    concepts = list(collector.concepts())
    left_out = dict(+collector.left_out)
    if not concepts:
        unread = f" Left out: {_listed(left_out)}." if left_out else ""
        raise ClinlabError(f"{path}, read as {format}, holds no concepts.{unread} Check kb.path and kb.format.")
    return Terminology(concepts, left_out=left_out)


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{what.replace('_', ' ')} ({count:,})" for what, count in counts.items())


def _staged(cache: StageCache | None, stage: str, key: object, make: Callable[[], Terminology]) -> Terminology:
    if cache is None:
        return make()
    made = []

    def build(folder: Path) -> None:
        made.append(make())
        save_terminology(made[0], folder / _FILE)

    folder = cache.stage(stage, _VERSION, key, build)
    return made[0] if made else restore_terminology(folder / _FILE)


def _digest_release(path: Path, format: Format) -> str:
    """The hash of the files that are read, and not of the gigabytes of relationships beside them."""
    if path.is_file() and path.name.lower().endswith(ARCHIVES):
        return _digest(path)
    files = sorted(release_files(path, format).items())
    return digest(
        [(role, [_digest(Path(source.location)) for source in sources]) for role, sources in files if sources]
    )


def _digest(path: Path) -> str:
    if path.is_file() and (status := path.stat()).st_size > _LARGE_BYTES:
        # Hashing the gigabytes of UMLS again for each point of a sweep would take longer than the point.
        return _digest_once(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return digest_input(path)


@lru_cache
def _digest_once(path: Path, *_stamp: int) -> str:
    return digest_input(path)
