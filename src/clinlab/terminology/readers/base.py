"""The interface of a terminology reader, which turns the files of one format into concepts."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from clinlab.core.plugins import Registry
from clinlab.corpus.readers.base import Match
from clinlab.corpus.sources import SourceFile
from clinlab.terminology.concepts import ConceptCollector
from clinlab.terminology.hashing import digest_file

if TYPE_CHECKING:
    from clinlab.terminology.settings import TerminologySettings

TERMINOLOGY_READERS = Registry("clinlab.terminology_readers", "clinlab.terminology.readers")
HIERARCHY = "terminology_hierarchy"
"""The key, among a reader's hashes, of files that give nothing but the parents of concepts."""


class TerminologyReader:
    """The base of every terminology reader, built in or not. Most set `suffixes` and write `read`."""

    kind: ClassVar[str]
    """The value of kb.format. For an outside reader, it is the name of its entry point."""
    suffixes: ClassVar[tuple[str, ...]] = ()
    headings: ClassVar[tuple[str, ...]] = ()
    """A table that has all these headings is in this format, whatever its name."""
    own_columns: ClassVar[Mapping[str, str]] = {}
    """The values of kb.columns that agree with this format. With any others, such a file is read as a plain table."""
    default_for: ClassVar[tuple[str, ...]] = ()
    """The named terminologies (kb.kind) whose files are in this format, unless their names say otherwise."""
    reads_columns: ClassVar[bool] = False
    """Whether it reads kb.columns and kb.separator."""
    reads_where: ClassVar[bool] = False
    """Whether it applies kb.where to its rows. Otherwise its concepts can be chosen by their type alone."""
    reads_umls: ClassVar[bool] = False
    """Whether it reads the keys of kb.umls itself. Otherwise UMLS adds aliases to the concepts that it gives."""
    umls_sources: ClassVar[tuple[str, ...]] = ()
    """The vocabularies of UMLS whose codes the format uses, if that is known. It is the default of kb.umls.sources."""

    def recognise(self, file: SourceFile, named: str) -> Match:
        """Asked about a file that has one of `suffixes`, or a suffix that no reader has. `named` is kb.kind."""
        return Match.SUFFIX if file.suffix in self.suffixes else Match.NO

    def recognise_release(self, path: Path) -> Match:
        """Asked about a folder, or an archive of several files."""
        return Match.NO

    def locate(self, path: Path, settings: "TerminologySettings") -> Path:
        """What is to be read, given the path that the user named. This is also the place to refuse settings."""
        return path

    def hashes(self, path: Path) -> dict[str, str]:
        """The hashes of all that `read` opens. The main one has the key "terminology"."""
        return {"terminology": digest_file(path)}

    def read(self, path: Path, settings: "TerminologySettings") -> ConceptCollector:
        raise NotImplementedError
