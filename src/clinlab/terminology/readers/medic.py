"""MEDIC in the layout of BioSyn: `id|alternative id||name|synonym`, with a concept or an alias on each line."""

import re
from pathlib import Path

from clinlab.core.errors import ClinlabError
from clinlab.corpus.codes import check_code
from clinlab.corpus.readers.base import Match
from clinlab.corpus.sources import SourceFile
from clinlab.corpus.text import read_lines
from clinlab.terminology.concepts import ConceptCollector, tidy
from clinlab.terminology.readers.base import TerminologyReader
from clinlab.terminology.settings import TerminologySettings

_EXAMPLE = "`D003920|222100||Diabetes|Diabetes Mellitus`"


class MedicReader(TerminologyReader):
    """Reads MEDIC's disease concepts, whose ids are those of MeSH and OMIM."""

    kind = "medic"
    suffixes = (".txt",)
    default_for = ("medic",)
    umls_sources = ("MSH", "OMIM")

    def recognise(self, file: SourceFile, named: str) -> Match:
        is_medic = re.match(r"medic(?![a-z])", file.name.lower()) and file.suffix not in (".xml", ".owl", ".json")
        return Match.LIKELY if is_medic else Match.NO

    def read(self, path: Path, settings: TerminologySettings) -> ConceptCollector:
        collector = ConceptCollector()
        for number, line in read_lines(path):
            if line.lstrip().startswith("#"):
                collector.left_out["commented_rows"] += "||" in line
                continue
            if not line.strip():
                continue
            left, _, right = line.partition("||")
            ids = tidy(left.split("|"))
            if not ids or not right.strip("| \t"):
                raise ClinlabError(
                    f"{path}, line {number}: expected ids and names, as in {_EXAMPLE}. "
                    "Correct the line, or set kb.format if this is another kind of file."
                )
            code, *others = (check_code(code, f"{path}, line {number}") for code in ids)
            collector.add(code, right.split("|"), alternative_ids=others)
        return collector
