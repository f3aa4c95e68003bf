"""The records of a JSON file: one on each line, an array of them, or a single object."""

import re
from collections.abc import Iterator
from typing import Any

import orjson

from clinlab.core.errors import ClinlabError
from clinlab.corpus.sources import SourceFile
from clinlab.corpus.text import read_independent_lines, split_lines

# How an array begins, or an object that is laid out over several lines.
_ONE_VALUE = re.compile(r"\s*(?:\[|\{\s*\n)")


def parse_json(text: str, where: object) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        place = f"column {error.colno}" if error.lineno == 1 else f"line {error.lineno}, column {error.colno}"
        raise ClinlabError(
            f"{where}: this is not valid JSON ({error.msg} at {place}). Export the file again."
        ) from None


def read_records(source: SourceFile) -> Iterator[tuple[str, Any]]:
    """Each record's place for messages, and its value. The whole file is read into memory."""
    text = source.read_text()
    # Files that were joined into one may each have left a byte-order mark.
    lines = [(number, line.lstrip("\ufeff")) for number, line in enumerate(split_lines(text), 1) if line.strip()]
    first = lines[0][1].strip() if lines else ""
    object_continues = first.startswith("{") and first.endswith(("{", "[", ",")) and not first.endswith("},")
    if first.startswith("[") or object_continues:
        whole = parse_json(text, source)
        records = enumerate(whole if isinstance(whole, list) else [whole], 1)
        yield from ((f"{source}, record {number}", record) for number, record in records)
    else:
        for number, line in lines:
            where = f"{source}, line {number}"
            yield where, parse_json(line, where)


def stream_records(source: SourceFile) -> Iterator[tuple[str, Any]]:
    """As `read_records`, but JSON lines are streamed, and a bad line gives a ClinlabError in place of its value."""
    if _ONE_VALUE.match(source.head(256)):
        yield from read_records(source)
        return
    for where, line in read_independent_lines(source):
        if isinstance(line, ClinlabError):
            yield where, line
        elif line.strip():
            try:
                yield where, parse_json(line, where)
            except ClinlabError as error:
                yield where, error
