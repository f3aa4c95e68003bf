"""Reading annotated documents in any format."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from inspect import signature
from pathlib import Path

from clinlab.corpus.alignment import Draft, Mark, align
from clinlab.corpus.document import Document, Span
from clinlab.corpus.formats import format_of
from clinlab.corpus.settings import READERS
from clinlab.corpus.sources import Readable, Source
from clinlab.store.errors import ClinlabError, suggest

MOST_MISMATCHES = 0.01
Labels = Collection[str] | Mapping[str, str]
"""The labels to keep, or a mapping from them to new names."""

logger = logging.getLogger(__name__)


class Documents(list[Document]):
    """The documents of a file, with what reading it found."""

    def __init__(
        self,
        documents: Iterable[Document] = (),
        *,
        counts: Mapping[str, int] | None = None,
        unit: str = "documents",
        named: bool = True,
        origin: str = "",
    ) -> None:
        super().__init__(documents)
        self.counts = Counter(counts)
        self.unit = unit
        self.named = named
        """Whether the ids are the file's own."""
        self.origin = origin
        self.mismatches: list[str] = []
        """Where each span that did not fit its text is written."""

    def like(self, documents: Iterable[Document], *, counts: bool = True) -> "Documents":
        """Other documents of the same file. Only one part of a file should take its counts along."""
        kept = self.counts if counts else None
        return Documents(documents, counts=kept, unit=self.unit, named=self.named, origin=self.origin)

    def keep(self, wanted: Callable[[Document], bool], *, counts: bool = True) -> "Documents":
        return self.like(filter(wanted, self), counts=counts)


def as_documents(documents: Iterable[Document]) -> Documents:
    return documents if isinstance(documents, Documents) else Documents(documents)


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
    return documents if labels is None else relabel(documents, labels)


def read_leniently(
    path: Readable | str, format: str | None = None, *, texts: Readable | str | None = None
) -> Documents:
    """All that can be read, however many spans do not fit."""
    path = _readable(path)
    documents = Documents(origin=str(path))
    for number, draft in enumerate(_drafts(path, format, texts), 1):
        spans = align(draft)
        documents.mismatches += [mark.where for mark, span in zip(draft.marks, spans, strict=True) if span is None]
        documents.counts.update(draft.counts)
        documents.unit = draft.unit
        documents.named &= draft.id is not None
        name = f"{path.name.partition('.')[0]}-{number}" if draft.id is None else draft.id
        ordered = sorted(filter(None, spans), key=lambda span: (span.start, span.end))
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


def relabel(documents: Documents, labels: Labels) -> Documents:
    """Keep, and perhaps rename, the spans with these labels, in any letter case. The rest are counted."""
    names = dict(labels) if isinstance(labels, Mapping) else {label: label for label in labels}
    by_fold = {label.casefold(): name for label, name in names.items()}
    found = Counter(span.label for document in documents for span in document.spans)
    new = {label: names.get(label, by_fold[label.casefold()]) for label in found if label.casefold() in by_fold}
    if found and not new:
        raise ClinlabError(
            f"{documents.origin} has no span labelled {' or '.join(names) or 'as asked'}. "
            f"{suggest(next(iter(names), ''), found)} Correct the key labels."
        )

    def kept(spans: Iterable[Span]) -> tuple[Span, ...]:
        return tuple(replace(span, label=new[span.label]) for span in spans if span.label in new)

    result = documents.like(replace(document, spans=kept(document.spans)) for document in documents)
    result.counts += Counter(spans_of_other_labels=sum(count for label, count in found.items() if label not in new))
    return result


def _readable(path: Readable | str) -> Readable:
    return path if isinstance(path, Source) else Path(path).expanduser()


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
