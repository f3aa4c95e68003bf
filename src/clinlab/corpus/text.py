"""Reading a text file line by line, and the limits on the size of a line and of a note."""

import io
import re
from collections.abc import Iterator
from functools import partial

from clinlab.core.errors import ClinlabError
from clinlab.corpus.decoding import SAVE_AS_UTF8, declared_encoding, decode, encoding_of
from clinlab.corpus.sources import Readable, SourceFile, as_source, check_size, too_large

MAX_LINE_LENGTH = 2**27
MAX_NOTE_BYTES = 2**25
SHORT_ENOUGH = MAX_NOTE_BYTES // 4
"""A text of this many characters is always within the limit, since a character has at most four bytes."""
_LINE_END = re.compile(r"\r\n|\r|\n")


def split_lines(text: str) -> list[str]:
    """Cut only at CR, LF and CRLF. `str.splitlines` also cuts at form feeds and other characters that notes hold."""
    return _LINE_END.split(text) if "\r" in text else text.split("\n")


def read_lines(path: Readable) -> Iterator[tuple[int, str]]:
    """Stream a file's lines, numbered from 1 and without their line ends."""
    return enumerate((line.rstrip("\r\n") for line in stream_lines(path)), 1)


def stream_lines(path: Readable) -> Iterator[str]:
    """Stream a file's lines, with their line ends as they are."""
    source = as_source(path)
    with source.open() as file:
        encoding = encoding_of(file, source)
    number = 0
    with source.open() as file:
        text = io.TextIOWrapper(file, encoding, newline="")
        try:
            for number, line in enumerate(iter(partial(text.readline, MAX_LINE_LENGTH + 1), ""), 1):
                if len(line) > MAX_LINE_LENGTH:
                    raise too_large(f"{source}, line {number}", MAX_LINE_LENGTH)
                yield line
        except UnicodeError:
            raise ClinlabError(f"{source}, after line {number}: the encoding changes. {SAVE_AS_UTF8}") from None


def read_independent_lines(source: SourceFile) -> Iterator[tuple[str, str | ClinlabError]]:
    """Stream each line's place, with its text or what is wrong with it.

    Each line is decoded by itself, so that a damaged one neither stops the others nor changes how they are read.
    """
    with source.open() as file:
        is_utf16 = declared_encoding(file.read(2)) == "utf-16"
    with source.open() as file:
        # Latin-1 maps each byte to one character and back, so it finds the line ends without deciding anything.
        lines = io.TextIOWrapper(file, "utf-16" if is_utf16 else "latin-1")
        for number, line in enumerate(iter(partial(lines.readline, MAX_LINE_LENGTH + 1), ""), 1):
            where, length = f"{source}, line {number}", len(line)
            while length > MAX_LINE_LENGTH and line and not line.endswith("\n"):
                line = lines.readline(2**20)  # Skip the rest of a line that is too long.
            try:
                check_size(length, MAX_LINE_LENGTH, where)
                yield where, line if is_utf16 or line.isascii() else decode(line.encode("latin-1"), where)
            except ClinlabError as error:
                yield where, error


def is_too_long(text: str) -> bool:
    """Whether a note or a cell has more than MAX_NOTE_BYTES in UTF-8."""
    return len(text) > SHORT_ENOUGH and len(text[: MAX_NOTE_BYTES + 1].encode(errors="replace")) > MAX_NOTE_BYTES


def too_long(what: str) -> ClinlabError:
    """The error for a note or a cell that is over the limit."""
    return too_large(what, MAX_NOTE_BYTES)
