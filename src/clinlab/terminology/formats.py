"""Telling a terminology's format, and which files it is made of. A format that has no reader is refused by name."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import get_args

from clinlab.core.errors import ClinlabError
from clinlab.corpus.sources import SourceFile, as_source, holds_several, walk
from clinlab.corpus.tables import OTHER_SPREADSHEETS, TABLE_SUFFIXES, find_table, plain_name
from clinlab.terminology import omop, rf2
from clinlab.terminology.settings import Format, TerminologySettings

_BY_SUFFIX: dict[str, Format] = {".obo": "obo", ".rrf": "umls", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_BY_KIND: dict[str, Format] = {"hpo": "obo", "medic": "medic", "ctd": "ctd", "symptemist": "gazetteer"}
_SPREADSHEETS = (*TABLE_SUFFIXES, *OTHER_SPREADSHEETS)
_RELEASE_SUFFIXES = (".txt", ".csv", ".tsv")
_HEAD_BYTES = 2**14

# The headings that show whose table a file is, whatever its name.
_BY_HEADINGS: dict[Format, tuple[str, ...]] = {
    "rf2": (*rf2.VERSION_FIELDS, *rf2.DESCRIPTION_FIELDS),
    "omop": ("concept_id", "concept_name", "domain_id", "vocabulary_id", "invalid_reason"),
    "ctd": ("DiseaseName", "DiseaseID", "AltDiseaseIDs"),
}
_OWN_COLUMNS = {"rf2": {"code": "conceptid", "term": "term"}, "omop": {"code": "conceptid", "term": "conceptname"}}
_RF2_PART = "a file of SNOMED CT RF2 without terms. Give the release's folder or zip, or its sct2_Description file"
_OMOP_PART = "an OMOP table other than CONCEPT. Give Athena's folder or zip, or its CONCEPT.csv"
_UNREAD_TABLES = {
    ("effectiveTime", "moduleId", "definitionStatusId"): _RF2_PART,
    ("effectiveTime", "moduleId", "referencedComponentId"): _RF2_PART,
    ("effectiveTime", "moduleId", "sourceId"): _RF2_PART,
    ("DescriptionStatus", "InitialCapitalStatus"): "SNOMED CT in Release Format 1. Give a release in RF2",
    ("ConceptStatus", "CTV3ID"): "SNOMED CT in Release Format 1. Give a release in RF2",
    ("concept_synonym_name", "language_concept_id"): _OMOP_PART,
    ("concept_id_1", "concept_id_2"): _OMOP_PART,
    ("ancestor_concept_id", "descendant_concept_id"): _OMOP_PART,
}
_ALL_HEADINGS = {name: [name] for names in (*_BY_HEADINGS.values(), *_UNREAD_TABLES) for name in names}
# What the first lines of each format hold.
_UNREAD_FORMATS = {
    r"<ICD10(?:CM|PCS)\.": "the XML of ICD-10-CM or ICD-10-PCS",
    r"<ClaML\b": "ClaML",
    r"<(?:Descriptor|Supplemental)RecordSet\b|^\*NEWRECORD": "MeSH in XML or ASCII",
    r"<rdf:RDF\b|<Ontology\b|^@prefix\s|^Prefix\(": "OWL or RDF",
    r'"resourceType"\s*:|xmlns="http://hl7.org/fhir"': "a FHIR resource",
    r'"graphs"\s*:': "OBO Graphs JSON",
    r"\A\s*<[?!\w]": "XML or HTML",
    r"\A\d{8}\$[^$]+\$": "MedDRA's ASCII format",
    r"\A(?:\d{5} )?[A-Z]\d[\dA-Z ]{5} \S": "a fixed-width list of ICD-10 codes",
}


def format_of(path: Path, settings: TerminologySettings) -> Format:
    format = settings.format or _by_name(path, settings.kind)
    if format in ("table", "gazetteer", None):
        format = _by_headings(as_source(path), settings) or format
    if format is None:
        _refuse_unread_format(as_source(path))
        format = _BY_KIND.get(settings.kind)
    if format is None:
        raise ClinlabError(
            f"The name of {path} does not settle its format. Set kb.format to one of: {', '.join(get_args(Format))}."
        )
    return format


def release_files(path: Path, format: Format) -> dict[str, list[SourceFile]]:
    """The files of an RF2 or OMOP release that are read, by their role."""
    main, name = ("descriptions", "sct2_Description file") if format == "rf2" else ("concepts", "CONCEPT.csv")
    if not holds_several(path):
        return (_of_same_release(path) if format == "rf2" else {}) | {main: [as_source(path)]}
    files = _in_release(path, format)
    if main not in files:
        raise ClinlabError(f"{path} holds no {name}. Check kb.path.")
    return files


def _of_same_release(descriptions: Path) -> dict[str, list[SourceFile]]:
    """The RF2 files around a description file whose names end in the same namespace and date."""
    folder = descriptions.absolute().parent
    around: Iterable[SourceFile]
    if folder.name.lower() == "terminology" and folder.parent.name.lower() in ("snapshot", "full"):
        around = walk(folder.parent, _RELEASE_SUFFIXES)
    else:
        around = (as_source(file) for file in sorted(folder.glob("*2_*.txt*")) if file.is_file())
    release = as_source(descriptions).stem.split("_")[3:]
    return rf2.release_files(file for file in around if file.stem.split("_")[3:] == release)


def _in_release(path: Path, format: Format) -> dict[str, list[SourceFile]]:
    sources = walk(path, _RELEASE_SUFFIXES)
    if format == "rf2":
        return rf2.release_files(sources)
    files: dict[str, list[SourceFile]] = {}
    for source in sources:
        if role := omop.FILES.get(source.stem.lower()):
            files.setdefault(role, []).append(source)
    if len(files.get("concepts", ())) > 1:
        raise ClinlabError(f"{path} holds several CONCEPT files. Name the folder of one download.")
    return files


def _by_name(path: Path, kind: str) -> Format | None:
    if path.is_dir() and (any(path.glob("MRCONSO.RRF*")) or any(path.glob("META/MRCONSO.RRF*"))):
        return "umls"
    if holds_several(path):
        releases: list[Format] = ["rf2", "omop"]
        found = [format for format in releases if _in_release(path, format)]
        if len(found) != 1:
            raise ClinlabError(
                f"{path} is a folder or an archive, and not one release of SNOMED CT, OMOP or UMLS. "
                "Add the name of the terminology's file."
            )
        return found[0]
    source = as_source(path)
    name = source.name.lower()
    if source.suffix in _BY_SUFFIX:
        return _BY_SUFFIX[source.suffix]
    if source.suffix in _SPREADSHEETS:
        if name.startswith("ctd_") or kind == "ctd":
            return "ctd"
        # The gazetteer's publisher spells it "gazetter".
        return "gazetteer" if "gazett" in name or kind == "symptemist" else "table"
    return "medic" if re.match(r"medic(?![a-z])", name) and source.suffix not in (".xml", ".owl", ".json") else None


def _by_headings(source: SourceFile, settings: TerminologySettings) -> Format | None:
    found: set[str] = set()
    # What is wrong with a file that is no table, its reader will say.
    with suppress(ClinlabError):
        found = set(map(plain_name, find_table(source, _ALL_HEADINGS).names))
    chosen = {column: plain_name(heading) for column, heading in settings.columns if heading}
    for format, headings in _BY_HEADINGS.items():
        # With other columns than the format's own, such as concept_code for the code, it is read as a table.
        if found.issuperset(map(plain_name, headings)):
            return format if chosen.items() <= _OWN_COLUMNS.get(format, {}).items() else "table"
    for headings, what in _UNREAD_TABLES.items():
        if not chosen and found.issuperset(map(plain_name, headings)):
            raise ClinlabError(f"{source} is {what}.")
    return None


def _refuse_unread_format(source: SourceFile) -> None:
    head = source.head(_HEAD_BYTES)
    for pattern, name in _UNREAD_FORMATS.items():
        if re.search(pattern, head, re.MULTILINE):
            raise ClinlabError(
                f"{source} is {name}, which clinlab does not read. Convert it to OBO, or to a table with the "
                "columns code and term."
            )
