"""What a model is given: notes for a tagger, and spans or a list of mentions for a linker."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from clinlab.core.errors import ClinlabError
from clinlab.corpus.document import Document, Span
from clinlab.corpus.formats import format_of
from clinlab.corpus.note_tables import check_id, id_checker
from clinlab.corpus.notes import TEXT_SUFFIXES, file_id, read_notes
from clinlab.corpus.other_files import unread_files
from clinlab.corpus.readers.mention_columns import COLUMNS
from clinlab.corpus.reading import read_documents
from clinlab.corpus.sources import SourceFile, as_source, walk
from clinlab.corpus.tables import TABLE_SUFFIXES, find_table, open_table
from clinlab.corpus.text import is_too_long, read_lines, too_long

OnError = Callable[[ClinlabError], object]
NOTES, LINES = "notes", "lines"
_STREAMED = (NOTES, "jsonl")
_LISTED = {
    "document": [*COLUMNS["document"], "id"],
    # A column named text may as well hold whole notes, each of which would get one code.
    "mention": [heading for heading in COLUMNS["mention"] if heading != "text"],
    "label": COLUMNS["label"],
}


def read_input(
    path: Path,
    format: str | None = None,
    *,
    needs_spans: bool = False,
    texts: Path | None = None,
    on_error: OnError | None = None,
) -> Iterator[Document]:
    """The documents under a path. Notes, JSONL and lines are streamed; a corpus in another format is read whole."""
    format = format or _format(path, needs_spans)
    if texts and format != "table":
        raise ClinlabError(f"--texts goes with a table of mentions, and {path} is read as {format}. Leave it out.")
    if format == LINES:
        return _lines(path)
    if format in _STREAMED or (format == "table" and not needs_spans):
        return read_notes(path, on_error)
    report = on_error or _raise
    documents: Iterator[Document]
    if format == "table" and not texts and (tables := _lists_of_mentions(path)):
        documents = (mention for table in tables for mention in _rows(table, report, is_alone=len(tables) == 1))
    else:
        corpus = read_documents(path, format, texts=texts)
        documents = iter(corpus) if corpus.named or format != "table" else _under_their_ids(corpus, path, report)
    for name in unread_files(path, format, texts):
        report(ClinlabError(f"{name} is not read, since {path} is read as {format}. Name it as the input."))
    return documents


def _raise(error: ClinlabError) -> None:
    raise error


def _format(path: Path, needs_spans: bool) -> str:
    first = next(walk(path, (*TEXT_SUFFIXES, ".jsonl", ".ndjson")), None)
    if needs_spans or not path.is_dir():
        # A corpus in a .txt file must not pass for one long note.
        with suppress(ClinlabError):
            return format_of(path)
    if needs_spans and first and first.suffix in TEXT_SUFFIXES:
        raise ClinlabError(
            f"A linker codes spans, and {path} is plain text. To find them first: clinlab predict TAGGER {path} "
            "--linker LINKER. If each line is one mention, add --input-format lines."
        )
    return NOTES


def _lists_of_mentions(path: Path) -> list[SourceFile]:
    """The tables under a path, if they all have mentions alone, without offsets or a text around them."""
    tables = list(walk(path, TABLE_SUFFIXES))
    for table in tables:
        found = open_table(table, COLUMNS).places
        if "mention" not in found or "start" in found or "context" in found:
            return []
        if table.location != str(path) and "mention" not in find_table(table, _LISTED).places:
            return []
    return tables


def _rows(source: SourceFile, report: OnError, *, is_alone: bool) -> Iterator[Document]:
    """A document for each row, under the row's id. Without one, its line tells it from the others."""
    table = open_table(source, _LISTED, ["mention"])
    check = id_checker(table, "document")
    prefix = "" if is_alone and "document" not in table.places else f"{file_id(source)}-"
    for row in table.rows():
        try:
            if problem := row.problem():
                raise problem
            check(row)
            if not row["mention"]:
                raise ClinlabError(f"{row}: the mention is empty. Fill it in, or delete the row.")
        except ClinlabError as error:
            report(error)
        else:
            yield _mention(row["document"] or f"{prefix}{row.line}", row["mention"], row["label"], row.others)


def _under_their_ids(documents: list[Document], path: Path, report: OnError) -> Iterator[Document]:
    """In a corpus a column named id may number the mentions, but predictions are joined to their table by it."""
    for number, document in enumerate(documents, 1):
        name = next((value for key, value in document.meta.items() if key.lower() == "id"), "")
        try:
            check_id(name, f"{path}, document {number}")
        except ClinlabError as error:
            report(error)
        else:
            yield replace(document, id=name or document.id)


def _lines(path: Path) -> Iterator[Document]:
    for number, line in read_lines(as_source(path)):
        if is_too_long(line):
            raise too_long(f"{path}, line {number}")
        if line.strip():
            yield _mention(str(number), line.strip(), "", {})


def _mention(name: str, text: str, label: str, meta: dict[str, str]) -> Document:
    return Document(name, text, (Span(0, len(text), label),), meta)
