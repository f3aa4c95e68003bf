"""Codes as corpora write them. They are always strings, and one that a spreadsheet has changed is refused."""

import re

from clinlab.corpus.document import NO_CODE
from clinlab.store.errors import ClinlabError

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DAMAGED = re.compile(
    # Without a point or a sign there is no exponent: 1E50 is an ICD-11 code.
    r"\d(?:[.,]\d+E\+?|E\+)\d+"
    r"|\d{1,3}(?:[,.'\s]\d{3}){2,}"
    rf"|\d{{1,2}}-{_MONTH}(?:-\d+)?|{_MONTH}-\d\d|\d{{1,2}}/\d{{1,2}}/\d{{4}}"
    r"|#(?:N/A|REF!|VALUE!|NAME\?|NUM!|DIV/0!|#+)",
    re.IGNORECASE,
)
# Short codes with a point are real (ICD-9's 250.0); long ones went through a column of floats.
_FLOAT = re.compile(r"(\d{6,})\.0")
_SPREADSHEET_DIGITS = 15
_VARIANT = re.compile(r"\|(?:SUB|DEL|INS|INDEL|DUP|FS|Allele)\|")
_NO_CODE = {"-", "-1", "nil", "cui-less", "no_code", "nocode", "no code"}


def check_code(value: str, where: object) -> str:
    """One code, without the spaces around it."""
    code = value.strip()
    if whole := _FLOAT.fullmatch(code):
        code = whole[1]
    if _DAMAGED.fullmatch(code) or _was_rounded(code):
        raise damaged_code(value.strip(), where)
    return code


def split_codes(value: str, where: object, separators: str = "|+") -> tuple[str, ...]:
    """The codes of one mention. The usual ways to say that no code fits all become NO_CODE."""
    if _VARIANT.search(value):
        # The bars of a sequence variant, such as p|SUB|V|600|E, are part of its one id.
        return (value.strip(),)
    if "," not in separators:
        check_code(value, where)
    # The plus of an exponent joins nothing.
    parts = re.split(rf"(?!(?<=\d[Ee])\+\d)[{re.escape(separators)}]", value) if separators else [value]
    codes = (check_code(part, where) for part in parts)
    return tuple(NO_CODE if code.lower() in _NO_CODE else code for code in codes if code)


def damaged_code(code: str, where: object) -> ClinlabError:
    return ClinlabError(
        f"{where}: the code {code} was changed by a spreadsheet, which took it for a number, a date or a formula. "
        "Export the table again from its source, with the column of codes formatted as text."
    )


def _was_rounded(code: str) -> bool:
    """A spreadsheet keeps 15 digits and writes zeros for the rest. SNOMED CT's check digit shows the loss."""
    return (
        len(code) > _SPREADSHEET_DIGITS
        and code.isdecimal()
        and not code[_SPREADSHEET_DIGITS:].strip("0")
        and not _passes_verhoeff(code)
    )


def _passes_verhoeff(digits: str) -> bool:
    check = 0
    for place, character in enumerate(reversed(digits)):
        digit = int(character)
        for _ in range(place % 8):
            digit = (1, 5, 7, 6, 2, 8, 3, 0, 9, 4)[digit]
        # Multiplication in the dihedral group of order 10.
        check = (check + digit if check < 5 else check - digit) % 5 + 5 * ((check < 5) != (digit < 5))
    return check == 0
