"""The columns of a table of mentions that say whether each is negated, historical and so on."""

from collections.abc import Sequence

from clinlab.core.errors import ClinlabError
from clinlab.corpus.assertion_names import as_assertion, flags_of, names_an_assertion
from clinlab.corpus.cells import is_missing
from clinlab.corpus.document import Assertion
from clinlab.corpus.tables import InputRow


class AssertionColumns:
    """Finds those columns by their names and their values, since one named family or history may hold anything."""

    def __init__(self, rows: Sequence[InputRow], *, empty_may_be_no: bool = True) -> None:
        self._places: dict[str, int] = {}
        # Where a "no" is never written, an empty cell stands for it. Elsewhere it means that nobody has said.
        self._empty_is_no = empty_may_be_no
        for name, place in rows[0].table.other_places.items() if rows else ():
            if not names_an_assertion(name):
                continue
            meanings = [flags_of(name, value) for row in rows if (value := _cell(row, place))]
            if meanings.count(None) < len(meanings) / 2:
                self._places[name] = place
                self._empty_is_no &= frozenset() not in meanings

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def read(self, row: InputRow) -> Assertion | None:
        found = []
        for name, place in self._places.items():
            if value := _cell(row, place):
                if (flags := flags_of(name, value)) is None:
                    raise ClinlabError(
                        f"{row}: the value of {name} is not understood. Write true or false in a column such as "
                        "negated, and a word such as present, negated or historical in one such as assertion."
                    )
                found.append(flags)
        return as_assertion(found) if found or (self._places and self._empty_is_no) else None


def _cell(row: InputRow, place: int) -> str:
    cell = row.cells[place].strip() if place < len(row.cells) else ""
    return "" if is_missing(cell) or cell == "NA" else cell
