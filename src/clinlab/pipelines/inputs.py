"""What a model is given: notes for a tagger, and spans or a list of mentions for a linker."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from clinlab.corpus.document import Document, Span
from clinlab.corpus.formats import format_of
from clinlab.corpus.notes import TEXT_SUFFIXES, read_notes
from clinlab.corpus.readers.mentions import COLUMNS
from clinlab.corpus.reading import read_documents
from clinlab.corpus.sources import as_source, walk
from clinlab.corpus.tables import read_table
from clinlab.corpus.text import read_lines
from clinlab.store.errors import ClinlabError

OnError = Callable[[ClinlabError], object]
NOTES, LINES = "notes", "lines"
_STREAMED = (NOTES, "jsonl")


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
    if format == "table" and _lists_mentions(path):
        return _rows(path)
    return iter(read_documents(path, format, texts=texts))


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


def _lists_mentions(path: Path) -> bool:
    """Whether a table has mentions alone, without offsets or a text around them."""
    if path.is_dir():
        return False
    first = next(read_table(path, COLUMNS), None)
    return first is not None and "mention" in first and "start" not in first and "context" not in first


def _rows(path: Path) -> Iterator[Document]:
    # A column named text may as well hold whole notes, each of which would get one code.
    headings = [heading for heading in COLUMNS["mention"] if heading != "text"]
    for row in read_table(path, {"mention": headings, "label": COLUMNS["label"]}, ["mention"]):
        yield _mention(str(row.line), row["mention"], row["label"], row.others)


def _lines(path: Path) -> Iterator[Document]:
    for number, line in read_lines(as_source(path)):
        if line.strip():
            yield _mention(str(number), line.strip(), "", {})


def _mention(name: str, text: str, label: str, meta: dict[str, str]) -> Document:
    return Document(name, text, (Span(0, len(text), label),) if text else (), meta)
