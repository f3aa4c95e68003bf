"""Streaming notes that have no annotations: a text file, a folder or archive of them, JSONL or a table."""

import io
import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from clinlab.core.errors import ClinlabError
from clinlab.core.settings import user_path
from clinlab.corpus.alignment import RawDocument, align
from clinlab.corpus.document import Document
from clinlab.corpus.note_tables import check_id, is_note_table, read_note_table
from clinlab.corpus.readers.jsonl import JSON_SUFFIXES, read_record
from clinlab.corpus.sources import ARCHIVES, Readable, SourceFile, check_size, walk
from clinlab.corpus.tables import OTHER_SPREADSHEETS, TABLE_SUFFIXES
from clinlab.corpus.text import (
    MAX_LINE_LENGTH,
    MAX_NOTE_BYTES,
    decode,
    is_too_long,
    marked_encoding,
    parse_json,
    read_records,
    too_long,
)

TEXT_SUFFIXES = (".txt", ".text")
_NOT_PLAIN = (".pdf", ".doc", ".docx", ".rtf", ".odt")
_TELLING_SUFFIXES = (*JSON_SUFFIXES, *TABLE_SUFFIXES, *OTHER_SPREADSHEETS, *_NOT_PLAIN)
# What brat, a publisher or Windows puts beside notes.
_NO_NOTE = re.compile(
    r".*\.(?:ann|conf)(?:\.gz)?|(?:readme|licen[cs]e|notice)(?:\.md|\.rst|\.txt)?|thumbs\.db|desktop\.ini", re.I
)

_Placed = Iterator[tuple[str, RawDocument | ClinlabError]]
"""Each note, or what is wrong with it, after its place for messages."""

logger = logging.getLogger(__name__)


def read_notes(path: Readable | str, on_error: Callable[[ClinlabError], object] | None = None) -> Iterator[Document]:
    """The notes under a path, one at a time. A JSONL note keeps its spans, for a linker to code.

    A note or a file that cannot be read goes to `on_error`, and the rest go on; without `on_error` it is raised.
    """
    path = path if isinstance(path, SourceFile) else user_path(path)
    found = False
    texts: dict[str, int] = {}
    for where, draft in _all_drafts(path):
        found = True
        note = draft if isinstance(draft, ClinlabError) else _checked(draft)
        if isinstance(note, Document) and texts.setdefault(note.id, hash(note.text)) != hash(note.text):
            note = ClinlabError(f"{where}: an earlier note has the same id. Give each note an id of its own.")
        if isinstance(note, Document):
            yield note
        elif on_error:
            on_error(note)
        else:
            raise note
    if not found:
        raise ClinlabError(f"{path} holds no notes. Name a text file, a JSONL file, a table, or a folder of them.")


def read_drafts(source: SourceFile) -> Iterator[RawDocument | ClinlabError]:
    """Each note of one file, or what is wrong with it."""
    return (draft for _, draft in _drafts(source))


def is_no_note(source: SourceFile) -> bool:
    """Whether a file in a folder is one of those that accompany notes, such as a README or brat's annotations."""
    return bool(_NO_NOTE.fullmatch(source.name))


def _all_drafts(path: Readable) -> _Placed:
    others = 0
    for source in _files(path):
        if source.location == str(path):
            yield from _drafts(source, is_table=source.suffix not in _TELLING_SUFFIXES and is_note_table(source))
        elif source.suffix in (*TEXT_SUFFIXES, *_TELLING_SUFFIXES):
            yield from _drafts(source)
        elif is_no_note(source):
            others += 1
        else:
            fix = "Name it as the input" if is_archive(source) else "If it is a note, end its name in .txt"
            yield str(source), ClinlabError(f"{source} is not read: it is no text file, JSONL file or table. {fix}.")
    if others:
        logger.info("Files in %s that hold no notes, such as a README or annotations, are not read: %d.", path, others)


def _files(path: Readable) -> Iterator[SourceFile]:
    """Every visible file, or those of the archive that is all a folder holds."""
    if isinstance(path, Path) and path.is_dir():
        first = list(islice((source for source in walk(path) if not is_no_note(source)), 2))
        if len(first) == 1 and is_archive(first[0]):
            return walk(Path(first[0].location))
    return walk(path)


def is_archive(source: SourceFile) -> bool:
    return source.name.lower().endswith(ARCHIVES)


def _drafts(source: SourceFile, *, is_table: bool = False) -> _Placed:
    try:
        if source.suffix in JSON_SUFFIXES:
            yield from _json_notes(source)
        elif is_table or source.suffix in (*TABLE_SUFFIXES, *OTHER_SPREADSHEETS):
            yield from read_note_table(source, file_id(source))
        else:
            yield str(source), read_text_note(source)
    except ClinlabError as error:
        yield str(source), error


def file_id(source: SourceFile) -> str:
    """A file's path from the folder that was named, without its suffix."""
    name = source.relative.removesuffix(source.name) + source.stem
    return name.encode(errors="surrogateescape").decode(errors="replace")


def read_text_note(source: SourceFile) -> RawDocument:
    """A file that is one note. Its id is its path from the folder that was named, without the suffix."""
    if source.suffix in _NOT_PLAIN:
        raise ClinlabError(f"{source} is not plain text. Save it as a .txt file.")
    content = source.read(MAX_NOTE_BYTES)
    text = decode(content, source)
    # Fixed-width exports pad their end with NULs; elsewhere they mean a binary file, or UTF-16 without its mark.
    if text.rstrip("\0 \r\n").count("\0") > len(text) / 10:
        raise ClinlabError(f"{source} is not plain text. Save it as UTF-8.")
    return RawDocument(file_id(source), text, bom=bool(marked_encoding(content)))


def _json_notes(source: SourceFile) -> _Placed:
    with source.open() as file:
        head = file.read(256)
    # An array, or an object that is laid out over several lines.
    is_whole = re.match(rb"\[|\{\s*\n", head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n"))
    records = read_records(source) if is_whole else _json_lines(source, head)
    for number, (where, record) in enumerate(records, 1):
        try:
            if isinstance(record, ClinlabError):
                raise record
            draft = read_record(record, where)
            if is_too_long(draft.text):
                raise too_long(where)
            check_id(draft.id or "", where)
            yield where, draft if draft.id else replace(draft, id=f"{file_id(source)}-{number}")
        except ClinlabError as error:
            yield where, error


def _json_lines(source: SourceFile, head: bytes) -> Iterator[tuple[str, object]]:
    """Each line is decoded alone, so that a damaged one neither stops the others nor changes how they are read."""
    is_wide = marked_encoding(head) == "utf-16"
    with source.open() as file:
        lines = io.TextIOWrapper(file, "utf-16" if is_wide else "latin-1")
        for number, line in enumerate(iter(partial(lines.readline, MAX_LINE_LENGTH + 1), ""), 1):
            where, size = f"{source}, line {number}", len(line)
            while size > MAX_LINE_LENGTH and line and not line.endswith("\n"):
                line = lines.readline(2**20)
            try:
                check_size(size, MAX_LINE_LENGTH, where)
                text = line if is_wide or line.isascii() else decode(line.encode("latin-1"), where)
                if text.strip():
                    yield where, parse_json(text, where)
            except ClinlabError as error:
                yield where, error


def _checked(draft: RawDocument) -> Document | ClinlabError:
    spans = align(draft)
    if None in spans:
        return ClinlabError(
            f"{draft.marks[spans.index(None)].where}: a span's offsets do not match the text. Correct them."
        )
    return Document(draft.id or "", draft.text, tuple(filter(None, spans)), draft.meta)
