"""What a spreadsheet makes of a code or an id that it takes for a number, a date or a formula."""

import re

SPREADSHEET_DIGITS = 15
"""A spreadsheet keeps this many digits of a number, and writes zeros for the rest."""

_ENGLISH_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
# The short names of the months, each listed under the first language that has it.
_MONTHS_BY_LANGUAGE = {
    "English": f"{_ENGLISH_MONTHS} sept january february march april june july august september october november "
    "december",
    "German": "jän mär märz mrz mai juni juli okt dez",
    "French": "janv fév févr mars avr juin juil août déc",
    "Spanish": "ene abr ago dic",
    "Catalan and Galician": "gen febr març maig juny ag set des xan maio xuño xul out",
    "Portuguese and Italian": "fev mag giu lug ott",
    "Dutch and Nordic": "mrt mei maj maí jún júl ágú nóv",
    "Finnish": "tammi helmi maalis huhti touko kesä heinä elo syys loka marras joulu",
    "Estonian and Latvian": "jaan veebr märts juuni juuli dets marts maijs jūn jūl",
    "Lithuanian": "saus vas kov bal geg birž liep rugp rugs spal lapkr gruod",
    "Polish": "sty lut kwi cze lip sie wrz paź lis gru",
    "Czech and Slovak": "led úno bře dub kvě čvn čvc srp zář říj pro máj",
    "Croatian and Slovene": "sij velj vlj ožu tra svi kol ruj stu avg",
    "Hungarian and Romanian": "márc ápr szept ian iun iul noi",
    "Turkish": "oca şub nis haz tem ağu eyl eki kas ara",
    "Indonesian and Malay": "agu agt mac ogo ogos dis",
    "Russian": "янв фев февр мар март апр май мая июн июнь июл июль авг сен сент окт ноя нояб дек",
    "Ukrainian": "січ лют бер кві квіт тра трав чер черв лип сер серп вер жов жовт лис лист гру груд",
    "Bulgarian and Serbian": "яну юни юли сеп ное јан феб мај јун јул нов дец",
    "Greek": "ιαν φεβ μαρ απρ μαϊ μαΐ ιουν ιουλ αυγ σεπ οκτ νοε δεκ",
}
_MONTHS = frozenset(" ".join(_MONTHS_BY_LANGUAGE.values()).split())
# Hebrew, Arabic, the scripts of India, and Thai. No terminology writes its codes in them, so any word is a month.
_OTHER_SCRIPT = re.compile("[\u0590-\u0e7f]")

_DAY = r"(?:0?[1-9]|[12]\d|3[01])"
_TIME = r"(?:[ T,]+\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M|Z)?)?"
_WORD = r"[^\d\s.,/-]+"
_NAMED_DATE = re.compile(
    rf"{_DAY}[-./ ]+(?P<after_day>{_WORD})\.?(?P<year>[-./ ]+\d\d(?:\d\d)?)?{_TIME}"
    rf"|(?P<first>{_WORD})[-./ ]+(?:\d\d?|\d{{4}})(?:,? \d{{4}})?"
)
# With a year of two digits, only slashes make a date: 01.01.01 is a code of the paediatric cardiac list.
_NUMERIC_DATE = re.compile(
    rf"(?:{_DAY}(?P<mark>[-/]|\. ?){_DAY}(?P=mark)\d{{4}}\.?|{_DAY}/{_DAY}/\d\d"
    rf"|\d{{4}}-(?:0[1-9]|1[0-2])-[0-3]\d|\d{{4}}(?P<other>/|\. ?)(?:0?[1-9]|1[0-2])(?P=other){_DAY}\.?"
    rf"|\d{{4}}[年년] ?\d\d?[月월](?: ?\d\d?[日일])?){_TIME}"
    r"|\d\d?:\d\d:\d\d(?: ?[AP]M)?"
)
_LOST = re.compile(
    # Without a point or a sign there is no exponent: 1E50 is an ICD-11 code.
    r"\d(?:[.,]\d+E[+-]?|E\+)\d+"
    r"|\d\d?[月월] ?\d\d?[日일]"
    # The errors of formulas, in any language, and what a column that is too narrow shows.
    r"|#(?:[¡¿]?\w[\w/.]*[!?]|N/?[ABDV]|\u041d/\u0414|#+)|Err:5\d\d",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d{1,3}(?:[,.'’\s]\d{3}){2,}(?:[.,]0+)?|\d+[.,]\d*(?:0{8}|9{8})\d{1,3}")


def lost_its_value(value: str) -> bool:
    """Whether it is a rounded number, an error, or a day and month without a year. Nobody uses these as ids."""
    named = _named_date(value)
    return bool(_LOST.fullmatch(value) or (named and named["after_day"] and not named["year"]))


def is_number_or_date(value: str) -> bool:
    """Whether a value looks like a spreadsheet's number, date or error. No real code looks like these."""
    return bool(
        _LOST.fullmatch(value) or _NUMBER.fullmatch(value) or _NUMERIC_DATE.fullmatch(value) or _named_date(value)
    )


def may_be_rounded(value: str) -> bool:
    return len(value) > SPREADSHEET_DIGITS and value.isdecimal() and not value[SPREADSHEET_DIGITS:].strip("0")


def _named_date(value: str) -> re.Match[str] | None:
    found = _NAMED_DATE.fullmatch(value)
    return found if found and _is_month(found["after_day"] or found["first"]) else None


def _is_month(word: str) -> bool:
    if word.isupper():
        # GEN-01 and OUT-12 are codes. Only databases write a month in capitals, and in English.
        return word.lower() in _ENGLISH_MONTHS.split()
    return word.lower() in _MONTHS or bool(_OTHER_SCRIPT.match(word))
