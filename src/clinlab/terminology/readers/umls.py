"""The UMLS Metathesaurus as a terminology of its own."""

from pathlib import Path

from clinlab.corpus.readers.base import Match
from clinlab.terminology.concepts import ConceptCollector
from clinlab.terminology.hashing import digest_file
from clinlab.terminology.readers.base import TerminologyReader
from clinlab.terminology.settings import TerminologySettings
from clinlab.terminology.umls import HISTORY_FILE, TYPES_FILE, find_beside, find_mrconso, read_umls


class UmlsReader(TerminologyReader):
    """Reads concepts by CUI from MRCONSO.RRF, with their types and retired ids if MRSTY.RRF and MRCUI.RRF are there."""

    kind = "umls"
    suffixes = (".rrf",)
    reads_umls = True

    def recognise_release(self, path: Path) -> Match:
        has_strings = path.is_dir() and (any(path.glob("MRCONSO.RRF*")) or any(path.glob("META/MRCONSO.RRF*")))
        return Match.CERTAIN if has_strings else Match.NO

    def locate(self, path: Path, settings: TerminologySettings) -> Path:
        return find_mrconso(path)

    def hashes(self, path: Path) -> dict[str, str]:
        others = {"umls_types": find_beside(path, TYPES_FILE), "umls_history": find_beside(path, HISTORY_FILE)}
        return super().hashes(path) | {role: digest_file(file) for role, file in others.items() if file}

    def read(self, path: Path, settings: TerminologySettings) -> ConceptCollector:
        return read_umls(path, settings.umls)
