"""Plain text: each file is one note, without annotations."""

from clinlab.core.errors import ClinlabError
from clinlab.corpus.alignment import RawDocument
from clinlab.corpus.decoding import declared_encoding, decode
from clinlab.corpus.readers._note_tables import is_note_table, read_note_table
from clinlab.corpus.readers.base import Reader, ReaderOutput
from clinlab.corpus.sources import SourceFile
from clinlab.corpus.text import MAX_NOTE_BYTES
from clinlab.corpus.unsupported import refuse_as_note


class NotesReader(Reader):
    """Reads a text file as one note. A named file that no other reader recognises is read by this one too."""

    kind = "notes"
    suffixes = (".txt", ".text")
    streams = True
    has_spans = False

    def read_file(self, file: SourceFile) -> ReaderOutput:
        refuse_as_note(file)
        # Excel saves a table as "Unicode Text" under the suffix .txt.
        return read_note_table(file) if file.is_named and is_note_table(file) else [read_text_note(file)]


def read_text_note(file: SourceFile) -> RawDocument:
    content = file.read(MAX_NOTE_BYTES)
    text = decode(content, file)
    # Fixed-width exports pad their end with NULs. Elsewhere they mean a binary file, or UTF-16 without its mark.
    if text.rstrip("\0 \r\n").count("\0") > len(text) / 10:
        raise ClinlabError(f"{file} is not plain text. Save it as UTF-8.")
    return RawDocument(file.id, text, bom=bool(declared_encoding(content)), where=file.location)
