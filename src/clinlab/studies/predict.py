"""Applying a tagger, a linker or both to a stream of notes."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from clinlab.acuity.normalise import Notation, to_logmar
from clinlab.core.errors import ClinlabError, suggest
from clinlab.core.settings import user_path
from clinlab.corpus.batches import in_batches
from clinlab.corpus.document import Document, Span
from clinlab.corpus.loading import OnError
from clinlab.studies.inputs import read_input

if TYPE_CHECKING:
    from clinlab.studies.link.linker import Linker
    from clinlab.studies.ner.tagger import Tagger

ACUITY_LABEL = re.compile(r"VAO[DSU](?:DIST|NEAR)[SC]C(?:PH)?")
_CONTEXT_CHARACTERS = 120
"""How much is read on each side of an acuity. Earlier lines count too, since a heading may name the notation."""


def predict(
    notes: Path | Iterable[Document | str],
    *,
    tagger: "Tagger | None" = None,
    linker: "Linker | None" = None,
    labels: Collection[str] | None = None,
    notation: Notation | None = None,
    on_error: OnError | None = None,
) -> Iterator[Document]:
    """Each note with its spans, which are the tagger's if there is one. A linker gives the spans their codes.

    `notes` is a Path, or documents and texts. Only spans with one of `labels` are kept. `notation` says how to read an
    acuity that is a bare number. A note that cannot be read goes to `on_error`, or else is raised.
    """
    if tagger is None and linker is None:
        raise ClinlabError("There is no model to predict with. Give tagger=, linker= or both.")
    if isinstance(notes, str):
        raise ClinlabError("notes is one string. Give Path(name) for a file, or [text] for one note.")
    if isinstance(notes, Path):
        notes = read_input(user_path(notes), needs_spans=tagger is None, on_error=on_error)
    documents: Iterator[Document] = (
        Document(str(place), note, (Span(0, len(note)),)) if isinstance(note, str) else note
        for place, note in enumerate(notes)
    )
    if tagger:
        for label in set(labels or ()) - set(tagger.labels):
            raise ClinlabError(f"The tagger has no label {label}. {suggest(label, tagger.labels)}")
        documents = (_with_logmar(document, notation) for document in tagger.predict(documents))
    if labels:
        documents = (
            replace(document, spans=tuple(span for span in document.spans if span.label in labels))
            for document in documents
        )
    return _linked(documents, linker) if linker else documents


def added_fields(tagger: "Tagger | None" = None, linker: "Linker | None" = None) -> list[str]:
    """The fields that these models add to a span besides its label and codes. Each gets a column in a CSV file."""
    reads_acuity = tagger and any(map(ACUITY_LABEL.fullmatch, tagger.labels))
    return [*(["name", "confidence"] if linker else []), *(["logmar", "logmar_reason"] if reads_acuity else [])]


def _with_logmar(document: Document, notation: Notation | None) -> Document:
    def with_value(span: Span) -> Span:
        if not ACUITY_LABEL.fullmatch(span.label):
            return span
        before = document.text[max(0, span.start - _CONTEXT_CHARACTERS) : span.start]
        after = document.text[span.end : span.end + _CONTEXT_CHARACTERS].partition("\n")[0]
        acuity = to_logmar(document.quote(span), (before, after), notation=notation)
        return _with_extra(
            span, {"logmar": acuity.logmar} | ({"logmar_reason": acuity.reason} if acuity.reason else {})
        )

    return replace(document, spans=tuple(map(with_value, document.spans)))


def _linked(documents: Iterable[Document], linker: "Linker") -> Iterator[Document]:
    terminology = linker.terminology

    def with_name(span: Span) -> Span:
        return _with_extra(span, {"name": terminology.names_of(span.codes)})

    for batch in in_batches(documents):
        for document in linker.predict(batch):
            yield replace(document, spans=tuple(map(with_name, document.spans)))


def _with_extra(span: Span, fields: dict[str, object]) -> Span:
    return replace(span, extra={**(span.extra or {}), **fields})
