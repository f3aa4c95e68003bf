"""Reading a terminology in any format, with the aliases that UMLS adds to it."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, get_args

from clinlab.corpus.sources import as_source, digest_input
from clinlab.corpus.tables import TABLE_SUFFIXES
from clinlab.store.cache import StageCache
from clinlab.store.errors import ClinlabError
from clinlab.terminology.concepts import Collector, Terminology
from clinlab.terminology.jsonl import read_jsonl
from clinlab.terminology.medic import read_medic
from clinlab.terminology.obo import read_obo
from clinlab.terminology.settings import Format, TerminologySettings
from clinlab.terminology.storage import restore_terminology, save_terminology
from clinlab.terminology.tables import read_ctd, read_terms_table
from clinlab.terminology.umls import extend, find_mrconso, find_mrsty, read_umls

_VERSION = 1
_FILE = "terminology.jsonl"
_LARGE_BYTES = 2**26
_BY_SUFFIX: dict[str, Format] = {".obo": "obo", ".rrf": "umls", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_BY_KIND: dict[str, Format] = {"hpo": "obo", "medic": "medic", "ctd": "ctd", "symptemist": "gazetteer"}
_UMLS_SOURCES = {"gazetteer": ["SNOMEDCT_US"], "medic": ["MSH", "OMIM"], "ctd": ["MSH", "OMIM"]}


def read_terminology(path: Path | str, format: Format | None = None, **options: Any) -> Terminology:
    """The concepts of a file. `options` are the other keys of `kb`: columns, separator and umls."""
    return load_terminology(TerminologySettings.model_validate({"path": path, "format": format, **options}))


def load_terminology(settings: TerminologySettings, cache: StageCache | None = None) -> Terminology:
    """The terminology at `settings.path`. With a cache, the same bytes are parsed only once."""
    path, format = _file(settings)
    hashes = hash_terminology(settings) if cache else {}
    umls = settings.umls.model_dump(exclude={"path"})
    options = (umls, hashes.get("umls_types")) if format == "umls" else (settings.columns, settings.separator)
    key = (hashes.get("terminology"), format, options)
    terminology = _staged(cache, "terminology", key, lambda: _parse(path, format, settings))
    if settings.umls.path and format != "umls":
        mrconso = find_mrconso(settings.umls.path)
        matching = settings.umls.model_copy(update={"sources": settings.umls.sources or _UMLS_SOURCES.get(format)})
        terminology = _staged(
            cache, "umls_aliases", (key, hashes.get("umls"), umls), lambda: extend(terminology, mrconso, matching)
        )
    return replace(terminology, name=path.name, stand_in=bool(re.search("stand[-_ ]?in[-_ ]", path.name.lower())))


def hash_terminology(settings: TerminologySettings) -> dict[str, str]:
    """A content hash for each file that loading reads."""
    path, format = _file(settings)
    files: dict[str, Path | None] = {"terminology": path}
    if format == "umls":
        files["umls_types"] = find_mrsty(path)
    elif settings.umls.path:
        files["umls"] = find_mrconso(settings.umls.path)
    return {name: _digest(file) for name, file in files.items() if file}


def _file(settings: TerminologySettings) -> tuple[Path, Format]:
    path = settings.path or (settings.umls.path if settings.format == "umls" else None)
    if path is None:
        raise ClinlabError(
            "There is no terminology to link to. Set kb.path to your file, or choose a named one: "
            "kb=hpo, kb=medic or kb=ctd."
        )
    format = settings.format or _format_of(path, settings.kind)
    return find_mrconso(path) if format == "umls" else path, format


def _format_of(path: Path, kind: str) -> Format:
    if path.is_dir():
        if any(path.glob("MRCONSO.RRF*")) or any(path.glob("META/MRCONSO.RRF*")):
            return "umls"
        raise ClinlabError(f"kb.path is the folder {path}. Add the name of the terminology's file.")
    source = as_source(path)
    name = source.name.lower()
    if source.suffix in _BY_SUFFIX:
        return _BY_SUFFIX[source.suffix]
    if source.suffix in (*TABLE_SUFFIXES, ".xls", ".ods"):
        if name.startswith("ctd_") or kind == "ctd":
            return "ctd"
        # The gazetteer's publisher spells it "gazetter".
        return "gazetteer" if "gazett" in name or kind == "symptemist" else "table"
    if re.match(r"medic(?![a-z])", name):
        return "medic"
    if kind in _BY_KIND:
        return _BY_KIND[kind]
    raise ClinlabError(
        f"The name of {path} does not settle its format. Set kb.format to one of: {', '.join(get_args(Format))}."
    )


def _parse(path: Path, format: Format, settings: TerminologySettings) -> Terminology:
    readers: dict[str, Callable[[Path], Collector]] = {
        "obo": read_obo,
        "medic": read_medic,
        "ctd": read_ctd,
        "jsonl": read_jsonl,
        "umls": lambda file: read_umls(file, settings.umls),
        **dict.fromkeys(
            ["table", "gazetteer"], lambda file: read_terms_table(file, settings.columns, settings.separator)
        ),
    }
    concepts = list(readers[format](path).concepts())
    if not concepts:
        raise ClinlabError(f"{path}, read as {format}, holds no concepts. Check kb.path and kb.format.")
    return Terminology(concepts)


def _staged(cache: StageCache | None, stage: str, key: object, make: Callable[[], Terminology]) -> Terminology:
    if cache is None:
        return make()
    made = []

    def build(folder: Path) -> None:
        made.append(make())
        save_terminology(made[0], folder / _FILE)

    folder = cache.stage(stage, _VERSION, key, build)
    return made[0] if made else restore_terminology(folder / _FILE)


def _digest(path: Path) -> str:
    if path.is_file() and (status := path.stat()).st_size > _LARGE_BYTES:
        # Hashing the gigabytes of UMLS again for each point of a sweep would take longer than the point.
        return _digest_once(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return digest_input(path)


@lru_cache
def _digest_once(path: Path, *_stamp: int) -> str:
    return digest_input(path)
