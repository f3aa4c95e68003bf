"""SNOMED CT in Release Format 2: a description file, with the other files of its release where they are at hand."""

import logging
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from clinlab.core.errors import ClinlabError
from clinlab.corpus.sources import SourceFile, as_source, walk
from clinlab.corpus.tables import plain_name
from clinlab.terminology.concepts import ConceptCollector
from clinlab.terminology.readers._releases import RELEASE_SUFFIXES, ReleaseFiles, ReleaseReader, checked_id, read_fields
from clinlab.terminology.row_filter import NOT_CHOSEN, Cell, RowFilter, Where
from clinlab.terminology.settings import TerminologySettings

_DESCRIPTION_FIELDS = ("conceptId", "typeId", "term")
_RELATIONSHIP_FIELDS = ("sourceId", "typeId", "destinationId")
_LABELS = {"module": "moduleId", "language": "languageCode"}
_IS_A = "116680003"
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
    # These are the inferred relationships. The stated ones have a file of another name.
    "relationships": r"sct2_relationship_",
    "dialects": r"der2_crefset_[a-z]*language",
    "associations": r"der2_crefset_[a-z]*association",
}
_RELEASE_TYPE = re.compile("snapshot|full|delta")

logger = logging.getLogger(__name__)


class _State(NamedTuple):
    time: str
    active: bool
    kind: str
    labels: Mapping[str, str]


_Version = tuple[_State, str, str]
"""One row: its state, what it is about, and its value."""
_Versions = dict[str, _Version]
_Member = tuple[str, str, str]


class Rf2Reader(ReleaseReader):
    """Reads the active concepts and descriptions. The name is the preferred term, and the type is the semantic tag."""

    kind = "rf2"
    headings = (*_VERSION_FIELDS, *_DESCRIPTION_FIELDS)
    own_columns: ClassVar = {"code": "conceptId", "term": "term"}
    umls_sources = ("SNOMEDCT_US",)
    main_role = "descriptions"
    main_file = "sct2_Description file"
    hierarchy_role = "relationships"
    reads_inner_zips = True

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
        return _read_release(self.files(path), settings.where)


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


def _read_release(files: Mapping[str, Sequence[SourceFile]], where: Where) -> ConceptCollector:
    main = files["descriptions"][0]
    if all(map(_is_delta, files["descriptions"])):
        raise ClinlabError(
            f"{main} is a Delta file of SNOMED CT, which holds only what changed. "
            "Give the Snapshot or the Full release."
        )
    rows = RowFilter(where, ["semantic_tag", "module", "language", "dialect"], main)
    collector = ConceptCollector()
    collector.has_exact_parents = True
    labels = [heading for column, heading in _LABELS.items() if column in rows.columns]
    versions = _latest(files.get("concepts", ()), ("id", "definitionStatusId", "id"), labels={"moduleId"} & {*labels})
    concepts = {code: state for state, code, _ in versions.values()}
    del versions
    descriptions = _current(_latest(files["descriptions"], _DESCRIPTION_FIELDS, labels=labels), concepts, collector)
    described = {code for _, code, _ in descriptions.values()}
    members = list(_members(files.get("dialects", ()), "acceptabilityId", descriptions))
    if rows.columns:
        chosen = _chosen(descriptions, concepts, members, rows)
        collector.left_out[NOT_CHOSEN] = len(descriptions) - len(chosen)
    else:
        chosen = descriptions
    dialects = next((values for name, values in where.items() if plain_name(name) == "dialect"), None)
    _add_descriptions(collector, chosen, _preferred(members, descriptions, dialects or ()))
    if rows.columns:
        # The full name that has the tag may be in a language that was not chosen.
        for code, tags in _semantic_tags(descriptions).items():
            if code in collector:
                collector.add(code, [], tags)
    del members, descriptions, chosen
    collector.left_out["concepts_without_a_name"] = sum(
        state.active and code not in described for code, state in concepts.items()
    )
    collector.add_successors(_successors(files.get("associations", ()), concepts))
    for state, code, parent in _latest(files.get("relationships", ()), _RELATIONSHIP_FIELDS, only=_IS_A).values():
        if state.active:
            collector.add_parents(code, [parent])
    if unknown := len(described - concepts.keys()):
        # The descriptions of a retired concept stay active, so only a concept file can tell.
        logger.warning(
            "No sct2_Concept file says whether %d of the concepts in %s are active, so they are kept. "
            "To leave out retired ones, give the folder of the whole release, with the International Edition in it.",
            unknown,
            main,
        )
    return collector


def _current(versions: _Versions, concepts: Mapping[str, _State], collector: ConceptCollector) -> _Versions:
    """The active full names and synonyms of the concepts that are not known to be retired."""
    current = {}
    for key, version in versions.items():
        state, code, _ = version
        if not state.active:
            collector.left_out["inactive_descriptions"] += 1
        elif code in concepts and not concepts[code].active:
            collector.left_out["descriptions_of_inactive_concepts"] += 1
        elif state.kind == _DEFINITION:
            collector.left_out["definitions"] += 1
        else:
            current[key] = version
    return current


def _semantic_tags(descriptions: _Versions) -> dict[str, tuple[str, ...]]:
    tags: dict[str, tuple[str, ...]] = defaultdict(tuple)
    for state, code, term in descriptions.values():
        if state.kind == _FULL_NAME and (tag := _TAG.search(term.strip())):
            tags[code] += (tag[1],)
    return dict(tags)


def _chosen(
    descriptions: _Versions, concepts: Mapping[str, _State], members: Iterable[_Member], rows: RowFilter
) -> _Versions:
    """The descriptions that kb.where keeps. The tag and the module are those of the description's concept."""
    tags = _semantic_tags(descriptions)
    dialects: dict[str, tuple[str, ...]] = defaultdict(tuple)
    for key, dialect, _ in members if "dialect" in rows.columns else ():
        dialects[key] += (dialect,)
    chosen = {}
    for key, version in descriptions.items():
        state, code, _ = version
        cells: dict[str, Cell] = {
            "semantic_tag": tags.get(code, ()),
            "module": concepts.get(code, state).labels.get("moduleId", ""),
            "language": state.labels.get("languageCode", ""),
            "dialect": dialects.get(key, ()),
        }
        if rows.keeps(cells.__getitem__):
            chosen[key] = version
    rows.check()
    return chosen


def _add_descriptions(collector: ConceptCollector, descriptions: _Versions, preferred: Iterable[str]) -> None:
    for key in preferred:
        if key in descriptions:
            _, code, term = descriptions[key]
            collector.add(code, [term], preferred=True)
    full_names: dict[str, list[str]] = defaultdict(list)
    for state, code, term in descriptions.values():
        if state.kind == _FULL_NAME:
            full_names[code].append(name := term.strip())
            tag = _TAG.search(name)
            collector.add(code, [name[: tag.start()] if tag else name], [tag[1]] if tag else [], preferred=True)
    for state, code, term in descriptions.values():
        if state.kind != _FULL_NAME and term not in full_names.get(code, ()):
            collector.add(code, [term])


def _latest(
    sources: Iterable[SourceFile],
    fields: tuple[str, str, str],
    about: Container[str] | None = None,
    *,
    only: str | None = None,
    labels: Collection[str] = (),
) -> _Versions:
    """For each id, its row with the latest time. `fields` name what a row is about, its kind and its value.

    With `about`, only the rows about one of those ids are kept. With `only`, just the rows of that kind are, and their
    values are ids. `labels` are further columns with few values, which the rows' states hold.
    """
    latest: _Versions = {}
    # Millions of rows share a few hundred of these, so each is checked and kept once.
    states: dict[tuple[str, ...], _State] = {}
    names = ["id", fields[0], fields[2], "effectiveTime", "active", fields[1], *labels]
    for source in sources:
        for line, cells in read_fields(source, names):
            key, subject, value = cells[:3]
            state = states.get(cells[3:])
            if state is None:
                state = states[cells[3:]] = _state(cells[3:], labels, source, line)
            if only and state.kind != only:
                continue
            subject = checked_id(subject, source, line)
            if about is None or subject in about:
                if about is None:
                    key = checked_id(key, source, line)
                    value = checked_id(value, source, line) if only else value
                else:
                    # A member of a reference set has a UUID, which no spreadsheet changes, and one of few values.
                    value = sys.intern(value)
                if key not in latest or state.time >= latest[key][0].time:
                    latest[key] = state, subject, value
    return latest


def _state(cells: Sequence[str], labels: Iterable[str], source: SourceFile, line: int) -> _State:
    time, active, kind, *others = map(str.strip, cells)
    if active not in ("0", "1") or not re.fullmatch(r"(\d{8})?", time):
        raise ClinlabError(
            f"{source}, line {line}: expected an effectiveTime such as 20240131, and 0 or 1 under active. "
            "Use the file from the release as it is."
        )
    return _State(
        time or _UNPUBLISHED, active == "1", checked_id(kind, source, line), dict(zip(labels, others, strict=True))
    )


def _members(sources: Iterable[SourceFile], value: str, about: Container[str]) -> Iterator[_Member]:
    """The active members of reference sets: the component, the set, and what the set says of it."""
    for state, component, said in _latest(sources, ("referencedComponentId", "refsetId", value), about).values():
        if state.active:
            yield component, state.kind, said.strip()


def _preferred(members: Iterable[_Member], descriptions: _Versions, chosen: Sequence[str]) -> Iterator[str]:
    """The ids of the synonyms that each dialect prefers: the chosen dialects, or else national ones first, by size."""
    dialects = defaultdict(list)
    for key, dialect, acceptability in members:
        if acceptability == _PREFERRED and descriptions[key][0].kind != _FULL_NAME:
            dialects[dialect].append(key)
    national = sorted(dialects.keys() - _INTERNATIONAL_DIALECTS, key=lambda dialect: (-len(dialects[dialect]), dialect))
    for dialect in chosen or (*national, *_INTERNATIONAL_DIALECTS):
        yield from dialects[dialect]


def _successors(sources: Iterable[SourceFile], concepts: Mapping[str, _State]) -> dict[str, set[str]]:
    """For each retired concept, those that have replaced it, or that were found to be the same."""
    successors: dict[str, set[str]] = {code: set() for code, state in concepts.items() if not state.active}
    for code, kind, target in _members(sources, "targetComponentId", successors):
        if kind in _SAME_AS_OR_REPLACED_BY:
            successors[code].add(target)
    return successors
