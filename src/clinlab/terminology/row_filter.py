"""Choosing rows by kb.where while a file is read."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from unicodedata import normalize

from clinlab.core.errors import ClinlabError, suggest
from clinlab.corpus.tables import plain_name

Where = Mapping[str, Sequence[str] | None]
"""The values to keep in each column. None stands for any value."""
Cell = str | tuple[str, ...]
"""One value, or several of which any may be the wanted one."""

NOT_CHOSEN = "rows_that_kb.where_leaves_out"
_MOST_REMEMBERED = 10_000
_MOST_LISTED = 30


class RowFilter:
    """Tests rows against kb.where. Call `check` after the last row, to refuse a value that no row had."""

    def __init__(self, where: Where, columns: Iterable[str], source: object, separator: str | None = None) -> None:
        """With a `separator`, a cell also matches if one of its parts does."""
        known = {plain_name(column): column for column in columns if column.strip()}
        for name in where:
            if plain_name(name) not in known:
                advice = suggest(name, (column.strip("# ") for column in known.values()), "kb.where.")
                raise ClinlabError(f"kb.where.{name}: {source} has no such column. {advice}")
        self._source = source
        self._named = {known[plain_name(name)] for name in where}
        self._conditions = [
            _Condition(name, known[plain_name(name)], values, separator) for name, values in where.items() if values
        ]
        self.columns = [condition.column for condition in self._conditions]
        """The columns that are tested, as the reader names them."""

    def names(self, column: str) -> bool:
        """Whether the user has said anything of a column, so that a format's own default for it does not apply."""
        return column in self._named

    def keeps(self, cell_of: Callable[[str], Cell]) -> bool:
        """Whether a row has a wanted value in each tested column. `cell_of` gives the row's cell in a column."""
        kept = True
        # Every condition sees every row, so that `check` knows all the values of its column.
        for condition in self._conditions:
            kept &= condition.holds(cell_of(condition.column))
        return kept

    def check(self) -> None:
        for condition in self._conditions:
            for value in condition.not_found.values():
                raise ClinlabError(
                    f"kb.where.{condition.name}: no row of {self._source} has {value!r}. {condition.advice(value)}"
                )


class _Condition:
    def __init__(self, name: str, column: str, values: Sequence[str], separator: str | None) -> None:
        self.name, self.column = name, column
        self.not_found = {_plain(value): value for value in values}
        self._wanted = set(self.not_found)
        self._separator = separator
        self._verdicts: dict[Cell, bool] = {}

    def holds(self, cell: Cell) -> bool:
        verdict = self._verdicts.get(cell)
        if verdict is None:
            found = self._wanted.intersection(map(_plain, self._values(cell)))
            for value in found:
                self.not_found.pop(value, None)
            verdict = bool(found)
            if len(self._verdicts) < _MOST_REMEMBERED:
                self._verdicts[cell] = verdict
        return verdict

    def advice(self, value: str) -> str:
        seen = {_plain(each): each.strip() or "''" for cell in self._verdicts for each in self._values(cell)}
        if not seen:
            return "It has no rows. Export it again."
        if nearest := get_close_matches(_plain(value), seen, n=1):
            return f"Did you mean {seen[nearest[0]]}?"
        listed = ", ".join(sorted(list(seen.values())[:_MOST_LISTED]))
        return f"Choose from: {listed}{' and others' if len(seen) > _MOST_LISTED else ''}."

    def _values(self, cell: Cell) -> Sequence[str]:
        if not isinstance(cell, str):
            return cell or ("",)
        if self._separator and self._separator in cell:
            return [*filter(str.strip, cell.split(self._separator)), cell]
        return (cell,)


def _plain(value: str) -> str:
    return " ".join(normalize("NFKC", value).split()).casefold()
