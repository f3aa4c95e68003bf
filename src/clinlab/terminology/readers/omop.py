"""The vocabularies of the OMOP common data model, as Athena delivers them."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar

from clinlab.core.errors import ClinlabError
from clinlab.core.hashing import digest
from clinlab.corpus.cells import is_missing
from clinlab.corpus.sources import SourceFile
from clinlab.corpus.tables import open_table, plain_name
from clinlab.terminology.concepts import ConceptCollector
from clinlab.terminology.readers._releases import ReleaseFiles, ReleaseReader, checked_id, read_fields
from clinlab.terminology.row_filter import NOT_CHOSEN, RowFilter, Where
from clinlab.terminology.settings import TerminologySettings

_ROLES = {
    "concept": "concepts",
    "concept_synonym": "synonyms",
    "concept_relationship": "relationships",
    "concept_ancestor": "ancestors",
}
"""The role of each table that is read, by the name of its file."""
_IS_A, _MAPS_TO, _REPLACED_BY = "Is a", "Maps to", "Concept replaced by"
_ONE_STEP = re.compile(r"\s*[01](?:[.,]0+)?(?:[eE]\+0+)?\s*")
_NOT_STANDARD = "concepts_that_are_not_standard"

_Targets = dict[str, tuple[str, ...]]


class OmopReader(ReleaseReader):
    """Reads the valid standard concepts by concept_id, with their domain as the type."""

    kind = "omop"
    headings = ("concept_id", "concept_name", "domain_id", "vocabulary_id", "invalid_reason")
    own_columns: ClassVar = {"code": "concept_id", "term": "concept_name"}
    main_role = "concepts"
    main_file = "CONCEPT.csv"

    def by_role(self, files: Iterable[SourceFile], path: Path) -> ReleaseFiles:
        found: ReleaseFiles = {}
        for file in files:
            if role := _ROLES.get(file.stem.lower()):
                found.setdefault(role, []).append(file)
        if len(found.get("concepts", ())) > 1:
            raise ClinlabError(f"{path} holds several CONCEPT files. Name the folder of one download.")
        return found

    def locate(self, path: Path, settings: TerminologySettings) -> Path:
        if settings.umls.path:
            raise ClinlabError("UMLS does not have OMOP's concept ids, so it can add no aliases. Unset kb.umls.path.")
        return path

    def hashes(self, path: Path) -> dict[str, str]:
        # A stored run with the bare hash linked to every valid concept, so it must not pass for a run of this reader.
        return {name: digest(content, "standard concepts") for name, content in super().hashes(path).items()}

    def read(self, path: Path, settings: TerminologySettings) -> ConceptCollector:
        files = self.files(path)
        collector = _read_concepts(files["concepts"][0], settings.where)
        collector.has_omop_ids = collector.has_exact_parents = True
        for source in files.get("synonyms", ()):
            for line, (written, name) in read_fields(source, ["concept_id", "concept_synonym_name"]):
                if (code := checked_id(written, source, line)) in collector:
                    collector.add(code, [name])
                else:
                    collector.left_out["synonyms_of_retired_or_absent_concepts"] += 1
        _read_relationships(collector, files.get("relationships", ()))
        _read_ancestors(collector, files.get("ancestors", ()))
        return collector


def _is_empty(cell: str) -> bool:
    return not cell or is_missing(cell.strip()) or cell == "NA"


def _read_concepts(source: SourceFile, where: Where) -> ConceptCollector:
    collector = ConceptCollector()
    headings = open_table(source, {name: [name] for name in OmopReader.headings}).names
    rows = RowFilter(where, headings, source)
    standard = next((heading for heading in headings if plain_name(heading) == "standardconcept"), None)
    only_standard = [standard] if standard and not rows.names(standard) else []
    needed = ["concept_id", "concept_name", "domain_id", "invalid_reason", *only_standard]
    places = {column: place for place, column in enumerate(rows.columns, len(needed))}
    has_concepts = False
    for line, cells in read_fields(source, [*needed, *rows.columns], optional=1):
        chosen = not places or rows.keeps(lambda column: _value(cells[places[column]]))  # noqa: B023
        if not _is_empty(cells[3]):
            if cells[3][0].isdigit():
                raise ClinlabError(
                    f"{source}, line {line}: the column invalid_reason holds a number, so the cells have moved. "
                    "Remove any tab from the concept's name."
                )
            collector.left_out["retired_concepts"] += 1
        elif not chosen:
            collector.left_out[NOT_CHOSEN] += 1
        elif only_standard and cells[4].strip().upper() != "S":
            collector.left_out[_NOT_STANDARD] += 1
        else:
            collector.add(checked_id(cells[0], source, line), [cells[1]], [cells[2]], preferred=True)
            has_concepts = True
    rows.check()
    if collector.left_out[_NOT_STANDARD] and not has_concepts:
        raise ClinlabError(
            f"None of the chosen concepts of {source} is a standard concept. To keep the others, set "
            "kb.where.standard_concept=null."
        )
    return collector


def _value(cell: str) -> str:
    return "" if _is_empty(cell) else cell


def _read_relationships(collector: ConceptCollector, sources: Sequence[SourceFile]) -> None:
    """Read the hierarchy, and let the id of a retired or non-standard concept lead to the one that stands for it."""
    targets: dict[str, _Targets] = {_MAPS_TO: {}, _REPLACED_BY: {}}
    for source in sources:
        names = ["concept_id_1", "concept_id_2", "relationship_id", "invalid_reason"]
        for line, (first, second, relationship, reason) in read_fields(source, names, optional=1):
            kind = relationship.strip().replace("\xa0", " ")
            if (kind != _IS_A and kind not in targets) or first == second or not _is_empty(reason):
                continue
            code, other = checked_id(first, source, line), checked_id(second, source, line)
            if kind == _IS_A:
                collector.add_parents(code, [other])
            elif code not in collector and other not in (known := targets[kind].get(code, ())):
                targets[kind][code] = (*known, other)
    successors = targets[_MAPS_TO]
    for code, replacements in targets[_REPLACED_BY].items():
        is_mapped = any(other in collector for other in successors.get(code, ()))
        if not is_mapped or all(other in collector for other in replacements):
            successors[code] = replacements
    collector.add_successors(successors)


def _read_ancestors(collector: ConceptCollector, sources: Sequence[SourceFile]) -> None:
    """Add the steps of OMOP's hierarchy that are not named "Is a", such as those from a drug to its ingredients."""
    for source in sources:
        names = ["ancestor_concept_id", "descendant_concept_id", "min_levels_of_separation"]
        for line, (above, below, levels) in read_fields(source, names):
            # A step between equivalent concepts of two vocabularies counts as no level.
            if _ONE_STEP.fullmatch(levels) and above != below:
                collector.add_parents(checked_id(below, source, line), [checked_id(above, source, line)])
