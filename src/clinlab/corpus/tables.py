"""Rows of a CSV, TSV or xlsx file by column name, however a person or a spreadsheet saved it."""

import csv
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from clinlab.corpus.codes import check_code, damaged_code, split_codes
from clinlab.corpus.sources import Readable, Source, as_source
from clinlab.corpus.text import MAX_LINE_LENGTH, stream_lines
from clinlab.corpus.workbooks import WORKBOOK_SUFFIXES, Converted, read_sheets
from clinlab.store.errors import ClinlabError

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", *WORKBOOK_SUFFIXES)
MAX_HEADER_LINE = 100
_SEPARATORS = "\t,;|"
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:[,.'\s]\d{3})+")
_NUMBER = re.compile(r"\d{1,15}(?:[.,]\d{1,15})?(?:[eE]\+?0?\d)?")

Columns = Mapping[str, Sequence[str]]
"""For each column that is wanted, the names that a header may give it, best first."""
_Rows = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True, slots=True)
class _Header:
    source: Source
    line: int
    names: list[str]
    places: dict[str, int]


@dataclass(frozen=True, slots=True, repr=False)
class Row:
    line: int
    _cells: list[str]
    _header: _Header

    @property
    def where(self) -> str:
        return f"{self._header.source}, line {self.line}"

    def __contains__(self, column: str) -> bool:
        return column in self._header.places

    def __getitem__(self, column: str) -> str:
        """A cell without the spaces around it; empty if the table lacks the column."""
        return self.raw(column).strip()

    def raw(self, column: str) -> str:
        place = self._header.places.get(column)
        return "" if place is None or place >= len(self._cells) else self._cells[place]

    @property
    def others(self) -> dict[str, str]:
        """The cells of the columns that were not asked for."""
        asked = self._header.places.values()
        cells = enumerate(zip(self._header.names, self._cells, strict=False))
        return {name.strip(): cell.strip() for place, (name, cell) in cells if name.strip() and place not in asked}

    def code(self, column: str) -> str:
        return check_code(self._typed(column), self.where)

    def codes(self, column: str, separators: str = "|+") -> tuple[str, ...]:
        return split_codes(self._typed(column), self.where, separators)

    def integer(self, column: str) -> int:
        value = self[column]
        # The column holds whole numbers, so 1.560 and 1,560 can only be thousands.
        if _THOUSANDS.fullmatch(value):
            value = re.sub(r"\D", "", value)
        if _NUMBER.fullmatch(value) and (number := float(value.replace(",", "."))).is_integer():
            return int(number)
        name = self._header.names[self._header.places[column]].strip()
        raise ClinlabError(f"{self.where}: {name} must be a whole number, 0 or more. Correct the row, or delete it.")

    def _typed(self, column: str) -> str:
        cell = self.raw(column)
        if isinstance(cell, Converted):
            raise damaged_code(cell, self.where)
        return cell


def plain_name(name: str) -> str:
    """What is left of a column's or a field's name when case, spaces and marks do not count."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold())) or name.strip()


def read_table(
    path: Readable,
    columns: Columns,
    required: Collection[str] = (),
    *,
    comment: str | None = None,
    on_error: Callable[[ClinlabError], object] | None = None,
) -> Iterator[Row]:
    """The rows under the header, less empty ones and those that begin with `comment`.

    With `on_error`, a row that has too many cells is reported and the rest go on.
    """
    source = as_source(path)
    if source.suffix in (".xls", ".ods", ".numbers"):
        raise ClinlabError(f"{source} is in a spreadsheet format that clinlab does not read. Save it as .xlsx or CSV.")
    is_sheet = source.suffix in WORKBOOK_SUFFIXES
    header, rows = (_workbook if is_sheet else _delimited)(source, columns, required)
    _refuse_repeated_columns(header)
    width = max(place for place, name in enumerate(header.names, 1) if name.strip())
    for line, cells in rows:
        if not any(map(str.strip, cells)) or cells == header.names or (comment and cells[0].startswith(comment)):
            continue
        if len(cells) > width and not is_sheet and any(map(str.strip, cells[width:])):
            error = ClinlabError(
                f"{source}, line {line}: the row has {len(cells)} cells, and the header has {width}. "
                "Put a value that holds the separator in double quotes."
            )
            if on_error is None:
                raise error
            on_error(error)
            continue
        yield Row(line, cells, header)


def _find_header(source: Source, rows: Iterable[tuple[int, list[str]]], columns: Columns) -> _Header:
    """The first of the rows that names the most columns."""
    spellings = {column: [plain_name(name) for name in names] for column, names in columns.items()}
    best = _Header(source, 0, [], {})
    for line, cells in rows:
        free = {plain_name(cell): place for place, cell in enumerate(cells) if len(cell) < 200}
        places = {}
        for column, names in spellings.items():
            if name := next((name for name in names if name in free), None):
                places[column] = free.pop(name)
        if len(places) > len(best.places):
            best = _Header(source, line, cells, places)
    return best


def _require(header: _Header, columns: Columns, required: Collection[str]) -> None:
    missing = [column for column in required or ([] if header.places else columns) if column not in header.places]
    if missing:
        # The names that were found are not shown: without a header they would be a patient's row.
        wanted = "; ".join(f"{column} (named {' or '.join(columns[column])})" for column in missing)
        raise ClinlabError(
            f"{header.source} has no header with a column for {wanted}. "
            f"Name the columns in one of its first {MAX_HEADER_LINE} rows."
        )


def _refuse_repeated_columns(header: _Header) -> None:
    names = [plain_name(name) for name in header.names]
    for place in header.places.values():
        if names.count(names[place]) > 1:
            raise ClinlabError(
                f"{header.source}, line {header.line}: two columns are named {header.names[place].strip()}. "
                "Rename or delete one."
            )


def _delimited(source: Source, columns: Columns, required: Collection[str]) -> tuple[_Header, _Rows]:
    csv.field_size_limit(MAX_LINE_LENGTH)
    top = list(islice(stream_lines(source), MAX_HEADER_LINE))
    if not any(map(str.strip, top)):
        raise ClinlabError(f"{source} is empty. Export it again.")
    # A table of one column has a header that any separator fits; its suffix then says which one is meant.
    separators = sorted(_SEPARATORS, key=lambda separator: separator != ("," if source.suffix == ".csv" else "\t"))
    headers = {
        separator: _find_header(
            source, enumerate((next(csv.reader([line], delimiter=separator)) for line in top), 1), columns
        )
        for separator in separators
    }
    separator = max(headers, key=lambda separator: (len(headers[separator].places), len(headers[separator].names)))
    header = headers[separator]
    _require(header, columns, required)

    def body() -> Iterator[str]:
        return islice(stream_lines(source), header.line - 1, None)

    if separator in ",;" or _is_quoted(body(), separator):
        return header, islice(_quoted_rows(body(), separator, header), 1, None)
    rows = enumerate((line.rstrip("\r\n").split(separator) for line in body()), header.line)
    return header, islice(rows, 1, None)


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


def _quoted_rows(lines: Iterable[str], separator: str, header: _Header) -> _Rows:
    reader = csv.reader(lines, delimiter=separator, strict=True)
    line = header.line
    try:
        for cells in reader:
            yield line, cells
            line = header.line + reader.line_num
    except csv.Error:
        raise ClinlabError(
            f"{header.source}, line {line}: a quote mark is not closed, or text follows it, so reading stops here. "
            'Put the whole value in double quotes, and write each one inside it twice ("").'
        ) from None


def _workbook(source: Source, columns: Columns, required: Collection[str]) -> tuple[_Header, _Rows]:
    sheets = read_sheets(source)
    headers = {title: _find_header(source, rows[:MAX_HEADER_LINE], columns) for title, rows in sheets.items()}
    header = max(headers.values(), key=lambda header: len(header.places), default=_Header(source, 0, [], {}))
    _require(header, columns, required)
    fitting = [title for title, other in headers.items() if len(other.places) == len(header.places)]
    if len(fitting) > 1:
        raise ClinlabError(
            f"{source} has such a table on several sheets ({', '.join(fitting)}). Save each sheet as a file of its own."
        )
    return header, iter(sheets[fitting[0]][header.line :])
