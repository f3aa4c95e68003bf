"""Streaming notes that have no annotations: a text file, a folder or archive of them, JSONL or a table."""

import io
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from clinlab.corpus.alignment import Draft, align
from clinlab.corpus.document import Document
from clinlab.corpus.readers.jsonl import JSON_SUFFIXES, read_record
from clinlab.corpus.sources import Readable, Source, check_size, walk
from clinlab.corpus.tables import TABLE_SUFFIXES, read_table
from clinlab.corpus.text import MAX_LINE_LENGTH, UTF16_MARKS, decode, parse_json, read_records
from clinlab.store.errors import ClinlabError
from clinlab.store.settings import user_path

MAX_NOTE_BYTES = 2**25
TEXT_SUFFIXES = (".txt", ".text")
_NOT_PLAIN = (".pdf", ".doc", ".docx", ".rtf")
_COLUMNS = {
    "id": ["id", "note_id", "document_id", "doc_id", "document", "filename", "report_id"],
    "text": ["text", "note_text", "document_text", "note", "report", "content", "body"],
}


def read_notes(path: Readable | str, on_error: Callable[[ClinlabError], object] | None = None) -> Iterator[Document]:
    """The notes under a path, one at a time. A JSONL note keeps its spans, for a linker to code.

    A note that cannot be read goes to `on_error`, and the rest go on; without `on_error` it is raised.
    """
    path = path if isinstance(path, Source) else user_path(path)
    found = False
    for source in walk(path, (*TEXT_SUFFIXES, *_NOT_PLAIN, ".jsonl", ".ndjson")):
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
    errors: list[ClinlabError] = []
    try:
        if source.suffix in JSON_SUFFIXES:
            yield from _json_notes(source)
        elif source.suffix in TABLE_SUFFIXES:
            for row in read_table(source, _COLUMNS, ["text"], on_error=errors.append):
                yield Draft(row["id"] or f"{source.stem}-{row.line}", row.raw("text"), meta=row.others)
        else:
            yield read_text_note(source)
    except ClinlabError as error:
        errors.append(error)
    yield from errors


def read_text_note(source: Source) -> Draft:
    """A file that is one note. Its id is its path from the folder that was named, without the suffix."""
    if source.suffix in _NOT_PLAIN:
        raise ClinlabError(f"{source} is not plain text. Save it as a .txt file.")
    decoded = decode(source.read(MAX_NOTE_BYTES), source)
    text = str(decoded)
    # Fixed-width exports pad their end with NULs; elsewhere they mean a binary file, or UTF-16 without its mark.
    if text.rstrip("\0 \r\n").count("\0") > len(text) / 10:
        raise ClinlabError(f"{source} is not plain text. Save it as UTF-8.")
    name = source.relative.removesuffix(source.name) + source.stem
    return Draft(name.encode(errors="surrogateescape").decode(errors="replace"), text, bom=decoded.bom)


def _json_notes(source: Source) -> Iterator[Draft | ClinlabError]:
    with source.open() as file:
        head = file.read(64)
    is_array = head.strip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"[")
    records = read_records(source) if is_array and source.suffix == ".json" else _json_lines(source, head)
    for number, (where, record) in enumerate(records, 1):
        try:
            if isinstance(record, ClinlabError):
                raise record
            draft = read_record(record, where, tags_needed=False)
            check_size(len(draft.text), MAX_NOTE_BYTES, where)
            yield draft if draft.id is not None else replace(draft, id=f"{source.stem}-{number}")
        except ClinlabError as error:
            yield error


def _json_lines(source: Source, head: bytes) -> Iterator[tuple[str, object]]:
    """Each line is decoded alone, so that a damaged one neither stops the others nor changes how they are read."""
    is_wide = head.startswith(UTF16_MARKS)
    with source.open() as file:
        lines = io.TextIOWrapper(file, "utf-16" if is_wide else "latin-1")
        for number, line in enumerate(iter(partial(lines.readline, MAX_LINE_LENGTH + 1), ""), 1):
            where, size = f"{source}, line {number}", len(line)
            while size > MAX_LINE_LENGTH and line and not line.endswith("\n"):
                line = lines.readline(2**20)
            try:
                check_size(size, MAX_LINE_LENGTH, where)
                text = line if is_wide or line.isascii() else str(decode(line.encode("latin-1"), where))
                if text.strip():
                    yield where, parse_json(text, where)
            except ClinlabError as error:
                yield where, error


def _checked(draft: Draft) -> Document | ClinlabError:
    spans = align(draft)
    if None in spans:
        return ClinlabError(
            f"{draft.marks[spans.index(None)].where}: a span's offsets do not match the text. Correct them."
        )
    return Document(draft.id or "", draft.text, tuple(filter(None, spans)), draft.meta)
