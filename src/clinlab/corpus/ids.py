"""Refusing ids that a spreadsheet has changed, since predictions could not be joined to their notes by them."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from itertools import islice

from clinlab.core.errors import ClinlabError
from clinlab.corpus.cells import SAMPLE_ROWS
from clinlab.corpus.parquet import TypedCell
from clinlab.corpus.spreadsheet_changes import SPREADSHEET_DIGITS, lost_its_value, may_be_rounded
from clinlab.corpus.tables import InputRow, InputTable
from clinlab.corpus.workbooks import ConvertedCell

_LONGEST_ID = 1000
_ZEROS_BEYOND_CHANCE = 3
_FRACTION = re.compile(r"\d+\.\d+")


def id_checker(table: InputTable, column: str) -> Callable[[InputRow], None]:
    """A function that refuses a row whose id a spreadsheet has changed."""

    @cache
    def column_is_rounded() -> bool:
        return _are_rounded(row[column] for row in islice(table.rows(), SAMPLE_ROWS))

    def check(row: InputRow) -> None:
        cell = row.raw(column)
        if (isinstance(cell, ConvertedCell) and _FRACTION.fullmatch(cell)) or (
            may_be_rounded(cell) and not isinstance(cell, TypedCell) and column_is_rounded()
        ):
            raise _changed_id(row)
        check_id(cell.strip(), row)

    return check


def check_id(name: str, where: object) -> None:
    if len(name) <= _LONGEST_ID and lost_its_value(name):
        raise _changed_id(where)


def _changed_id(where: object) -> ClinlabError:
    return ClinlabError(
        f"{where}: the id was changed by a spreadsheet, which took it for a number, a date or a formula. "
        "Export the table again from its source, with the column of ids formatted as text."
    )


def _are_rounded(ids: Iterable[str]) -> bool:
    """One long number may end in zeros by chance, but not all of them."""
    ends = "".join(name[SPREADSHEET_DIGITS:] for name in ids if name.isdecimal())
    return len(ends) >= _ZEROS_BEYOND_CHANCE and not ends.strip("0")
