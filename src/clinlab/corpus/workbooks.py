"""The cells of an xlsx workbook, as text."""

import io
import re
import warnings
import zipfile
from typing import Any

from clinlab.corpus.sources import MAX_FILE_BYTES, READ_ERRORS, Source, check_size
from clinlab.store.errors import ClinlabError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")


class Converted(str):
    """A cell that the workbook holds as a fraction, a date or a rounded number: what was typed there is lost."""


def read_sheets(source: Source) -> dict[str, list[tuple[int, list[str]]]]:
    """The numbered rows of each visible sheet."""
    from openpyxl import load_workbook

    content = io.BytesIO(source.read())
    try:
        check_size(sum(part.file_size for part in zipfile.ZipFile(content).infolist()), MAX_FILE_BYTES, source)
        with warnings.catch_warnings(action="ignore"):
            book = load_workbook(content, read_only=True, data_only=True)
            return {sheet.title: _sheet_rows(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    except (*READ_ERRORS, KeyError, ValueError, SyntaxError):
        raise ClinlabError(
            f"{source} is damaged, locked or not an xlsx workbook. Save it again as .xlsx or CSV."
        ) from None


def _sheet_rows(sheet: Any) -> list[tuple[int, list[str]]]:
    from openpyxl.utils.escape import unescape

    # Some programs write a wrong size, which would cut the sheet short.
    sheet.reset_dimensions()
    return [
        (line, [unescape(cell.value) if isinstance(cell.value, str) else _shown(cell) for cell in cells])
        for line, cells in enumerate(sheet.iter_rows(), 1)
    ]


def _shown(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if not isinstance(value, int | float) or value % 1:
        return Converted(value)
    if abs(value) >= 10**15:
        return Converted(f"{value:.2E}")
    # A number format such as 0000 or 000.0 shows zeros that belong to the code.
    if shape := re.fullmatch(r"(0+)(\.0+)?", cell.number_format or ""):
        return str(int(value)).zfill(len(shape[1])) + (shape[2] or "")
    return str(int(value))
