"""Mistakes in a reader's own code, reported without any text of a note."""

import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

from clinlab.core.errors import ClinlabError
from clinlab.corpus.alignment import RawDocument, RawSpan
from clinlab.corpus.document import Document, Span


class ReaderError(ClinlabError):
    """A reader does not follow the interface, or its code failed."""


@contextmanager
def reporting_mistakes(format: str, doing: str) -> Iterator[None]:
    """Turn an unexpected exception in a reader's code into a ReaderError."""
    try:
        yield
    except (ClinlabError, MemoryError):
        raise
    except Exception as error:
        raise describe_failure(error, format, doing) from None


def describe_failure(error: Exception, format: str, doing: str) -> ReaderError:
    """An exception's type and place. Its message is dropped, since it often quotes the input."""
    frames = traceback.extract_tb(error.__traceback__)
    # The first frames are clinlab's own, and the last may be those of a library that the reader calls.
    folder = Path(next((frame.filename for frame in frames if not _is_framework(frame.filename)), "")).parent
    last = ([frame for frame in frames if Path(frame.filename).parent == folder] or frames)[-1]
    reason = f" ({error.strerror})" if isinstance(error, OSError) and error.strerror else ""
    return ReaderError(
        f"The reader {format} failed while {doing}: {type(error).__name__}{reason} at {last.filename}, line "
        f"{last.lineno}. The exception's message is not shown, since it may quote a note. Check that the input is in "
        "this format, or correct the reader."
    )


def _is_framework(filename: str) -> bool:
    file, corpus = Path(filename), Path(__file__).parent
    return (
        file.parent in (corpus, corpus.parent / "studies")
        or file == corpus / "readers/base.py"
        or file.name == "contextlib.py"
    )


def iterable_output(output: Iterable[Any], format: str, path: object) -> Iterable[Any]:
    if not hasattr(output, "__iter__"):
        raise ReaderError(f"The reader {format} returned {type(output).__name__} for {path}. It must yield Documents.")
    return output


def as_raw_document(given: object, format: str, path: object, number: int) -> RawDocument:
    """What a reader gave, as a RawDocument whose fields have the right types."""
    if not isinstance(given, (RawDocument, Document)):
        raise _wrong_output(format, path, number, f"it is a {type(given).__name__}, and not a Document")
    if problem := _problem_of_document(given):
        raise _wrong_output(format, path, number, problem)
    if isinstance(given, RawDocument):
        return given
    where = f"{path}, document {number}"
    spans = [RawSpan(_with_plain_types(span), where=where) for span in given.spans]
    meta = {str(name): str(value) for name, value in given.meta.items() if value is not None}
    return RawDocument(None if given.id is None else str(given.id), given.text, spans, meta, where=where)


def _wrong_output(format: str, path: object, number: int, problem: str) -> ReaderError:
    return ReaderError(
        f"The reader {format} has a mistake at {path}, document {number}: {problem}. Correct the reader."
    )


def _with_plain_types(span: Span) -> Span:
    """A reader may well give NumPy's integers, or lists where a span has tuples."""
    fragments = tuple((int(start), int(end)) for start, end in span.fragments)
    return replace(span, start=int(span.start), end=int(span.end), codes=tuple(span.codes), fragments=fragments)


def _problem_of_document(document: Document | RawDocument) -> str | None:
    is_raw = isinstance(document, RawDocument)
    if not (document.id is None or isinstance(document.id, str) or (isinstance(document.id, Integral) and not is_raw)):
        return _wrong_type("its id", document.id, "a string")
    if not isinstance(document.text, str):
        return _wrong_type("its text", document.text, "a string")
    if not isinstance(document.meta, dict):
        return _wrong_type("its meta", document.meta, "a dict")
    if not isinstance(document.spans, (tuple, list)):
        return _wrong_type("its field spans", document.spans, "a tuple or a list")
    for span in document.spans:
        if is_raw and not isinstance(span, RawSpan):
            return _wrong_type("one of its spans", span, "a RawSpan")
        if problem := _problem_of_span(span.span if is_raw and isinstance(span, RawSpan) else span):
            return problem
    return None


def _problem_of_span(span: object) -> str | None:
    if not isinstance(span, Span):
        return _wrong_type("one of its spans", span, "a Span")
    if span.fragments and not all(isinstance(piece, tuple | list) and len(piece) == 2 for piece in span.fragments):
        return "a span's fragments are not pairs of a start and an end"
    for offsets in ((span.start, span.end), *span.fragments):
        for offset in offsets:
            if not isinstance(offset, (int, Integral)):
                return _wrong_type("a span's offset", offset, "an integer")
    if not isinstance(span.label, str):
        return _wrong_type("a span's label", span.label, "a string")
    if not isinstance(span.codes, (tuple, list)) or (span.codes and not all(isinstance(c, str) for c in span.codes)):
        return 'a span\'s codes are not a tuple of strings, such as ("R50",)'
    return None


def _wrong_type(what: str, value: object, wanted: str) -> str:
    return f"{what} has the type {type(value).__name__}, and must be {wanted}"
