"""Cutting the lines of a CSV or TSV file into cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from clinlab.core.errors import ClinlabError
from clinlab.corpus.sources import SourceFile
from clinlab.corpus.text import MAX_LINE_LENGTH, stream_lines, too_long

Rows = Iterator[tuple[int, list[str]]]
"""The cells of each row, with the number of its first line."""

_SEPARATORS = "\t,;|"
_LONGEST_HEADER = 2**17
_HEADER_LINES = 10


def separators_for(source: SourceFile) -> list[str]:
    """The possible separators. That of the suffix comes first, since any of them fits a table of one column."""
    return sorted(_SEPARATORS, key=lambda separator: separator != ("," if source.suffix == ".csv" else "\t"))


def first_lines(source: SourceFile, count: int) -> list[str]:
    """The lines in which to look for a header. Long ones are cut short."""
    lines = [line[:_LONGEST_HEADER] for line in islice(stream_lines(source), count)]
    if not any(map(str.strip, lines)):
        raise ClinlabError(f"{source} is empty. Export it again.")
    return lines


def possible_headers(lines: list[str], separator: str) -> Rows:
    """The row that would begin at each line. Each is parsed apart, so a stray quote in a title affects no other."""
    csv.field_size_limit(MAX_LINE_LENGTH)
    for place in range(len(lines)):
        # A heading in quotes may hold a line break.
        yield (
            place + 1,
            next(csv.reader(lines[place : place + _HEADER_LINES], delimiter=separator, skipinitialspace=True)),
        )


def has_spaces_between_cells(lines: list[str], separator: str) -> bool:
    """Whether the spaces after a separator are layout. Otherwise they begin a note, and offsets count them."""
    if separator == "\t":
        return False
    header, *rows = (re.sub(r'"[^"]*+"', '"', text) for text in (lines[0], "".join(lines[1:])))
    return f"{separator} " in header or any(re.search(f'{re.escape(separator)} ++"', row) for row in rows)


def read_rows(source: SourceFile, first_line: int, separator: str, *, spaced: bool, quoted: bool | None = None) -> Rows:
    """The rows from a line on. If `quoted` is None, a TSV's content decides whether quote marks wrap its cells."""

    def lines() -> Iterator[str]:
        return islice(stream_lines(source), first_line - 1, None)

    if quoted is None:
        quoted = separator in ",;" or _is_quoted(lines(), separator)
    if not quoted:
        yield from enumerate((line.rstrip("\r\n").split(separator) for line in lines()), first_line)
        return
    reader = csv.reader(lines(), delimiter=separator, strict=True, skipinitialspace=spaced)
    line = first_line
    try:
        for cells in reader:
            yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        if "field limit" in str(error):
            raise too_long(f"{source}, line {line}: reading stops at a cell that") from None
        raise ClinlabError(
            f"{source}, line {line}: a quote mark is not closed, or text follows it, so reading stops here. "
            'Put the whole value in double quotes, and write each one inside it twice ("").'
        ) from None


def _is_quoted(lines: Iterable[str], separator: str) -> bool:
    """Whether a TSV's quote marks wrap cells, as Excel, R and pandas write them, or are part of the text."""
    edge = rf"[^{re.escape(separator)}\r\n]"
    wrapped = re.compile(rf'(?<!{edge})"(?:[^"]++|"")*+"(?!{edge})')
    row: list[str] = []
    widths = set()
    rows = quoted_rows = marks = 0
    needs_quotes = runs_on = False
    for line in filter(str.strip, lines):
        widths.add(line.count(separator))
        row.append(line)
        marks += line.count('"')
        if marks % 2:
            continue
        if marks:
            text = "".join(row)
            if '"' in wrapped.sub("", text):
                return False
            inside = "".join(cell[1:-1] for cell in wrapped.findall(text))
            needs_quotes |= not rows or any(mark in inside for mark in f'",;{separator}')
            runs_on |= len(row) > 1
            quoted_rows += 1
        row, rows, marks = [], rows + 1, 0
    if row or runs_on:
        # If every line is a whole row already, the marks are stray ones, and the rows between them are real.
        return not row and (len(widths) > 1 or widths == {0})
    return needs_quotes or 0 < quoted_rows >= rows - 1
