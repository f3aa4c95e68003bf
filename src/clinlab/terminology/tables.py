"""Terminologies that are tables: any list of codes and terms, the gazetteer of SympTEMIST, and CTD's vocabularies."""

import re
from pathlib import Path

from clinlab.corpus.tables import Row, read_table
from clinlab.store.errors import ClinlabError
from clinlab.terminology.codes import without_marks
from clinlab.terminology.concepts import Collector
from clinlab.terminology.settings import Columns

# fmt: off
HEADINGS = {
    "code": ["code", "concept_id", "concept_code", "cui", "sctid", "icd10", "icd10_code", "icd_code", "icd", "id",
             "identifier", "código", "codigo", "kode"],
    "term": ["term", "name", "canonical_name", "preferred_term", "preferred_name", "preferred_label", "concept_name",
             "label", "display", "title", "description", "long_description", "text", "alias", "synonym", "término",
             "descripción", "bezeichnung", "libellé"],
    "synonyms": ["synonyms", "aliases", "synonym", "alias"],
    "type": ["semantic_tag", "semantic_type", "semantic_types", "type", "types"],
    "preferred": ["mainterm", "preferred", "is_preferred"],
    "alternative_ids": ["alternative_ids", "alt_ids", "alt_id"],
}
# fmt: on
_CTD = {
    "code": ["DiseaseID", "ChemicalID"],
    "term": ["DiseaseName", "ChemicalName"],
    "synonyms": ["Synonyms", "MESHSynonyms"],
    "type": ["SlimMappings"],
    "alternative_ids": ["AltDiseaseIDs"],
}
_YES = re.compile(r"1(?:[.,]0+)?(?:e\+0+)?|y|yes|t|true|x|preferred|pt|verdadero|wahr|vrai", re.IGNORECASE)


def read_terms_table(path: Path, columns: Columns, separator: str) -> Collector:
    """One row for each concept or for each term. Rows with the same code make one concept."""
    given = {column: [heading] for column, heading in columns if heading}
    # A heading that the user has assigned must not be taken for another column first.
    headings = given | {column: usual for column, usual in HEADINGS.items() if column not in given}
    try:
        return _collect(path, headings, list(dict.fromkeys(["code", "term", *given])), separator)
    except ClinlabError as error:
        if "has no header" not in str(error):
            raise
        raise ClinlabError(f"{error} Or give its headings as kb.columns.code and kb.columns.term.") from None


def read_ctd(path: Path) -> Collector:
    return _collect(path, _CTD, ["code", "term"], "|")


def _collect(path: Path, headings: dict[str, list[str]], required: list[str], separator: str) -> Collector:
    collector = Collector()
    for row in read_table(path, headings, required, comment="#"):
        code, aliases = row.code("code"), [row["term"], *_values(row, "synonyms", separator)]
        if not code or not any(aliases):
            raise ClinlabError(
                f"{row.where}: the {'term' if code else 'code'} is empty. Fill it in (a merged cell counts for its "
                "first row alone), or delete the row."
            )
        others = row.codes("alternative_ids", separator) if row["alternative_ids"] else ()
        preferred = bool(_YES.fullmatch(row["preferred"]) if "preferred" in row else row["term"])
        collector.add(without_marks(code), aliases, _values(row, "type", separator), others, preferred=preferred)
    return collector


def _values(row: Row, column: str, separator: str) -> list[str]:
    cell = row[column]
    # In a spreadsheet, people also put each value on a line of its own.
    return cell.replace("\n", separator).split(separator) if cell else []
