"""The vocabularies of the OMOP common data model, as Athena delivers them."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from clinlab.core.errors import ClinlabError
from clinlab.corpus.cells import is_missing
from clinlab.corpus.sources import SourceFile
from clinlab.terminology.concepts import ConceptCollector
from clinlab.terminology.readers._releases import ReleaseFiles, ReleaseReader, checked_id, read_fields
from clinlab.terminology.settings import TerminologySettings

_ROLES = {"concept": "concepts", "concept_synonym": "synonyms"}
"""The role of each table that is read, by the name of its file."""


class OmopReader(ReleaseReader):
    """Reads the valid concepts by concept_id, standard or not, with their domain as the type."""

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

    def read(self, path: Path, settings: TerminologySettings) -> ConceptCollector:
        return _read_release(self.files(path))


def _read_release(files: Mapping[str, Sequence[SourceFile]]) -> ConceptCollector:
    collector = ConceptCollector()
    collector.has_omop_ids = True
    for source in files["concepts"]:
        fields = read_fields(source, ["concept_id", "concept_name", "domain_id", "invalid_reason"], optional=1)
        for line, (code, name, domain, reason) in fields:
            if is_missing(reason.strip()) or reason == "NA":
                collector.add(checked_id(code, source, line), [name], [domain], preferred=True)
            else:
                collector.left_out["retired_concepts"] += 1
    for source in files.get("synonyms", ()):
        for line, (written, name) in read_fields(source, ["concept_id", "concept_synonym_name"]):
            if (code := checked_id(written, source, line)) in collector:
                collector.add(code, [name])
            else:
                collector.left_out["synonyms_of_retired_or_absent_concepts"] += 1
    return collector
