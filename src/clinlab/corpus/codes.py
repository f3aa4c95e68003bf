"""Codes as corpora write them. They are always strings, and one that a spreadsheet has changed is refused."""

import re

from clinlab.core.errors import ClinlabError
from clinlab.corpus.cells import is_missing
from clinlab.corpus.document import NO_CODE
from clinlab.corpus.spreadsheet_changes import is_number_or_date, may_be_rounded

MAX_CODE_LENGTH = 1000
# Most codes are of this shape, which no spreadsheet's number or date has.
_PLAIN = re.compile(r"\d{1,15}|[A-Z]\d[\w.]{1,20}|[A-Z]+:[A-Z]?\d{1,20}", re.ASCII)
# Short codes with a point are real (ICD-9's 250.0); long ones were turned into floats by some tool.
_FLOAT = re.compile(r"(\d{6,})[.,]00?")
# The two ways to make a spreadsheet keep a code as text: ="0042" and '0042.
_PROTECTED = re.compile(r'="([^"]*)"|\'(\d[^\']*)')
_INVISIBLE = dict.fromkeys(map(ord, "\0\xad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"))
CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")
_VARIANT = re.compile(r"\|(?:SUB|DEL|INS|INDEL|DUP|FS|Allele)\|")
# SNOMED CT's own notation gives the term between bars: 386661006 |Fever (finding)|.
_SNOMED_TERM = re.compile(r"\s*+(\d{6,18})(?:\s++\|[^|]++|\|[^|\d]++|\|[^|\s]++\s[^|]++)\|\s*+[+,;]?")
_SNOMED_TERMS = re.compile(f"(?:{_SNOMED_TERM.pattern})++")
NO_CODE_SPELLINGS = {"-", "-1", "nil", "cui-less", "no_code", "nocode", "no code"}
_NOT_CODED = re.compile(r"[?_.*]+|--+|tbd|todo", re.IGNORECASE)


def check_code(value: str, where: object) -> str:
    """One code, without the spaces and invisible characters around it."""
    code = value.strip()
    if _PLAIN.fullmatch(code):
        return code
    code = code.translate(_INVISIBLE).strip()
    if len(code) > MAX_CODE_LENGTH or CONTROL.search(code):
        raise ClinlabError(
            f"{where}: a code has a line break or a control character, or over {MAX_CODE_LENGTH:,} characters. "
            "Check that the field holds codes, and not text."
        )
    if protected := _PROTECTED.fullmatch(code):
        code = protected[1] or protected[2] or ""
    if whole := _FLOAT.fullmatch(code):
        code = whole[1]
    # SNOMED CT's check digit shows whether the zeros at the end of a long code are its own.
    if is_number_or_date(code) or (may_be_rounded(code) and not _passes_verhoeff(code)):
        raise damaged_code(code, where)
    return code


def split_codes(value: str, where: object, separators: str = "|+") -> tuple[str, ...]:
    """The codes of one mention. The usual ways to say that no code fits all become NO_CODE.

    A value that stands for an empty cell, or for a code that nobody has chosen yet, gives no code.
    """
    # The bars of a sequence variant, such as p|SUB|V|600|E, are part of its one id.
    if value.isdecimal() or _VARIANT.search(value):
        return (check_code(value, where),)
    if value.rstrip().endswith("|") and _SNOMED_TERMS.fullmatch(value):
        return tuple(check_code(code, where) for code in _SNOMED_TERM.findall(value))
    # The plus in a number such as 1.2E+17 does not separate two codes.
    parts = re.split(rf"(?!(?<=\d[Ee])\+\d)[{re.escape(separators)}]", value) if separators else [value]
    codes = (check_code(part, where) for part in parts)
    # If commas do not separate the codes, they may be names, and "NA" may then mean sodium.
    given = (code for code in codes if not is_placeholder(code) or (code == "NA" and "," not in separators))
    return tuple(NO_CODE if code.lower() in NO_CODE_SPELLINGS else code for code in given)


def is_placeholder(code: str) -> bool:
    """Whether a value means that nobody has given a code. That differs from NO_CODE, which means that none fits."""
    return is_missing(code) or code == "NA" or bool(_NOT_CODED.fullmatch(code))


def damaged_code(code: str, where: object) -> ClinlabError:
    return ClinlabError(
        f"{where}: the code {code} was changed by a spreadsheet, which took it for a number, a date or a formula. "
        "Export the table again from its source, with the column of codes formatted as text."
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
