"""The notes that a model is given in Python: as documents, and a part at a time."""

from collections.abc import Iterable, Iterator
from math import isnan

from clinlab.core.errors import ClinlabError
from clinlab.corpus.document import Document, Span

# Enough to fill a model's own batches, and little enough to keep memory flat.
_SPANS_AT_ONCE, _CHARACTERS_AT_ONCE = 1_000, 1_000_000


def given_documents(
    notes: Iterable[Document | str] | Document | str, *, as_mentions: bool = False
) -> Iterator[Document]:
    """A string becomes a document whose id is its position, and with `as_mentions` also that document's one span.

    None and NaN, which pandas gives for an empty cell, are empty notes, so that each row still has a result.
    """
    given: Iterable[object] = [notes] if isinstance(notes, Document | str) else notes
    for place, note in enumerate(given):
        if isinstance(note, Document):
            yield note
        elif isinstance(note, str):
            yield Document(str(place), note, (Span(0, len(note)),) if as_mentions else ())
        elif note is None or (isinstance(note, float) and isnan(note)) or type(note).__name__ == "NAType":
            yield Document(str(place), "", (Span(0, 0),) if as_mentions else ())
        else:
            raise ClinlabError(f"Note {place} is a {type(note).__name__}. Give each note as a string or a Document.")


def in_batches(documents: Iterable[Document]) -> Iterator[list[Document]]:
    batch: list[Document] = []
    spans = characters = 0
    for document in documents:
        batch.append(document)
        spans += max(1, len(document.spans))
        characters += len(document.text)
        if spans >= _SPANS_AT_ONCE or characters >= _CHARACTERS_AT_ONCE:
            yield batch
            batch, spans, characters = [], 0, 0
    if batch:
        yield batch
