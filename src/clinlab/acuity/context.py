"""Reading the words around a number, to tell whether it is an acuity in some notation or another quantity."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

Notation = Literal["snellen", "logmar", "decimal", "letters", "low_vision"]

_NOTATION_WORDS: dict[Notation, str] = {
    "logmar": r"log ?mar",
    "decimal": "decimal",
    "letters": r"(?:etdrs )?(?:letters|ltrs?|letter(?= score))|etdrs",
}

_EYES = "r|l|re|le|od|os|ou|be|rt|lt|right|left|both|each|eyes?"
_LINKING_WORDS = (
    "a|an|the|his|her|their|she|he|it|of|in|on|at|to|from|for|with|and|or|but|is|are|was|were|has|have|had|been|now"
    "|today|still|only|just|about|approximately|prev|previous|previously|compared|versus|vs|measured|measures"
    "|measuring|recorded|remains|remained|stable|improved|improves|improving|fell|fallen|dropped|rose|risen|up|down"
    "|scores?|readings?"
)
_SKIPPED = re.compile(f"{_EYES}|{_LINKING_WORDS}")
_ABOUT_ACUITY = re.compile(
    r"[rl]?vas?|v[rl]?|[a-z]{1,2}[cd]va|visions?|sight|visual|acuity|acuities|letters?|ltrs?|etdrs|logmar|mar|decimal"
    r"|snellen|chart|scored|reads?|sees|achiev\w+|manag\w+|(?:un)?aided|(?:un)?corrected|correction"
    r"|ua|sc|cc|glasses|gls|specs|spectacles|lens|lenses|cls?|pinhole|ph|distance|dist|refract\w+|baseline"
    r"|cf|hm|n?pl|n?lp|ni"
)
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    "|nov(?:ember)?|dec(?:ember)?"
)
_WHOLE, _UNSIGNED, _FRACTION = r"\d+", r"\d*\.?\d+", r"\d+ ?/ ?\d+"
_ANY_BARE = rf"[+-]?{_UNSIGNED}"
_DAY_AND_MONTH = r"(?:[12]?\d|3[01])/(?:[12]?\d|3[01])"
_DATE = re.compile(r"\d{1,2}([/.-])\d{1,2}\1(?:\d\d|\d{4})|\d{4}([/.-])\d{1,2}\2\d{1,2}|\d{1,2}:\d\d(?::\d\d)?")


class OtherQuantity(NamedTuple):
    """A quantity that is not an acuity, described by regular expressions.

    A number is this quantity if it has the `shape`, and if `subject`, `before` or `after` matches. The default
    pattern matches nothing.
    """

    name: str
    shape: str
    """How its values are written."""
    subject: str = "(?!)"
    """The words that name it earlier in the clause."""
    before: str = "(?!)"
    """The words just before it."""
    after: str = "(?!)"
    """The words just after it, such as a unit."""


_QUANTITIES = (
    OtherQuantity(
        "a pressure",
        rf"[1-9]\d*(?:\.\d)?(?<!^[12]\.\d)|{_FRACTION}",
        r"iops?|pressures?|tensions?|tonometry|applanation|gat|icare|bp",
        after=r"mm ?hg|kpa",
    ),
    OtherQuantity("an age", r"[1-9]\d*(?:\.5)?", r"age|aged", after=r"y/?o|y\.o|(?:year|yr|month|week|day)s?[ -]old"),
    OtherQuantity(
        "a length of time",
        _UNSIGNED,
        after=r"(?:year|yr|month|mth|week|wk|day|hour|hr|minute|min)s?\b(?! ?\d)",
    ),
    OtherQuantity(
        "a length of time",
        r"\d{1,2}/(?:7|12)",
        before=r"(?<!resulting )\b(?:in|for|within|every|past)|(?:^|[.,;:\n] ?)(?:review|r/v|f/u|follow[ -]up)",
        after=r"ago|later|time|months?\b(?! ?\d)|history|hx",
    ),
    OtherQuantity(
        "a date", _WHOLE, before=rf"(?<!log )\b(?:{_MONTH})\.?", after=rf"(?:st|nd|rd|th)|(?:of )?(?:{_MONTH})|[ap]m"
    ),
    OtherQuantity("a date", rf"{_WHOLE}|{_DAY_AND_MONTH}", r"date|dated|dob|born"),
    OtherQuantity(
        "another measurement",
        _UNSIGNED,
        r"weight|weighs|weighed|wt|height|bmi|pulse|temperature|glucose|hba1c|dose|cct|cmt|crt|thickness|axis",
        after=r"[kmµμu]?g|mcg|lbs?|pounds|stone|[cmµμu]m|microns?|ml|mmol|mj|db|bpm|degrees?|[%°]",
    ),
    OtherQuantity(
        "a cup-to-disc ratio", r"0?\.\d+|1\.0", r"cdr|cups?|cupping|cupped|ratios?", before=r"\bc[/:]?d ?[:=]?"
    ),
    OtherQuantity(
        "a refraction",
        r"[+-]\d*\.(?:00?|25|50?|75)",
        r"refraction|rx|sph|sphere|cyl|cylinder|add",
        before=r"\d ?/",
        after=r"/ ?[+-]\d*\.\d+|[x×] ?\d+",
    ),
    OtherQuantity("a refraction", _ANY_BARE, after=r"d[sc]?|sph|cyl|diopt(?:re|er)s?"),
    OtherQuantity("the score of another test", r"\d+/10", r"pain"),
    OtherQuantity("the score of another test", r"\d+/(?:1\d|2[1-4]|38)", r"ishihara|plates", after=r"plates|ishihara"),
    OtherQuantity("the letters beside a Snellen line", r"[1-5]", before=r"\d/\d+(?:\.\d)? ?[+-]"),
    OtherQuantity("a testing distance", r"[1-6]|[12]0", after=r"m|met(?:re|er)s?|ft|feet"),
    OtherQuantity("a grade", _WHOLE, before=r"\b(?:severity(?: score)?|level|grade|stage|drss|report)(?: of|:)?"),
    OtherQuantity("a number of documents", _WHOLE, before=r"\b(?:sent|wrote|written|received|posted|dictated)"),
    OtherQuantity(
        "a change in acuity",
        _UNSIGNED,
        before=r"\b(?:by|(?:gain|loss|drop|improvement|change) of|gain(?:ed|ing|s)?|los(?:t|ing|es)|miss(?:ed|ing|es))",
        after=r"lines?|(?:(?:letters?|ltrs?|logmar) )(?:gain(?:ed)?|loss|lost|missed|better|worse)",
    ),
)


@dataclass(frozen=True)
class NumberContext:
    """A number with the text on either side of it, all in lower case."""

    before: str
    number: str
    after: str
    is_heading: bool = False
    """Whether `before` only describes the number, as a column's heading does, and is not the text around it."""

    @classmethod
    def around(cls, number: str, text: str) -> list[Self]:
        """The context of each occurrence of the number in a text. A text that lacks it is taken as its heading."""
        matches = re.finditer(rf"(?<!\d)(?<!\d\.){re.escape(number)}(?!\.?\d)", text)
        found = [cls(text[: match.start()], number, text[match.end() :]) for match in matches]
        return found or [cls(f"{text} ", number, "", is_heading=True)]

    @cached_property
    def unit(self) -> Notation | None:
        """The notation that directly follows the number."""
        return next((name for name, words in _NOTATION_WORDS.items() if self._followed_by(words)), None)

    def notations(self) -> list[Notation]:
        """The notations that the text names for this number."""
        if self.unit:
            return [self.unit]
        text = f"{self.before} {self.after}"
        if not (self.may_be_acuity or self.is_heading):
            # Only the clause since the last number can name the notation. "Letters" there may mean correspondence.
            text = re.split(r"[\d,;.]", self.before)[-1].replace("letters", "")
        return [name for name, words in _NOTATION_WORDS.items() if re.search(rf"\b(?:{words})\b", text)]

    @property
    def may_be_acuity(self) -> bool:
        """Whether the number's subject is vision, or it has none."""
        return not self._subject[0] or bool(_ABOUT_ACUITY.fullmatch(self._subject[0]))

    def other_quantity(self) -> str | None:
        """What the number is, if the text shows that it is not an acuity."""
        if self._in_date():
            return "a date"
        subject, between = self._subject
        # In "IOP 14 and 16" the last number is still a pressure, but in "IOP 14/16 RE 6/9" it is not.
        separated = re.search(r"[,;\n]|\.\s" + r"|\d" * ("/" in self.number), between) or self.unit
        for quantity in _QUANTITIES:
            if re.fullmatch(quantity.shape, self.number) and (
                (not separated and re.fullmatch(quantity.subject, subject))
                or re.search(rf"(?:{quantity.before}) *\Z", self.before)
                or self._followed_by(quantity.after)
            ):
                return quantity.name
        return None

    def _in_date(self) -> bool:
        start = len(self.before.rstrip("0123456789/.:-"))
        rest = self.after[: len(self.after) - len(self.after.lstrip("0123456789/.:-"))]
        if _DATE.fullmatch(f"{self.before[start:]}{self.number}{rest}".strip("/.:-")):
            return True
        # "Seen on 6/9" is a date, and "glasses on 6/9" is not.
        after_on = re.search(r"\bon +\Z", self.before) and not self.may_be_acuity
        return bool(after_on and re.fullmatch(_DAY_AND_MONTH, self.number))

    def _followed_by(self, words: str) -> bool:
        """Whether one of the words follows the number. A word before a colon is a heading, and does not count."""
        return bool(re.match(rf" *-?(?:{words})(?![^\W\d]| *:)", self.after))

    @cached_property
    def _subject(self) -> tuple[str, str]:
        """The last word before the number, apart from sides and linking words, and the text between the two."""
        for word in reversed(list(re.finditer(r"[^\W\d_][^\W_]*", self.before))):
            if not _SKIPPED.fullmatch(word[0]):
                return word[0], self.before[word.end() :]
        return "", self.before
