"""The gazetteer of SympTEMIST."""

from clinlab.corpus.readers.base import Match
from clinlab.corpus.sources import SourceFile
from clinlab.terminology.readers.table import TermTableReader


class GazetteerReader(TermTableReader):
    """Reads a table whose codes are known to be those of SNOMED CT."""

    kind = "gazetteer"
    default_for = ("symptemist",)
    umls_sources = ("SNOMEDCT_US",)

    def recognise(self, file: SourceFile, named: str) -> Match:
        # The gazetteer's publisher spells it "gazetter".
        is_gazetteer = "gazett" in file.name.lower() or named in self.default_for
        return Match.LIKELY if is_gazetteer and file.suffix in self.suffixes else Match.NO
