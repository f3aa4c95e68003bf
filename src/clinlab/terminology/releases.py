"""The files of an official release, whose columns are fixed."""

from collections.abc import Iterator, Sequence
from operator import itemgetter

from tqdm import tqdm

from clinlab.core.errors import ClinlabError
from clinlab.corpus.codes import check_code
from clinlab.corpus.sources import SourceFile
from clinlab.corpus.spreadsheet_changes import SPREADSHEET_DIGITS
from clinlab.corpus.tables import InputRow, open_table


def read_fields(
    source: SourceFile, names: Sequence[str], *, optional: int = 0
) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Each row's line, and its cells under these headings. With tabs, quote marks are text.

    A row may lack its last `optional` cells, since editors trim the tabs before empty ones.
    """
    table = open_table(source, {name: [name] for name in names}, names).without_quoting()
    cells_of, width = itemgetter(*(table.places[name] for name in names)), table.width
    for line, cells in tqdm(table.cells(), desc=source.name, unit=" rows", unit_scale=True, disable=None, delay=2):
        if len(cells) != width:
            if problem := InputRow(line, cells, table).problem():
                raise problem
            if len(cells) < width - optional:
                raise ClinlabError(
                    f"{source}, line {line}: the row has {len(cells)} of the header's {width} cells. "
                    "Use the file from the release as it is; it may have been cut short."
                )
            cells += [""] * optional
        yield line, cells_of(cells)


def checked_id(cell: str, source: SourceFile, line: int) -> str:
    """An id of a release, which is a whole number."""
    if cell.isdigit() and len(cell) <= SPREADSHEET_DIGITS:
        return cell
    where = f"{source}, line {line}"
    code = check_code(cell, where).removesuffix(".0")
    if not code.removeprefix("-").isdigit():
        raise ClinlabError(f"{where}: an id is not a whole number. Use the file from the release as it is.")
    return code
