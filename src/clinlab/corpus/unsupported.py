"""Formats that clinlab does not read. Each is refused by name, with advice on how to convert it."""

import re
from typing import NamedTuple

from clinlab.core.errors import ClinlabError
from clinlab.corpus.sources import ARCHIVES, SourceFile
from clinlab.corpus.tables import OTHER_SPREADSHEETS, other_spreadsheet


class UnsupportedExport(NamedTuple):
    """A format without a reader: how to recognise it, and what its user can do."""

    name: str
    advice: str
    suffixes: tuple[str, ...] = ()
    beginning: str | None = None
    """A pattern that is found in the first bytes of such a file."""

    def refusal(self, where: object) -> ClinlabError:
        return ClinlabError(f"{where} is {self.name}, which clinlab does not read. {self.advice}")


_CONVERT = 'Convert it to JSON lines such as {"text": "VA 6/18", "spans": [{"start": 3, "end": 7, "label": "VA"}]}.'
SAVE_AS_JSON_LINES = (
    "Save records with lists of tokens or spans as JSON lines (to_json in pandas or Hugging Face datasets), with tags "
    "as names such as B-Disease."
)
_FROM_INCEPTION = "From INCEpTION or WebAnno, export the documents as CoNLL 2002, brat or BioC."
MEDCAT_TRAINER = UnsupportedExport(
    "a MedCATtrainer export", _CONVERT, beginning=r'^\W*\{(?s:.*)"projects"\s*:\s*\[\s*\{(?s:.*)"(?:cuis|documents)"'
)
_EXPORTS = (
    UnsupportedExport(
        "UIMA XMI (as INCEpTION and WebAnno write it)",
        _FROM_INCEPTION,
        (".xmi", ".xcas"),
        r"<(?:xmi:XMI|typeSystemDescription|CAS)[\s>]",
    ),
    UnsupportedExport(
        "UIMA CAS JSON (as INCEpTION writes it)",
        _FROM_INCEPTION,
        beginning=r'"(?:%TYPES|%FEATURE_STRUCTURES|%HEADER|_views|_context|_referenced_fss)"\s*:',
    ),
    UnsupportedExport("an INCEpTION or WebAnno project", _FROM_INCEPTION, (".ser",)),
    UnsupportedExport(
        "WebAnno TSV (as INCEpTION and WebAnno write it)", _FROM_INCEPTION, beginning=r"^\W*#FORMAT=WebAnno"
    ),
    MEDCAT_TRAINER,
    UnsupportedExport("a spaCy DocBin", "Write each Doc's to_json() as one line of a .jsonl file.", (".spacy",)),
    UnsupportedExport(
        "an Arrow or Feather file",
        f"Save a table of notes or of mentions as Parquet. {SAVE_AS_JSON_LINES}",
        (".arrow", ".feather"),
        r"^ARROW1\x00",
    ),
    UnsupportedExport(
        "CoNLL-U", "Save the tokens and their entity tags as two columns of a .conll file.", (".conllu",)
    ),
    UnsupportedExport("i2b2 or MAE XML", _CONVERT, beginning=r"<TEXT>\s*<!\[CDATA\["),
    UnsupportedExport("Knowtator or eHOST XML", _CONVERT, beginning=r"<annotations\s+textSource="),
    UnsupportedExport("GATE XML", _CONVERT, beginning=r"<GateDocument[\s>]"),
)
UNSUPPORTED_SUFFIXES = tuple(suffix for export in _EXPORTS for suffix in export.suffixes)
_FORMATTED_TEXT = (".pdf", ".doc", ".docx", ".rtf", ".odt")
_FIRST_BYTES = 2**14


def find_unsupported(file: SourceFile) -> UnsupportedExport | None:
    head = file.head(_FIRST_BYTES)
    for export in _EXPORTS:
        if file.suffix in export.suffixes or (export.beginning and re.search(export.beginning, head)):
            return export
    return None


def refuse_as_note(file: SourceFile) -> None:
    """Refuse a file whose suffix shows that it is not plain text."""
    if file.suffix in UNSUPPORTED_SUFFIXES and (export := find_unsupported(file)):
        raise export.refusal(file)
    if file.suffix in _FORMATTED_TEXT:
        raise why_not_a_note(file.location)


def why_not_a_note(location: str) -> ClinlabError:
    """The error for a file among notes that no reader takes."""
    name = location.lower().removesuffix(".gz")
    if name.endswith(_FORMATTED_TEXT):
        return ClinlabError(f"{location} is not plain text. Save it as a .txt file.")
    if name.endswith(OTHER_SPREADSHEETS):
        return other_spreadsheet(location)
    fix = "Name it as the input" if location.lower().endswith(ARCHIVES) else "If it is a note, end its name in .txt"
    return ClinlabError(f"{location} is not read: it is no text file, JSONL file, table or corpus. {fix}.")
