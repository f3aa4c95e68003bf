"""Reading annotated documents in any format."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from inspect import signature
from unicodedata import normalize

from clinlab.core.errors import ClinlabError
from clinlab.core.notices import printable
from clinlab.core.settings import user_path
from clinlab.corpus.alignment import RawDocument, RawSpan, align, cuts_word
from clinlab.corpus.document import Document, Span
from clinlab.corpus.documents import WITHOUT_TEXT, Documents
from clinlab.corpus.formats import PlainTextError, format_of
from clinlab.corpus.labels import Labels, refuse_text_as_labels, relabel
from clinlab.corpus.notes import read_notes
from clinlab.corpus.omissions import LOST, describe_omissions
from clinlab.corpus.other_files import unread_files
from clinlab.corpus.readers.mentions import COLUMNS
from clinlab.corpus.readers.passages import check_padding
from clinlab.corpus.settings import READERS
from clinlab.corpus.sources import Readable, SourceFile, walk
from clinlab.corpus.tables import TABLE_SUFFIXES, read_table
from clinlab.corpus.unsupported import refuse_unsupported

MOST_MISMATCHES = 0.01
_MOST_CUT_WORDS = 0.05
_FEWEST_SHIFTED = 10

logger = logging.getLogger(__name__)


def read_documents(
    path: Readable | str,
    format: str | None = None,
    *,
    texts: Readable | str | None = None,
    labels: Labels | None = None,
    may_be_notes: bool = False,
) -> Documents:
    """The documents of a file, folder or archive. `texts` holds the documents that a table of mentions points into.

    Spans that do not fit their text are left out and counted; if there are too many, the file is refused.
    With `may_be_notes`, plain text files and tables of notes are read too, as documents without spans.
    """
    documents = read_leniently(path, format, texts=texts, may_be_notes=may_be_notes)
    refuse_misread(documents)
    if documents.mismatches:
        logger.warning("%s They are left out.", describe_mismatches(documents))
    if doubt := describe_doubt(documents):
        logger.warning("%s", doubt)
    for _, sentence in describe_omissions(documents.counts, LOST):
        logger.warning("%s: %s", documents.origin, sentence)
    return documents if labels is None else relabel(documents, labels)


def read_leniently(
    path: Readable | str, format: str | None = None, *, texts: Readable | str | None = None, may_be_notes: bool = False
) -> Documents:
    """All that can be read, however many spans do not fit."""
    path = _readable(path)
    try:
        format = format or format_of(path)
        if may_be_notes and format == "table" and texts is None and _lacks_annotations(path):
            return _notes(path)
        documents = _collect(path, _drafts(path, format, texts))
    except PlainTextError:
        if not may_be_notes:
            raise
        return _notes(path)
    except ClinlabError:
        # A reader can only say that the file is not its own format.
        refuse_unsupported(path)
        raise
    if not documents:
        refuse_unsupported(path)
    refuse_text_as_labels(documents)
    documents.counts += Counter(unread_files=len(unread_files(path, format, _readable(texts) if texts else None)))
    return documents


def _notes(path: Readable) -> Documents:
    return Documents(read_notes(path), origin=str(path))


def _lacks_annotations(path: Readable) -> bool:
    """Whether a table has the notes' text, and no column that only a table of mentions has."""
    columns = {column: COLUMNS[column] for column in ("start", "code", "label")} | {"text": COLUMNS["context"]}
    try:
        first = next(row for source in walk(path, TABLE_SUFFIXES) for row in read_table(source, columns, ["text"]))
    except (ClinlabError, StopIteration):
        return False
    return not any(column in first for column in ("start", "code", "label"))


def _collect(path: Readable, drafts: Iterable[RawDocument]) -> Documents:
    documents = Documents(origin=str(path))
    unannotated: list[Document] = []
    stem = path.name.partition(".")[0].encode(errors="replace").decode()
    padding = length = number = 0
    for draft in drafts:
        documents.counts.update(draft.counts)
        if draft.counts.get("rejected_documents"):
            continue
        number, padding, length = number + 1, padding + draft.padding, length + len(draft.text)
        check_padding(padding, length, path)
        documents.unit = draft.unit
        documents.named &= draft.id is not None
        name = f"{stem}-{number}" if draft.id is None else draft.id
        document = Document(name, draft.text, _fitting_spans(draft, documents), draft.meta)
        (documents if draft.annotated else unannotated).append(document)
    # As notes without entities, texts that nobody has annotated would teach a model to find nothing. A file that
    # has only such texts is a blind test set.
    if documents:
        documents.counts["texts_without_annotations"] += len(unannotated)
    else:
        documents += unannotated
    documents.counts["offset_mismatches"] = len(documents.mismatches)
    documents.counts = +documents.counts
    documents.only_mentions = WITHOUT_TEXT in documents.counts
    return documents


def _fitting_spans(draft: RawDocument, documents: Documents) -> tuple[Span, ...]:
    """A draft's spans in order. The places of those that do not fit, or may not, are added to `documents`."""
    spans = []
    for mark, span in zip(draft.marks, align(draft), strict=True):
        if span is None:
            documents.mismatches.append(mark.where)
            continue
        if mark.quote is None and cuts_word(draft.text, span):
            documents.doubtful.append(mark.where)
        # Labels are printed in every table of results.
        is_plain = span.label.isascii() and span.label.isprintable()
        spans.append(span if is_plain else replace(span, label=printable(normalize("NFC", span.label))))
    return tuple(sorted(spans, key=lambda span: (span.start, span.end)))


def refuse_misread(documents: Documents) -> None:
    """Refuse what `read_leniently` gave, if it cannot be what the file means."""
    if not documents:
        left_out = "".join(f" {sentence}" for _, sentence in describe_omissions(documents.counts, LOST))
        raise ClinlabError(f"{documents.origin} holds no documents.{left_out} Check the path and the format.")
    if len(documents.mismatches) > MOST_MISMATCHES * spans_in_file(documents):
        raise ClinlabError(
            f"{describe_mismatches(documents)} That is over {MOST_MISMATCHES:.0%}, so the file is being misread. "
            "Offsets must count characters from 0 with the end left out, in the very text that was annotated."
        )
    if len(documents.doubtful) >= max(_FEWEST_SHIFTED, spans_in_file(documents) / 2):
        raise ClinlabError(f"{describe_doubt(documents)} Offsets must count characters from 0 with the end left out.")


def spans_in_file(documents: Documents) -> int:
    return sum(len(document.spans) for document in documents) + len(documents.mismatches)


def describe_mismatches(documents: Documents) -> str:
    return (
        f"{documents.origin}: the offsets of {len(documents.mismatches):,} of {spans_in_file(documents):,} spans "
        f"do not match their text, the first at {documents.mismatches[0]}."
    )


def describe_doubt(documents: Documents) -> str | None:
    if len(documents.doubtful) <= _MOST_CUT_WORDS * spans_in_file(documents):
        return None
    return (
        f"{len(documents.doubtful):,} spans begin or end inside a word, the first at {documents.doubtful[0]}, so their "
        "offsets may be shifted. Give each span its text, and they can be checked and mended."
    )


def _readable(path: Readable | str) -> Readable:
    return path if isinstance(path, SourceFile) else user_path(path)


def _drafts(path: Readable, format: str, texts: Readable | str | None) -> Iterator[RawDocument]:
    reader = READERS.load(format)
    if texts is not None and "texts" not in signature(reader).parameters:
        raise ClinlabError(f"{path} is read as {format}, which holds its own texts. Leave out the key texts.")
    for found in reader(path) if texts is None else reader(path, texts=_readable(texts)):
        if isinstance(found, Document):
            marks = [RawSpan(span, where=f"{path}, document {found.id}") for span in found.spans]
            found = RawDocument(found.id, found.text, marks, found.meta)
        yield found
