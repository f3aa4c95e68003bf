"""Which of a terminology's rows are retired, and which concept has taken a retired one's place."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache

from clinlab.core.errors import ClinlabError
from clinlab.corpus.cells import is_missing
from clinlab.corpus.tables import plain_name

_YES = re.compile(r"1(?:[.,]0+)?(?:e\+0+)?|-1|y|yes|t|true|x|j|ja|wahr|s[ií]|sim|verdadero|oui|vrai|vero|waar")
_NO = re.compile(r"0(?:[.,]0+)?(?:e\+0+)?|n|no|f|false|nein|falsch|falso|não|non|faux|nee|onwaar")
_IN_USE = re.compile(
    r"activ[eoa]?|current|valid|inuse|enabled|live|aktiv|aktuell|gültig|actif|valide|vigente|at{1,2}ivo|actief"
)
_RETIRED = re.compile(
    r"(?:in|not|de)activ(?:e|o|a|ated)|retired|obsolete?[oa]?|deprecated|deleted|removed|invalid(?:ated)?|withdrawn"
    r"|expired|superseded|replaced|disabled|discontinued|archived|outdated|erroneous|duplicate|notinuse|noncurrent"
    r"|inaktiv|ungültig|gelöscht|veraltet|inactif|obsolète|supprimé|retirado|baja|inat{1,2}ivo|inactief|vervallen"
)
# The other words of LOINC, FHIR and editing tools for a code that is not retired, and A beside I.
_OTHER_STATES = {"trial", "discouraged", "draft", "experimental", "published", "approved", "final", "new", "a"}
_STATUS = re.compile(r"(?:concept|code|term|record|row|description|active|activity)?(?:status|state)|estado|statut")
_AFFIXES = re.compile(r"^(?:is|concept|code|term|date)|(?:flag|flg|ind|indicator|yn|date|on|at|reason|by)$")
_FLAG = re.compile(r"\d+(?:\.0)?|\w")
_MOST_VALUES = 1000


def is_yes(cell: str) -> bool:
    return bool(_YES.fullmatch(cell.lower()))


@lru_cache(maxsize=1024)
def says_if_in_use(heading: str) -> bool:
    return _kind(heading) is not None


def _kind(heading: str) -> str | None:
    """What a yes means in the column: "active" or "retired". It is "status" if the cells hold such words."""
    name = plain_name(heading)
    if _STATUS.fullmatch(name):
        return "status"
    word = _AFFIXES.sub("", name)
    if _RETIRED.fullmatch(word) or word == "retirement":
        return "retired"
    # The date on which a code became active says nothing of whether it still is.
    return "active" if _IN_USE.fullmatch(word) and not re.search("date|(?:on|at|by)$", name) else None


class StatusColumn:
    """A column that says whether a row is in use. Call `check` after the last row, to refuse unclear values."""

    def __init__(self, heading: str) -> None:
        self._heading = plain_name(heading)
        self._kind = _kind(heading)
        self._meanings: dict[str, bool | None] = {}
        """For each value so far: whether it retires its row, or None if it does not say."""
        self._blank: str | None = None
        self._unknown: str | None = None
        """Where the first blank cell is, and the first with an unknown value."""

    def is_retired(self, cell: str, where: object) -> bool:
        if cell in self._meanings:
            return bool(self._meanings[cell])
        value = cell.strip().lower()[:100]
        if is_missing(value) or value == "na":
            self._blank = self._blank or str(where)
            return False
        meaning = self._meaning(value)
        if meaning is None:
            self._unknown = self._unknown or str(where)
        if len(self._meanings) < _MOST_VALUES:
            self._meanings[cell] = meaning
        return bool(meaning)

    def check(self) -> None:
        """Refuse the column if it leaves open whether some row is in use."""
        known = set(self._meanings.values()) - {None}
        # A status of other words, such as chronic or billable, is about something else. 0 and 1 could mean either.
        are_flags = len(self._meanings) > 1 and all(_FLAG.fullmatch(cell.strip()) for cell in self._meanings)
        unknown = self._unknown if known or are_flags or self._kind != "status" else None
        # Where only some rows are marked as active, the others may be retired, or just not filled in.
        blank = self._blank if self._kind == "active" and known == {False} else None
        if where := unknown or blank:
            raise ClinlabError(
                f"{where}: the column {self._heading} does not say whether this row is in use. Write active or retired "
                "in each row, or name a column of 1 and 0 active or retired. If it means something else, rename it."
            )

    def _meaning(self, value: str) -> bool | None:
        word = plain_name(value)
        if _RETIRED.fullmatch(word) or word == "i":
            return True
        if _IN_USE.fullmatch(word) or word in _OTHER_STATES:
            return False
        if self._kind == "retired":
            # Besides a yes, such a column may hold a date, a reason or the code that replaced this one.
            return not _NO.fullmatch(value)
        if self._kind == "status" and value not in ("true", "false"):
            return None
        return False if is_yes(value) else True if _NO.fullmatch(value) else None


def find_replacements(successors: Mapping[str, Collection[str]]) -> dict[str, str]:
    """For each retired code that one other replaced, the code at the end of the chain of such replacements."""
    replacements: dict[str, str] = {}
    for first in successors:
        chain = []
        code = first
        while code in successors and code not in replacements:
            chain.append(code)
            # If the chain is a circle, it comes back to this entry and finds no replacement.
            replacements[code] = ""
            code = next(iter(successors[code])) if len(successors[code]) == 1 else ""
        replacements |= dict.fromkeys(chain, replacements.get(code, code))
    return {code: replacement for code, replacement in replacements.items() if replacement}
