"""The exports of annotation tools that clinlab does not read, so that each is refused by name."""

import re
from typing import NamedTuple

from clinlab.core.errors import ClinlabError
from clinlab.corpus.sources import Readable, SourceFile, walk


class Export(NamedTuple):
    name: str
    way_out: str
    suffixes: tuple[str, ...] = ()
    beginning: bytes | None = None
    """A pattern that is found in the first bytes of such a file."""

    def refusal(self, where: object) -> ClinlabError:
        return ClinlabError(f"{where} is {self.name}, which clinlab does not read. {self.way_out}")


_CONVERT = 'Convert it to JSON lines such as {"text": "VA 6/18", "spans": [{"start": 3, "end": 7, "label": "VA"}]}.'
_FROM_INCEPTION = "From INCEpTION or WebAnno, export the documents as CoNLL 2002, brat or BioC."
MEDCAT_TRAINER = Export(
    "a MedCATtrainer export", _CONVERT, beginning=rb'^\W*\{(?s:.*)"projects"\s*:\s*\[\s*\{(?s:.*)"(?:cuis|documents)"'
)
_EXPORTS = (
    Export(
        "UIMA XMI (as INCEpTION and WebAnno write it)",
        _FROM_INCEPTION,
        (".xmi", ".xcas"),
        rb"<(?:xmi:XMI|typeSystemDescription|CAS)[\s>]",
    ),
    Export(
        "UIMA CAS JSON (as INCEpTION writes it)",
        _FROM_INCEPTION,
        beginning=rb'"(?:%TYPES|%FEATURE_STRUCTURES|%HEADER|_views|_context|_referenced_fss)"\s*:',
    ),
    Export("an INCEpTION or WebAnno project", _FROM_INCEPTION, (".ser",)),
    Export("WebAnno TSV (as INCEpTION and WebAnno write it)", _FROM_INCEPTION, beginning=rb"^\W*#FORMAT=WebAnno"),
    MEDCAT_TRAINER,
    Export("a spaCy DocBin", "Write each Doc's to_json() as one line of a .jsonl file.", (".spacy",)),
    Export(
        "Parquet or Arrow",
        "Save it as JSON lines (to_json in pandas or Hugging Face datasets), with tags as names such as B-Disease.",
        (".parquet", ".pq", ".arrow", ".feather"),
        rb"^(?:PAR1[\x00-\x1f]|ARROW1\x00)",
    ),
    Export("CoNLL-U", "Save the tokens and their entity tags as two columns of a .conll file.", (".conllu",)),
    Export("i2b2 or MAE XML", _CONVERT, beginning=rb"<TEXT>\s*<!\[CDATA\["),
    Export("Knowtator or eHOST XML", _CONVERT, beginning=rb"<annotations\s+textSource="),
    Export("GATE XML", _CONVERT, beginning=rb"<GateDocument[\s>]"),
)
UNSUPPORTED_SUFFIXES = tuple(suffix for export in _EXPORTS for suffix in export.suffixes)
_FIRST_BYTES = 2**14


def refuse_unsupported_file(source: SourceFile) -> None:
    with source.open() as file:
        first = file.read(_FIRST_BYTES)
    for export in _EXPORTS:
        if source.suffix in export.suffixes or (export.beginning and re.search(export.beginning, first)):
            raise export.refusal(source)


def refuse_unsupported(path: Readable) -> None:
    """Look at the first file of each suffix under a path."""
    seen = set()
    for source in walk(path):
        if source.suffix not in seen:
            seen.add(source.suffix)
            refuse_unsupported_file(source)
