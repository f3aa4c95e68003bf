"""Finding the reader for a terminology's files. A known format that has no reader is refused by name."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from clinlab.core.errors import ClinlabError
from clinlab.corpus.readers.base import Match
from clinlab.corpus.sources import SourceFile, as_source, holds_several
from clinlab.corpus.tables import find_table, plain_name
from clinlab.terminology.readers.base import TERMINOLOGY_READERS, TerminologyReader
from clinlab.terminology.settings import TerminologySettings

_PLAIN_TABLE = "table"
_HEAD_BYTES = 2**14
_RF2_PART = "a file of SNOMED CT RF2 without terms. Give the release's folder or zip, or its sct2_Description file"
_OMOP_PART = "an OMOP table other than CONCEPT. Give Athena's folder or zip, or its CONCEPT.csv"
# The headings of tables that belong to a release and hold no terms, or none that clinlab reads.
_UNSUPPORTED_TABLES = {
    ("effectiveTime", "moduleId", "definitionStatusId"): _RF2_PART,
    ("effectiveTime", "moduleId", "referencedComponentId"): _RF2_PART,
    ("effectiveTime", "moduleId", "sourceId"): _RF2_PART,
    ("DescriptionStatus", "InitialCapitalStatus"): "SNOMED CT in Release Format 1. Give a release in RF2",
    ("ConceptStatus", "CTV3ID"): "SNOMED CT in Release Format 1. Give a release in RF2",
    ("concept_synonym_name", "language_concept_id"): _OMOP_PART,
    ("concept_id_1", "concept_id_2"): _OMOP_PART,
    ("ancestor_concept_id", "descendant_concept_id"): _OMOP_PART,
}
# What the first lines of each format hold.
_UNSUPPORTED_FORMATS = {
    r"<ICD10PCS\.": "the XML of ICD-10-PCS",
    r"<(?:Descriptor|Supplemental)RecordSet\b|^\*NEWRECORD": "MeSH in XML or ASCII",
    r"<rdf:RDF\b|<Ontology\b|^@prefix\s|^Prefix\(": "OWL or RDF",
    r'"resourceType"\s*:|xmlns="http://hl7.org/fhir"': "a FHIR resource",
    r'"graphs"\s*:': "OBO Graphs JSON",
    r"\A\s*<[?!\w]": "XML or HTML",
    r"\A\d{8}\$[^$]+\$": "MedDRA's ASCII format",
    r"\A(?:00001 001 {5}0|0016070) \S": "a list of the codes of ICD-10-PCS",
}


def load_terminology_reader(format: str) -> TerminologyReader:
    reader = TERMINOLOGY_READERS.load(format)()
    reader.kind = format
    return reader


def choose_reader(path: Path, settings: TerminologySettings) -> TerminologyReader:
    """By kb.format, or else by the file's name, its headings, and last the named terminology's usual format."""
    readers = [load_terminology_reader(format) for format in TERMINOLOGY_READERS.kinds()]
    reader = load_terminology_reader(settings.format) if settings.format else _by_name(path, readers, settings.kind)
    if reader is None or reader.reads_columns:
        reader = _by_headings(as_source(path), readers, settings) or reader
    if reader is None:
        _refuse_unsupported_format(as_source(path))
        reader = next((each for each in readers if settings.kind in each.default_for), None)
    if reader is None:
        formats = ", ".join(each.kind for each in readers)
        raise ClinlabError(f"The name of {path} does not settle its format. Set kb.format to one of: {formats}.")
    return reader


def _by_name(path: Path, readers: Sequence[TerminologyReader], named: str) -> TerminologyReader | None:
    if holds_several(path):
        if reader := _surest(readers, lambda each: each.recognise_release(path)):
            return reader
        raise ClinlabError(
            f"{path} is a folder or an archive, and not one release of SNOMED CT, OMOP, ICD-10-CM, ClaML or UMLS. "
            "Add the name of the terminology's file."
        )
    file = as_source(path)
    asked = [reader for reader in readers if file.suffix in reader.suffixes] or readers
    return _surest(asked, lambda each: each.recognise(file, named))


def _surest(
    readers: Sequence[TerminologyReader], ask: Callable[[TerminologyReader], Match]
) -> TerminologyReader | None:
    """The one reader that is surer than all the others, if there is one."""
    answers = [ask(reader) for reader in readers]
    best = max(answers)
    return readers[answers.index(best)] if best and answers.count(best) == 1 else None


def _by_headings(
    file: SourceFile, readers: Sequence[TerminologyReader], settings: TerminologySettings
) -> TerminologyReader | None:
    known = [*(reader.headings for reader in readers), *_UNSUPPORTED_TABLES]
    found: set[str] = set()
    # If the file is no table, its reader will say what is wrong with it.
    with suppress(ClinlabError):
        found = set(map(plain_name, find_table(file, {name: [name] for names in known for name in names}).names))
    chosen = {(column, plain_name(heading)) for column, heading in settings.columns if heading}
    for reader in readers:
        if reader.headings and found.issuperset(map(plain_name, reader.headings)):
            own = {(column, plain_name(heading)) for column, heading in reader.own_columns.items()}
            # A user who chooses other columns, such as OMOP's concept_code for the code, wants a plain table.
            return reader if chosen <= own else load_terminology_reader(_PLAIN_TABLE)
    for headings, what in _UNSUPPORTED_TABLES.items():
        if not chosen and found.issuperset(map(plain_name, headings)):
            raise ClinlabError(f"{file} is {what}.")
    return None


def _refuse_unsupported_format(file: SourceFile) -> None:
    head = file.head(_HEAD_BYTES)
    if re.search(r"<ICD10CM\.", head):
        raise ClinlabError(f"{file} is an index of ICD-10-CM. Give the tabular list in XML, or the release's zip.")
    for pattern, name in _UNSUPPORTED_FORMATS.items():
        if re.search(pattern, head, re.MULTILINE):
            raise ClinlabError(
                f"{file} is {name}, which clinlab does not read. Convert it to OBO, or to a table with the "
                "columns code and term."
            )
