"""Reading annotated documents in any format."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from inspect import signature
from unicodedata import normalize

from clinlab.corpus.alignment import Draft, Mark, align, cuts_word
from clinlab.corpus.document import Document
from clinlab.corpus.documents import Documents
from clinlab.corpus.formats import format_of
from clinlab.corpus.labels import Labels, relabel
from clinlab.corpus.settings import READERS
from clinlab.corpus.sources import Readable, Source
from clinlab.store.errors import ClinlabError
from clinlab.store.settings import user_path

MOST_MISMATCHES = 0.01
_MOST_CUT_WORDS = 0.05

logger = logging.getLogger(__name__)


def read_documents(
    path: Readable | str,
    format: str | None = None,
    *,
    texts: Readable | str | None = None,
    labels: Labels | None = None,
) -> Documents:
    """The documents of a file, folder or archive. `texts` holds the documents that a table of mentions points into.

    Spans that do not fit their text are left out and counted; if there are too many, the file is refused.
    """
    documents = read_leniently(path, format, texts=texts)
    if not documents:
        raise ClinlabError(f"{path} holds no documents. Check the path and the format.")
    if documents.mismatches:
        problem = describe_mismatches(documents)
        if is_misread(documents):
            raise ClinlabError(
                f"{problem} That is over {MOST_MISMATCHES:.0%}, so the file is being misread. Offsets must count "
                "characters from 0 with the end left out, in the very text that was annotated."
            )
        logger.warning("%s They are left out.", problem)
    if len(documents.doubtful) > _MOST_CUT_WORDS * spans_in_file(documents):
        logger.warning(
            "%d spans begin or end inside a word, the first at %s, so their offsets may be shifted. "
            "Give each span its text, and they can be checked and mended.",
            len(documents.doubtful),
            documents.doubtful[0],
        )
    return documents if labels is None else relabel(documents, labels)


def read_leniently(
    path: Readable | str, format: str | None = None, *, texts: Readable | str | None = None
) -> Documents:
    """All that can be read, however many spans do not fit."""
    path = _readable(path)
    documents = Documents(origin=str(path))
    for number, draft in enumerate(_drafts(path, format, texts), 1):
        spans = []
        for mark, span in zip(draft.marks, align(draft), strict=True):
            if span is None:
                documents.mismatches.append(mark.where)
                continue
            if mark.quote is None and cuts_word(draft.text, span):
                documents.doubtful.append(mark.where)
            spans.append(span if span.label.isascii() else replace(span, label=normalize("NFC", span.label)))
        documents.counts.update(draft.counts)
        documents.unit = draft.unit
        documents.named &= draft.id is not None
        name = f"{path.name.partition('.')[0]}-{number}" if draft.id is None else draft.id
        ordered = sorted(spans, key=lambda span: (span.start, span.end))
        documents.append(Document(name, draft.text, tuple(ordered), draft.meta))
    documents.counts["offset_mismatches"] = len(documents.mismatches)
    documents.counts = +documents.counts
    return documents


def spans_in_file(documents: Documents) -> int:
    return sum(len(document.spans) for document in documents) + len(documents.mismatches)


def is_misread(documents: Documents) -> bool:
    return len(documents.mismatches) > MOST_MISMATCHES * spans_in_file(documents)


def describe_mismatches(documents: Documents) -> str:
    return (
        f"{documents.origin}: the offsets of {len(documents.mismatches):,} of {spans_in_file(documents):,} spans "
        f"do not match their text, the first at {documents.mismatches[0]}."
    )


def _readable(path: Readable | str) -> Readable:
    return path if isinstance(path, Source) else user_path(path)


def _drafts(path: Readable, format: str | None, texts: Readable | str | None) -> Iterator[Draft]:
    format = format or format_of(path)
    reader = READERS.load(format)
    if texts is not None and "texts" not in signature(reader).parameters:
        raise ClinlabError(f"{path} is read as {format}, which holds its own texts. Leave out the key texts.")
    for found in reader(path) if texts is None else reader(path, texts=_readable(texts)):
        if isinstance(found, Document):
            marks = [Mark(span, where=f"{path}, document {found.id}") for span in found.spans]
            found = Draft(found.id, found.text, marks, found.meta)
        yield found
