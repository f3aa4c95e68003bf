"""Bytes to text."""

import codecs
import io
import logging
import re
from collections.abc import Iterator
from functools import cache, partial
from pathlib import PurePath
from typing import Any

import orjson
from charset_normalizer import CharsetMatch, from_bytes

from clinlab.corpus.sources import MAX_FILE_BYTES, Readable, Source, as_source, check_size
from clinlab.store.errors import ClinlabError

MAX_LINE_LENGTH = 2**27
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_WINDOWS = "cp1252"
_MOST_CHAOS = 0.2
_BLOCK_BYTES = 2**18
_LINE_END = re.compile(r"\r\n|\r|\n")
_SAVE_AS_UTF8 = 'Save it as UTF-8 (in Excel, "CSV UTF-8").'

logger = logging.getLogger(__name__)


def decode(data: bytes, where: object) -> CharsetMatch:
    """Bytes as UTF-8, UTF-16 or Windows-1252. `str` of the result has no byte-order mark, and `.bom` tells of one."""
    # With the usual threshold, valid UTF-8 that is rich in symbols would lose to Windows-1252.
    matches = from_bytes(data, cp_isolation=["utf_8", "utf_16", _WINDOWS], threshold=1e9, preemptive_behaviour=False)
    match = min(matches, key=lambda match: match.encoding == _WINDOWS, default=None)
    if match is None or (match.encoding == _WINDOWS and match.chaos > _MOST_CHAOS):
        raise ClinlabError(f"{where} is not text in UTF-8, UTF-16 or Windows-1252. {_SAVE_AS_UTF8}")
    if match.encoding == _WINDOWS:
        _tell_of_windows_text(PurePath(str(where)).parent)
    return match


@cache
def _tell_of_windows_text(folder: PurePath) -> None:
    logger.warning("Text in %s that is not UTF-8 is read as Windows-1252. If it is neither, save it as UTF-8.", folder)


def read_text(path: Readable, limit: int = MAX_FILE_BYTES) -> str:
    """A file's text, with its line ends as they are."""
    source = as_source(path)
    return str(decode(source.read(limit), source))


def split_lines(text: str) -> list[str]:
    """Cut at CR, LF and CRLF alone: `str.splitlines` also cuts at form feeds and other characters that notes hold."""
    return _LINE_END.split(text) if "\r" in text else text.split("\n")


def read_lines(path: Readable) -> Iterator[tuple[int, str]]:
    """Stream a file's lines, numbered from 1 and without their ends."""
    return enumerate((line.rstrip("\r\n") for line in stream_lines(path)), 1)


def stream_lines(path: Readable) -> Iterator[str]:
    """Stream a file's lines with their ends as they are."""
    source = as_source(path)
    encoding = decode(_telling_part(source), source).encoding
    number = 0
    with source.open() as file:
        text = io.TextIOWrapper(file, "utf-8-sig" if encoding in ("ascii", "utf_8") else encoding, newline="")
        try:
            for number, line in enumerate(iter(partial(text.readline, MAX_LINE_LENGTH + 1), ""), 1):
                if len(line) > MAX_LINE_LENGTH:
                    check_size(len(line), MAX_LINE_LENGTH, f"{source}, line {number}")
                yield line
        except UnicodeError:
            raise ClinlabError(f"{source}, after line {number}: the encoding changes. {_SAVE_AS_UTF8}") from None


def _telling_part(source: Source) -> bytes:
    """The first lines that are not plain ASCII, which is the same in every encoding but UTF-16."""
    with source.open() as file:
        while block := file.read(_BLOCK_BYTES) + file.readline(MAX_LINE_LENGTH):
            if not block.isascii():
                return block[:2] if block.startswith(UTF16_MARKS) else block
    return b""


def parse_json(text: str, where: object) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        place = f"column {error.colno}" if error.lineno == 1 else f"line {error.lineno}, column {error.colno}"
        raise ClinlabError(
            f"{where}: this is not valid JSON ({error.msg} at {place}). Export the file again."
        ) from None


def read_records(path: Readable) -> Iterator[tuple[str, Any]]:
    """The values of a file of JSON lines, or of one JSON array or object, each with its place for messages."""
    source = as_source(path)
    text = read_text(source)
    lines = [(number, line.lstrip("\ufeff")) for number, line in enumerate(split_lines(text), 1) if line.strip()]
    first = lines[0][1].strip() if lines else ""
    if first.startswith("[") or (
        first.startswith("{") and first.endswith(("{", "[", ",")) and not first.endswith("},")
    ):
        whole = parse_json(text, source)
        records = enumerate(whole if isinstance(whole, list) else [whole], 1)
        yield from ((f"{source}, record {number}", record) for number, record in records)
    else:
        for number, line in lines:
            where = f"{source}, line {number}"
            yield where, parse_json(line, where)
