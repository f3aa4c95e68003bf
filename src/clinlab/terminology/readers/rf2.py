"""SNOMED CT in Release Format 2: a description file, with the other files of its release where they are at hand."""

import logging
import re
import sys
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from clinlab.core.errors import ClinlabError
from clinlab.corpus.sources import SourceFile, as_source, walk
from clinlab.terminology.concepts import ConceptCollector
from clinlab.terminology.readers._releases import RELEASE_SUFFIXES, ReleaseFiles, ReleaseReader, checked_id, read_fields
from clinlab.terminology.settings import TerminologySettings
from clinlab.terminology.status import find_replacements

_DESCRIPTION_FIELDS = ("conceptId", "typeId", "term")
_VERSION_FIELDS = ("id", "effectiveTime", "active")
_FULL_NAME, _DEFINITION = "900000000000003001", "900000000000550004"
_PREFERRED = "900000000000548007"
_INTERNATIONAL_DIALECTS = ("900000000000509007", "900000000000508004")
"""US English, and then British English."""
_SAME_AS_OR_REPLACED_BY = ("900000000000527005", "900000000000526001")
_TAG = re.compile(r"\(([^()]+)\)$")
_UNPUBLISHED = "99999999"

# How the files' names begin, after the x or z of a release that is not final.
_NAMES = {
    "descriptions": r"sct2_description_",
    "concepts": r"sct2_concept_",
    "dialects": r"der2_crefset_[a-z]*language",
    "associations": r"der2_crefset_[a-z]*association",
}
_RELEASE_TYPE = re.compile("snapshot|full|delta")

logger = logging.getLogger(__name__)


class _State(NamedTuple):
    time: str
    active: bool
    kind: str


_Version = tuple[_State, str, str]
"""One row: its state, what it is about, and its value."""


class Rf2Reader(ReleaseReader):
    """Reads the active concepts and descriptions. The name is the preferred term, and the type is the semantic tag."""

    kind = "rf2"
    headings = (*_VERSION_FIELDS, *_DESCRIPTION_FIELDS)
    own_columns: ClassVar = {"code": "conceptId", "term": "term"}
    umls_sources = ("SNOMEDCT_US",)
    main_role = "descriptions"
    main_file = "sct2_Description file"

    def by_role(self, files: Iterable[SourceFile], path: Path) -> ReleaseFiles:
        return _by_role(files)

    def files_around(self, main: Path) -> ReleaseFiles:
        """Those whose names end in the same namespace and date as that of the description file."""
        folder = main.absolute().parent
        around: Iterable[SourceFile]
        if folder.name.lower() == "terminology" and folder.parent.name.lower() in ("snapshot", "full"):
            around = walk(folder.parent, RELEASE_SUFFIXES)
        else:
            around = (as_source(file) for file in sorted(folder.glob("*2_*.txt*")) if file.is_file())
        release = as_source(main).stem.split("_")[3:]
        return _by_role(file for file in around if file.stem.split("_")[3:] == release)

    def read(self, path: Path, settings: TerminologySettings) -> ConceptCollector:
        return _read_release(self.files(path))


def _by_role(sources: Iterable[SourceFile]) -> dict[str, list[SourceFile]]:
    """The files to read, by their role. A file's Snapshot version is preferred, then Full, then Delta."""
    versions: dict[tuple[str, str], list[SourceFile]] = defaultdict(list)
    for source in sources:
        name = source.stem.lower()
        for role in (role for role, pattern in _NAMES.items() if re.match(f"[xz]?{pattern}", name)):
            versions[role, _RELEASE_TYPE.sub("", name)].append(source)
    files = defaultdict(list)
    for (role, _), same in sorted(versions.items()):
        files[role].append(min(same, key=lambda source: (_is_delta(source), "full" in source.name.lower())))
    return dict(files)


def _is_delta(source: SourceFile) -> bool:
    return "delta" in source.name.lower()


def _read_release(files: Mapping[str, Sequence[SourceFile]]) -> ConceptCollector:
    if all(map(_is_delta, files["descriptions"])):
        raise ClinlabError(
            f"{files['descriptions'][0]} is a Delta file of SNOMED CT, which holds only what changed. "
            "Give the Snapshot or the Full release."
        )
    collector = ConceptCollector()
    versions = _latest(files.get("concepts", ()), ("id", "definitionStatusId", "id"))
    concepts = {code: state.active for state, code, _ in versions.values()}
    synonyms: dict[str, tuple[str, str]] = {}
    full_names: dict[str, list[str]] = defaultdict(list)
    for key, ((_, active, kind), code, term) in _latest(files["descriptions"], _DESCRIPTION_FIELDS).items():
        if not active:
            collector.left_out["inactive_descriptions"] += 1
        elif not concepts.get(code, True):
            collector.left_out["descriptions_of_inactive_concepts"] += 1
        elif kind == _DEFINITION:
            collector.left_out["definitions"] += 1
        elif kind == _FULL_NAME:
            full_names[code].append(term.strip())
        else:
            synonyms[key] = code, term
    for key in _preferred(files.get("dialects", ()), synonyms):
        code, term = synonyms[key]
        collector.add(code, [term], preferred=True)
    for code, names in full_names.items():
        for name in names:
            tag = _TAG.search(name)
            collector.add(code, [name[: tag.start()] if tag else name], [tag[1]] if tag else [], preferred=True)
    for code, term in synonyms.values():
        if term not in full_names.get(code, ()):
            collector.add(code, [term])
    collector.left_out["concepts_without_a_name"] = sum(concepts[code] and code not in collector for code in concepts)
    collector.add_retired_ids(_retired_ids(files.get("associations", ()), concepts))
    if unknown := len({code for code, _ in synonyms.values()}.union(full_names) - concepts.keys()):
        # The descriptions of a retired concept stay active, so only a concept file can tell.
        logger.warning(
            "No sct2_Concept file says whether %d of the concepts in %s are active, so they are kept. "
            "To leave out retired ones, give the folder of the whole release, with the International Edition in it.",
            unknown,
            files["descriptions"][0],
        )
    return collector


def _latest(
    sources: Iterable[SourceFile], fields: tuple[str, str, str], about: Container[str] | None = None
) -> dict[str, _Version]:
    """For each id, its row with the latest time. `fields` name what a row is about, its kind and its value.

    With `about`, only the rows about one of those ids are kept.
    """
    latest: dict[str, _Version] = {}
    # Millions of rows share a few hundred of these, so each is checked and kept once.
    states: dict[tuple[str, str, str], _State] = {}
    for source in sources:
        for line, (key, time, active, subject, kind, value) in read_fields(source, [*_VERSION_FIELDS, *fields]):
            state = states.get((time, active, kind))
            if state is None:
                state = states[time, active, kind] = _state(time.strip(), active.strip(), kind, source, line)
            subject = checked_id(subject, source, line)
            if about is None or subject in about:
                if about is None:
                    key = checked_id(key, source, line)
                else:
                    # A member of a reference set has a UUID, which no spreadsheet changes, and one of few values.
                    value = sys.intern(value)
                if key not in latest or state.time >= latest[key][0].time:
                    latest[key] = state, subject, value
    return latest


def _state(time: str, active: str, kind: str, source: SourceFile, line: int) -> _State:
    if active not in ("0", "1") or not re.fullmatch(r"(\d{8})?", time):
        raise ClinlabError(
            f"{source}, line {line}: expected an effectiveTime such as 20240131, and 0 or 1 under active. "
            "Use the file from the release as it is."
        )
    return _State(time or _UNPUBLISHED, active == "1", checked_id(kind, source, line))


def _members(sources: Iterable[SourceFile], value: str, about: Container[str]) -> Iterator[tuple[str, str, str]]:
    """The active members of reference sets: the component, the set, and what the set says of it."""
    for state, component, said in _latest(sources, ("referencedComponentId", "refsetId", value), about).values():
        if state.active:
            yield component, state.kind, said.strip()


def _preferred(sources: Iterable[SourceFile], synonyms: Container[str]) -> Iterator[str]:
    """The ids of the synonyms that each dialect prefers. A national edition's dialects come first, by their size."""
    dialects = defaultdict(list)
    for key, dialect, acceptability in _members(sources, "acceptabilityId", synonyms):
        if acceptability == _PREFERRED:
            dialects[dialect].append(key)
    national = sorted(dialects.keys() - _INTERNATIONAL_DIALECTS, key=lambda dialect: (-len(dialects[dialect]), dialect))
    for dialect in (*national, *_INTERNATIONAL_DIALECTS):
        yield from dialects[dialect]


def _retired_ids(sources: Iterable[SourceFile], concepts: Mapping[str, bool]) -> dict[str, list[str]]:
    """For each concept, the retired ones that it alone has replaced, or that were found to be the same."""
    successors: dict[str, set[str]] = {code: set() for code, active in concepts.items() if not active}
    for code, kind, target in _members(sources, "targetComponentId", successors):
        if kind in _SAME_AS_OR_REPLACED_BY:
            successors[code].add(target)
    retired_ids = defaultdict(list)
    for code, replacement in find_replacements(successors).items():
        retired_ids[replacement].append(code)
    return retired_ids
