"""Writing a stream of documents. Only its owner can read the output, and it is never partial."""

import os
import re
from collections.abc import Iterable, Sequence
from itertools import chain, count
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import orjson

from clinlab.core.errors import ClinlabError, suggest
from clinlab.core.files import UNFINISHED, atomic, remove_unfinished, scratch_folder
from clinlab.core.hashing import digest
from clinlab.core.settings import user_path
from clinlab.corpus.document import Document, Span
from clinlab.corpus.note_nlp import note_nlp_table
from clinlab.corpus.output_table import TABLE_FORMATS, OutputTable, reporting_failure
from clinlab.corpus.readers.brat import NO_LABEL, NO_RESOURCE
from clinlab.corpus.span_table import span_table
from clinlab.corpus.tables import plain_name

NOTE_NLP = "note_nlp"
FORMATS = ("jsonl", "csv", "tsv", "parquet", NOTE_NLP, "brat")
_ATTRIBUTES = {
    "negated": "Negated",
    "historical": "Historical",
    "hypothetical": "Hypothetical",
    "other_person": "OtherPerson",
}
_LONGEST_NAME = 200
_UNSAFE_IN_NAME = re.compile(
    r'[\x00-\x1f<>:"/\\|?*%]|^[.~\s]|^__MACOSX$|^(?:con|prn|aux|nul|com\d|lpt\d)(?=\.|$)', re.I
)


def write_documents(
    documents: Iterable[Document],
    path: Path | str,
    format: str | None = None,
    *,
    fields: Sequence[str] = (),
    omop_ids: bool = False,
) -> None:
    """Write a .jsonl, .csv, .tsv or .parquet file, or a brat folder. A table named NOTE_NLP has OMOP's columns.

    `fields` names the spans' extras that get a column. `omop_ids` says that the codes are OMOP concept ids.
    """
    path = user_path(path)
    format = output_format(path, format)
    if path.is_dir() and (format != "brat" or any(not file.name.startswith(UNFINISHED) for file in path.iterdir())):
        raise ClinlabError(f"{path} is a folder that is in use. Name a new one for brat, or a .jsonl or .csv file.")
    if format == "brat" and path.is_file():
        raise ClinlabError(f"{path} is a file, and brat is a folder of files. Name a new one.")
    with reporting_failure(path):
        if format == "brat":
            _write_brat_folder(documents, path)
        elif format == "jsonl":
            with atomic(path, private=True) as draft, draft.open("wb") as lines:
                write_jsonl(documents, lines)
        else:
            as_table(documents, format, fields, omop_ids).write(path, None if format == NOTE_NLP else format)


def as_table(documents: Iterable[Document], format: str, fields: Sequence[str], omop_ids: bool) -> OutputTable:
    return note_nlp_table(documents, omop_ids=omop_ids) if format == NOTE_NLP else span_table(documents, fields)


def output_format(path: Path, format: str | None = None) -> str:
    """The format that is asked for, or that the name implies: one without a suffix is a brat folder."""
    by_suffix = {**TABLE_FORMATS, "": "brat"}.get(path.suffix.lower())
    is_omop = plain_name(path.stem) == plain_name(NOTE_NLP) and by_suffix not in (None, "jsonl", "brat")
    format = format or (NOTE_NLP if is_omop else by_suffix)
    if format is None:
        raise ClinlabError(
            f"{path}: end the name in .jsonl or .csv, or in .tsv or .parquet, or give no suffix for a brat folder."
        )
    if format not in FORMATS:
        raise ClinlabError(f"clinlab does not write {format}. {suggest(format, FORMATS)}")
    if format == NOTE_NLP and by_suffix in (None, "brat"):
        raise ClinlabError(f"{path} is to hold NOTE_NLP, so end its name in .csv, .tsv or .parquet.")
    return format


def write_jsonl(documents: Iterable[Document], file: IO[bytes]) -> None:
    for document in documents:
        record: dict[str, Any] = {"id": document.id, "text": document.text}
        record["spans"] = [_span_record(span) for span in document.spans]
        if document.meta:
            record["meta"] = document.meta
        file.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY))


def write_brat(documents: Iterable[Document], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, document in enumerate(documents, 1):
        name = _free_name(folder, _file_name(document.id), number)
        # A text that begins like a byte-order mark needs a real one before it.
        encoding = "utf-8-sig" if document.text.startswith("\ufeff") else "utf-8"
        (folder / f"{name}.txt").write_bytes(document.text.encode(encoding))
        (folder / f"{name}.ann").write_bytes("".join(f"{line}\n" for line in _brat_lines(document)).encode())


def _write_brat_folder(documents: Iterable[Document], folder: Path) -> None:
    """Write the files to a scratch folder, and then move them in. Nothing in an existing folder is replaced."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    remove_unfinished(folder.parent)
    remove_unfinished(folder)
    # A folder that exists may be on another disk than its parent, or the parent may not be writable.
    with scratch_folder(folder if folder.is_dir() else folder.parent) as scratch:
        written = scratch / "brat"
        # brat has two files a note, and waiting for the disk after each takes far longer than writing them.
        with atomic(written, private=True, sync=False) as draft:
            write_brat(documents, draft)
        if not folder.exists():
            written.rename(folder)
            return
        for text in sorted(written.glob("*.txt")):
            name = _free_name(folder, text.stem)
            for suffix in (".ann", ".txt"):
                text.with_suffix(suffix).rename(folder / f"{name}{suffix}")


def _free_name(folder: Path, name: str, first_number: int = 2) -> str:
    """The name, or else the name with a number, under which the folder has neither of brat's two files."""
    names = chain([name], (f"{name}#{number}" for number in count(first_number)))
    return next(free for free in names if not any(os.path.lexists(folder / f"{free}{end}") for end in (".txt", ".ann")))


def _extras(span: Span) -> dict[str, object]:
    return {**({} if span.confidence is None else {"confidence": span.confidence}), **(span.extra or {})}


def _span_record(span: Span) -> dict[str, object]:
    record: dict[str, object] = {"start": span.start, "end": span.end, "label": span.label, "codes": span.codes}
    if span.fragments:
        record["fragments"] = span.fragments
    if span.assertion:
        record["assertion"] = span.assertion
    if span.meta:
        record["meta"] = span.meta
    return record | _extras(span)


def _file_name(name: str) -> str:
    """A file name for an id: one that stays in the folder and is not hidden, on Windows too."""
    name = _UNSAFE_IN_NAME.sub(lambda found: f"%{ord(found[0][0]):02X}{quote(found[0][1:])}", name) or "%00"
    return name if len(name.encode()) <= _LONGEST_NAME else f"{name[:40]}-{digest(name)}"


def _one_line(text: object) -> str:
    return re.sub(r"\s", " ", str(text))


def _brat_lines(document: Document) -> Iterable[str]:
    references, attributes = count(1), count(1)
    for number, span in enumerate(document.spans, 1):
        offsets = ";".join(f"{start} {end}" for start, end in span.fragments or [(span.start, span.end)])
        label = "_".join(span.label.split()) or NO_LABEL
        text = _one_line(document.quote(span))
        yield f"T{number}\t{label} {offsets}\t{text}"
        for code in span.codes:
            reference = code if ":" in code and not code.startswith(f"{NO_RESOURCE}:") else f"{NO_RESOURCE}:{code}"
            yield f"N{next(references)}\tReference T{number} {_one_line(reference)}\t{text}"
        if span.assertion:
            # Without an attribute, a span with no flag could not be told from one of which nothing is known.
            for name in [name for flag, name in _ATTRIBUTES.items() if getattr(span.assertion, flag)] or ["Present"]:
                yield f"A{next(attributes)}\t{name} T{number}"
        if notes := [f"{name}={value}" for name, value in _extras(span).items() if value is not None]:
            yield f"#{number}\tAnnotatorNotes T{number}\t{_one_line('; '.join(notes))}"
