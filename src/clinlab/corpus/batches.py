"""Taking a stream of documents a part at a time."""

from collections.abc import Iterable, Iterator

from clinlab.corpus.document import Document

# Enough to fill a model's own batches, and little enough to keep memory flat.
_SPANS_AT_ONCE, _CHARACTERS_AT_ONCE = 1_000, 1_000_000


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
