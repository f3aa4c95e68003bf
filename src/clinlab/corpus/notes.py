"""Streaming notes that have no annotations: a text file, a folder or archive of them, JSONL or a table."""

import codecs
import io
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from clinlab.corpus.alignment import Draft, align
from clinlab.corpus.document import Document
from clinlab.corpus.readers.jsonl import read_record
from clinlab.corpus.sources import Readable, Source, check_size, walk
from clinlab.corpus.tables import TABLE_SUFFIXES, read_table
from clinlab.corpus.text import MAX_LINE_LENGTH, decode, parse_json
from clinlab.store.errors import ClinlabError

MAX_NOTE_BYTES = 2**25
TEXT_SUFFIXES = (".txt", ".text")
_JSONL_SUFFIXES = (".jsonl", ".ndjson", ".json")
_COLUMNS = {
    "id": ["id", "note_id", "document_id", "doc_id", "document", "filename", "report_id"],
    "text": ["text", "note_text", "document_text", "note", "report", "content", "body"],
}


def read_notes(path: Readable | str, on_error: Callable[[ClinlabError], object] | None = None) -> Iterator[Document]:
    """The notes under a path, one at a time. A JSONL note keeps its spans, for a linker to code.

    A note that cannot be read goes to `on_error`, and the rest go on; without `on_error` it is raised.
    """
    path = path if isinstance(path, Source) else Path(path).expanduser()
    found = False
    for source in walk(path, (*TEXT_SUFFIXES, ".jsonl", ".ndjson")):
        for draft in read_drafts(source):
            found = True
            note = draft if isinstance(draft, ClinlabError) else _checked(draft)
            if isinstance(note, Document):
                yield note
            elif on_error:
                on_error(note)
            else:
                raise note
    if not found:
        raise ClinlabError(
            f"{path} holds no notes. Name a text file, a JSONL file, a table, or a folder of .txt files."
        )


def read_drafts(source: Source) -> Iterator[Draft | ClinlabError]:
    """Each note of one file, or what is wrong with it."""
    try:
        if source.suffix in _JSONL_SUFFIXES:
            yield from _jsonl_notes(source)
        elif source.suffix in TABLE_SUFFIXES:
            for row in read_table(source, _COLUMNS, ["text"]):
                yield Draft(row["id"] or f"{source.stem}-{row.line}", row.raw("text"), meta=row.others)
        else:
            yield read_text_note(source)
    except ClinlabError as error:
        yield error


def read_text_note(source: Source) -> Draft:
    """A file that is one note. Its id is its path from the folder that was named, without the suffix."""
    if source.suffix in (".pdf", ".doc", ".docx", ".rtf"):
        raise ClinlabError(f"{source} is not plain text. Save it as a .txt file.")
    decoded = decode(source.read(MAX_NOTE_BYTES), source)
    text = str(decoded)
    # Fixed-width exports pad their end with NULs; elsewhere they mean a binary file, or UTF-16 without its mark.
    if text.rstrip("\0 \r\n").count("\0") > len(text) / 10:
        raise ClinlabError(f"{source} is not plain text. Save it as UTF-8.")
    return Draft(source.relative.removesuffix(source.name) + source.stem, text, bom=decoded.bom)


def _jsonl_notes(source: Source) -> Iterator[Draft | ClinlabError]:
    with source.open() as file:
        is_wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    with source.open() as file:
        # Each line is decoded alone, so that a damaged one neither stops the others nor changes how they are read.
        lines = io.TextIOWrapper(file, "utf-16", "replace") if is_wide else io.TextIOWrapper(file, "latin-1")
        for number, line in enumerate(iter(partial(lines.readline, MAX_LINE_LENGTH + 1), ""), 1):
            where = f"{source}, line {number}"
            try:
                size = len(line)
                while size > MAX_LINE_LENGTH and line and not line.endswith("\n"):
                    line = lines.readline(2**20)
                check_size(size, MAX_LINE_LENGTH, where)
                if not (is_wide or line.isascii()):
                    line = str(decode(line.encode("latin-1"), where))
                if line.strip() and (draft := read_record(parse_json(line, where), where, tags_needed=False)):
                    check_size(len(draft.text), MAX_NOTE_BYTES, where)
                    draft.id = f"{source.stem}-{number}" if draft.id is None else draft.id
                    yield draft
            except ClinlabError as error:
                yield error


def _checked(draft: Draft) -> Document | ClinlabError:
    spans = align(draft)
    if None in spans:
        return ClinlabError(
            f"{draft.marks[spans.index(None)].where}: a span's offsets do not match the text. Correct them."
        )
    return Document(draft.id or "", draft.text, tuple(filter(None, spans)), draft.meta)
