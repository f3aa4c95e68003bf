"""The cells of an xlsx workbook, as text."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from clinlab.core.errors import ClinlabError
from clinlab.corpus.delimited import Rows
from clinlab.corpus.sources import MAX_FILE_BYTES, READ_ERRORS, SourceFile, check_size
from clinlab.corpus.spreadsheet_changes import SPREADSHEET_DIGITS

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_MOST_ROWS = 2**20
_ROWS_AT_ONCE = 100


class ConvertedCell(str):
    """A cell that the workbook holds as a fraction, a date or a rounded number: what was typed there is lost."""


def open_sheets(source: SourceFile) -> list[Any]:
    """The visible sheets, for `sheet_rows`."""
    from openpyxl import load_workbook

    content = io.BytesIO(source.read())
    with _parsing(source):
        check_size(sum(part.file_size for part in zipfile.ZipFile(content).infolist()), MAX_FILE_BYTES, source)
        book = load_workbook(content, read_only=True, data_only=True)
        return [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]


def sheet_rows(source: SourceFile, sheet: Any, width: int | None = None) -> Rows:
    """Stream a sheet's rows, or their first `width` cells."""
    # Some programs write a wrong size, which would cut the sheet short.
    sheet.reset_dimensions()
    rows = enumerate(sheet.iter_rows(max_col=width), 1)
    while True:
        with _parsing(source):
            batch = [(line, list(map(_shown, cells))) for line, cells in islice(rows, _ROWS_AT_ONCE)]
        if not batch:
            return
        if batch[-1][0] > _MOST_ROWS:
            raise ClinlabError(f"{source} has rows beyond the {_MOST_ROWS:,} that a sheet can hold. Save it as CSV.")
        yield from batch


@contextmanager
def _parsing(source: SourceFile) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (*READ_ERRORS, LookupError, ValueError, TypeError, SyntaxError, OverflowError, RecursionError):
        raise ClinlabError(
            f"{source} is damaged, locked or not an xlsx workbook. Save it again as .xlsx or CSV."
        ) from None


def _shown(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return _unescaped(value) if "_x" in value else value
    if not isinstance(value, int | float) or value % 1:
        return ConvertedCell(value)
    if abs(value) >= 10**SPREADSHEET_DIGITS:
        return ConvertedCell(f"{value:.2E}")
    # A number format such as 0000 or 000.0 shows zeros that belong to the code.
    if shape := re.fullmatch(r"(0+)(\.0+)?", cell.number_format or ""):
        return str(int(value)).zfill(len(shape[1])) + (shape[2] or "")
    return str(int(value))


def _unescaped(text: str) -> str:
    from openpyxl.utils.escape import unescape

    # An emoji may be escaped as the two halves of its UTF-16 form, which are no characters alone.
    return str(unescape(text)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
