"""Bytes to text."""

import codecs
import io
import logging
import re
from collections.abc import Iterator
from functools import cache, partial
from pathlib import PurePath
from typing import IO, Any

import orjson
from chardetng_py import EncodingDetector

from clinlab.core.errors import ClinlabError
from clinlab.corpus.sources import MAX_FILE_BYTES, Readable, as_source, check_size

MAX_LINE_LENGTH = 2**27
MAX_NOTE_BYTES = 2**25
SHORT_ENOUGH = MAX_NOTE_BYTES // 4
"""A text of so many characters is within the limit, whichever they are."""
_BYTE_ORDER_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_BLOCK_BYTES = 2**14
_LINE_END = re.compile(r"\r\n|\r|\n")
_SAVE_AS_UTF8 = 'Save it as UTF-8 (in Excel, "CSV UTF-8").'

logger = logging.getLogger(__name__)


def decode(data: bytes, where: object) -> str:
    """Bytes as UTF-8, UTF-16 or Windows-1252, without a byte-order mark."""
    try:
        return data.decode(_encoding(io.BytesIO(data), where))
    except UnicodeError:
        raise _other_encoding(where) from None


def marked_encoding(head: bytes) -> str | None:
    """The encoding that a file's first bytes declare."""
    return next((encoding for mark, encoding in _BYTE_ORDER_MARKS.items() if head.startswith(mark)), None)


def _encoding(file: IO[bytes], where: object) -> str:
    # ASCII says nothing of the encoding, so the sample is the first block that has other bytes.
    block = file.read(_BLOCK_BYTES)
    if marked := marked_encoding(block):
        return marked
    while block and block.isascii():
        block = file.read(_BLOCK_BYTES)
    detector = EncodingDetector()
    # The next block completes a character that this one cuts.
    detector.feed(block + file.read(_BLOCK_BYTES), last=not file.read(1))
    # As for a page from a French site, a text that is too short to tell is taken to be Western.
    encoding = codecs.lookup(detector.guess(tld=b"fr", allow_utf8=True)).name
    if encoding not in ("utf-8", "cp1252"):
        raise _other_encoding(where)
    if encoding == "cp1252":
        _tell_of_windows_text(PurePath(str(where)).parent)
    return encoding


def _other_encoding(where: object) -> ClinlabError:
    return ClinlabError(f"{where} is not text in UTF-8, UTF-16 or Windows-1252. {_SAVE_AS_UTF8}")


@cache
def _tell_of_windows_text(folder: PurePath) -> None:
    logger.warning("Text in %s that is not UTF-8 is read as Windows-1252. If it is neither, save it as UTF-8.", folder)


def read_text(path: Readable, limit: int = MAX_FILE_BYTES) -> str:
    """A file's text, with its line ends as they are."""
    source = as_source(path)
    return decode(source.read(limit), source)


def split_lines(text: str) -> list[str]:
    """Cut at CR, LF and CRLF alone: `str.splitlines` also cuts at form feeds and other characters that notes hold."""
    return _LINE_END.split(text) if "\r" in text else text.split("\n")


def read_lines(path: Readable) -> Iterator[tuple[int, str]]:
    """Stream a file's lines, numbered from 1 and without their ends."""
    return enumerate((line.rstrip("\r\n") for line in stream_lines(path)), 1)


def stream_lines(path: Readable) -> Iterator[str]:
    """Stream a file's lines with their ends as they are."""
    source = as_source(path)
    with source.open() as file:
        encoding = _encoding(file, source)
    number = 0
    with source.open() as file:
        text = io.TextIOWrapper(file, encoding, newline="")
        try:
            for number, line in enumerate(iter(partial(text.readline, MAX_LINE_LENGTH + 1), ""), 1):
                if len(line) > MAX_LINE_LENGTH:
                    check_size(len(line), MAX_LINE_LENGTH, f"{source}, line {number}")
                yield line
        except UnicodeError:
            raise ClinlabError(f"{source}, after line {number}: the encoding changes. {_SAVE_AS_UTF8}") from None


def is_too_long(text: str) -> bool:
    """Whether a note or a cell has more than MAX_NOTE_BYTES in UTF-8."""
    return len(text) > SHORT_ENOUGH and len(text[: MAX_NOTE_BYTES + 1].encode(errors="replace")) > MAX_NOTE_BYTES


def too_long(what: str) -> ClinlabError:
    return ClinlabError(f"{what} is larger than the limit of {MAX_NOTE_BYTES // 2**20} MB. Cut it into smaller parts.")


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
