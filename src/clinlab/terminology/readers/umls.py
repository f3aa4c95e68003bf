"""The UMLS Metathesaurus as a terminology of its own."""

from pathlib import Path

from clinlab.corpus.readers.base import Match
from clinlab.terminology.concepts import ConceptCollector
from clinlab.terminology.hashing import digest_file
from clinlab.terminology.readers.base import TerminologyReader
from clinlab.terminology.settings import TerminologySettings
from clinlab.terminology.umls import find_mrconso, find_mrsty, read_umls


class UmlsReader(TerminologyReader):
    """Reads concepts by CUI from MRCONSO.RRF, and their types from MRSTY.RRF if that file is beside it."""

    kind = "umls"
    suffixes = (".rrf",)
    reads_umls = True

    def recognise_release(self, path: Path) -> Match:
        has_strings = path.is_dir() and (any(path.glob("MRCONSO.RRF*")) or any(path.glob("META/MRCONSO.RRF*")))
        return Match.CERTAIN if has_strings else Match.NO

    def locate(self, path: Path, settings: TerminologySettings) -> Path:
        return find_mrconso(path)

    def hashes(self, path: Path) -> dict[str, str]:
        types = find_mrsty(path)
        return super().hashes(path) | ({"umls_types": digest_file(types)} if types else {})

    def read(self, path: Path, settings: TerminologySettings) -> ConceptCollector:
        return read_umls(path, settings.umls)
