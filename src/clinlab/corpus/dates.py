"""Finding the field that dates a note, and reading its dates without guessing the order of day and month."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Literal, get_args

from clinlab.core.errors import ClinlabError
from clinlab.corpus.cells import is_missing
from clinlab.corpus.tables import plain_name

DateOrder = Literal["dmy", "mdy", "ymd"]
DATE_ORDERS: tuple[DateOrder, ...] = get_args(DateOrder)
_EVENTS = "note document doc report letter chart visit encounter service contact clinic appointment exam event entry"
_WHEN = ("date", "datetime", "dt", "dttm", "time", "timestamp")
_DATE_FIELDS = (
    *(f"note{when}" for when in _WHEN),
    *("date", "datetime", "fecha", "datum"),
    *(name for event in _EVENTS.split() for name in (*(event + when for when in _WHEN), f"dateof{event}")),
    *("fechanota", "fechadocumento", "fechavisita", "fechaconsulta", "timestamp", "authored", "authoredon"),
    *("created", "createdat", "createddate", "creationdate"),
)
"""In order of preference. A date of birth, of admission or of death is not the note's."""
_TIME = re.compile(r"[T ,]+\d\d?:\d\d.*|(?<=\d{4}):\d\d:\d\d:.*")
_FILLING = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b|\b(?:of|del?)\b|[年月日년월일]")
_PART = re.compile(r"\d+|[^\W\d_]+")
_LONGEST_DATE = 60
_MONTH_NAMES = "jan|ene feb mar apr|abr may jun jul aug|ago sep oct nov dec|dic"
_MONTHS = {name: f"m{number}" for number, names in enumerate(_MONTH_NAMES.split(), 1) for name in names.split("|")}
"""English and Spanish. A name becomes m and its number, since strptime knows only those of the system's language."""
_CERTAIN = ("%Y %m %d", "%d m%m %Y", "m%m %d %Y", "%Y m%m %d", "%d m%m %y", "m%m %d %y")
_BY_ORDER = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d",)}


def date_field(names: Collection[str]) -> str | None:
    plain = {plain_name(name): name for name in sorted(names, reverse=True)}
    return next((plain[name] for name in _DATE_FIELDS if name in plain), None)


def is_undated(value: str) -> bool:
    """Whether a cell is empty, or holds what a database, R or pandas writes for a missing date."""
    return is_missing(value) or value in ("NA", "NaT", "0000-00-00")


def readings(value: str) -> Mapping[str, str]:
    """For each order in which a value is a date, that date as 2024-01-31. Any time of day is left out."""
    return _readings(_TIME.sub("", value).strip()) if len(value) < _LONGEST_DATE else {}


@lru_cache(maxsize=2**14)
def _readings(value: str) -> Mapping[str, str]:
    if re.fullmatch(r"(?:19|20|21)\d{6}(?:\d{4}|\d{6})?", value):
        value = f"{value[:4]} {value[4:6]} {value[6:8]}"
    parts = " ".join(_MONTHS.get(part[:3], part) for part in _PART.findall(_FILLING.sub(" ", value.lower())))
    if certain := _parsed(parts, _CERTAIN):
        return dict.fromkeys(DATE_ORDERS, certain)
    return {order: day for order, forms in _BY_ORDER.items() if (day := _parsed(parts, forms))}


def _parsed(parts: str, forms: tuple[str, ...]) -> str | None:
    for form in forms:
        with suppress(ValueError):
            return datetime.strptime(parts, form).date().isoformat()
    return None


class DateColumn:
    """The dates of one field. One such as 31/01/2024 settles the order of day and month for all of them."""

    def __init__(self, name: str, order: DateOrder | None = None) -> None:
        self.name = name
        self.unread = 0
        """How many values were no dates."""
        self._orders: tuple[str, ...] = (order,) if order else DATE_ORDERS
        self._doubts: dict[tuple[str, str], tuple[str, str]] = {}
        """For two orders that read some value differently, the first such value and its note."""

    def add(self, value: str, note: str) -> bool:
        """Take note of a value, and say whether it is a date."""
        found = readings(value)
        if not found:
            self.unread += 1
            return False
        orders = tuple(order for order in self._orders if order in found)
        if not orders:
            raise ClinlabError(
                f"The {self.name} of note {note}, {value}, is not in the order {' or '.join(self._orders)}, as the "
                "others are. Write all the dates as 2024-01-31, or correct --date-order (date_order in Python)."
            )
        self._orders = orders
        for one in orders:
            for other in orders:
                if found[one] != found[other]:
                    self._doubts.setdefault((one, other), (value, note))
        return True

    def order(self) -> str:
        """The order in which to read the values, now that all have been seen."""
        for (one, other), (value, note) in self._doubts.items():
            if one in self._orders and other in self._orders:
                raise ClinlabError(
                    f"The {self.name} of note {note}, {value}, could be {readings(value)[one]} or "
                    f"{readings(value)[other]}, and no other date settles it. Add --date-order {one} or "
                    f"--date-order {other} (date_order in Python)."
                )
        return self._orders[0]
