"""Reading the places where a text says what a short form stands for.

Only a few hundred characters around a short form are read, so each place takes the same time in a text of any length.
"""

import re
from bisect import bisect
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from clinlab.linking.abbreviations.long_forms import LongForm, Word, in_any_order, in_order, words_of
from clinlab.linking.abbreviations.words import (
    DEGREES,
    FUNCTION_WORDS,
    GENERIC_NOUNS,
    NEVER_IN_A_NAME,
    RELATIVES,
    SIDES,
    STATES,
    TESTS_AND_DOSES,
    UNITS,
    VAGUE_NOUNS,
)
from clinlab.linking.normalise import ROMAN_NUMERALS

_WINDOW = 200
_LONGEST_SIGN = 32
_MAX_QUALIFIERS = 3
QUOTES = "\"'\u2018\u2019“”«»*"
OPENING, CLOSING = "([{\uff08", ")]}\uff09"
_OPEN, _CLOSE = re.escape(OPENING), re.escape(CLOSING)
_CALLED = (
    r"(?:(?:also|better|otherwise) )?(?:known|referred to|abbreviated|termed|called|designated)(?: as| to)?|"
    r"(?:hereafter|hereinafter|henceforth)(?: referred to as| called)?|a\.?k\.?a\.?|i\.e\.|en adelante|"
    r"(?:también )?(?:conocid|llamad|denominad|abreviad)[oa](?: como)?"
)
_DASH = r"(?: [-\u2013\u2014]+ |\u2014)"
_PADDING = rf"[ \t\u00a0{QUOTES}]{{0,4}}"

# The long form comes first: "mitral stenosis (MS)", "(OMIM 1; MS)", "mitral stenosis = MS", "..., also called MS".
_BRACKET_BEFORE = re.compile(
    rf"[{_OPEN}](?:(?P<other>[^{_OPEN}{_CLOSE}]{{1,60}}?)(?:[;,]| or| o))?\s?(?:(?:{_CALLED}|or|o)[,:]? )?{_PADDING}\Z",
    re.IGNORECASE,
)
_BRACKET_AFTER = re.compile(rf"\.?{_PADDING}(?:[{_CLOSE};:/]|{_DASH}|(?P<list>,)| (?:or|o|for short|since|desde)\b)")
# A citation or another name between the two forms: "atopic dermatitis [1] (AD)".
_BRACKET_AT_THE_END = re.compile(rf" ?[{_OPEN}][^{_OPEN}{_CLOSE}\n]{{1,40}}[{_CLOSE}]\Z")
_SIGN_BEFORE = re.compile(rf"(?:[=:]|{_DASH}|, or|,? (?P<called>{_CALLED}),?(?= )){_PADDING}\Z", re.IGNORECASE)
_END_OF_A_PHRASE = re.compile(rf"{_PADDING}(?:[{_CLOSE},;.\r\n]|\Z)")
# The short form comes first: "MS (mitral stenosis)", "MS = mitral stenosis", "Abbreviations: MS, mitral stenosis".
_SIGN_AFTER = re.compile(
    rf"\.?{_PADDING}(?:(?P<bracket>\s{{0,2}}[{_OPEN}](?P<said>=|(?:{_CALLED}|or|for),? )?)|"
    rf"(?P<equals>=| (?:stands for|means|denotes|refers to|is short for|significa) )|"
    rf"(?P<called>,? (?:{_CALLED}),? )|, or |:|{_DASH}|->|→| indicates |(?P<only_in_a_glossary>,|[ \t]+(?=\w)))"
    rf"{_PADDING}",
    re.IGNORECASE,
)
_GLOSSARY = re.compile(
    r"\b(?:abbreviations?|acronyms|glossary|abreviaturas?|siglas|glosario)\b|^key:?\r?$", re.I | re.M
)

_CLAUSE_END = re.compile(rf"[{_OPEN}{_CLOSE};:=|•\t]|[.!?](?!\S)|{_DASH}|(?<=\S)   +(?=\S)")
_LINE_BREAK = re.compile(r"[ \t]*([\n\r\v\x85\u2028\u2029]\s*)")
_WRAPPED_AT_A_HYPHEN = re.compile(r"-\r?\n\s*")
_LIST_ITEM = re.compile(r"[-*•·#+>\u2013]|\w{1,2}[.)]\s")
_FULL_LINE = 45
"""A line that is shorter than this was probably ended on purpose, and not by wrapping."""

# Most numerals with a capital letter for the subtype are left out, because "IC" and "IVC" are also short forms.
_NUMERAL = re.compile(rf"(?:\d+|(?i:{'|'.join(ROMAN_NUMERALS)}))[a-c]?|(?:\d+|III?)[A-C]")
_JOINING = re.compile(r"\s(?:and|or|with|y|e|o|con)\s", re.IGNORECASE)
_PERSON = re.compile(r"\b(?:Dra?|Mrs?|Ms|Miss|Prof|Sra?|[Nn]urse|(?i:(?:seen|signed|dictated) by))\.?:? \Z")
_ADVERB_OR_PARTICIPLE = re.compile(r"[a-z]{3}(?<!mega)(?<!anoma)(?<!dacty)(?<!cepha)ly$|[a-z]{2}[^e]ed$")
_ADJECTIVE = re.compile(r"(?:al|ic|ive|ary|ar|ous|ior|able)$")


class Definition(NamedTuple):
    """What a text says that one short form stands for."""

    start: int
    """The offset of the short form."""
    long_form: str
    """The words that its letters stand for: "bundle branch block" for "BBB"."""
    name: str
    """The whole name next to the short form: "right bundle branch block"."""
    is_certain: bool
    """False for "MS: mitral stenosis", because only its meaning tells it apart from "HF: hold furosemide"."""


class _FoundLongForm(NamedTuple):
    long_form: LongForm
    name: tuple[int, int]
    is_certain: bool = True


class DefinitionReader:
    """Decides whether a text defines the short form at a given place, and with which words."""

    def __init__(self, text: str, mentions: Iterable[tuple[int, int]]) -> None:
        """`mentions` are offsets. A mention next to a short form shows where the name starts and ends."""
        self._text, self._mentions = text, set(mentions)
        self._mention_start_by_end = {
            end: start for start, end in sorted(self._mentions, reverse=True) if end - start < _WINDOW
        }
        self._mention_starts = {start for start, _ in self._mentions}

    def at(self, start: int, end: int, compound: tuple[int, int] | None = None) -> Definition | None:
        """The definition of the short form at these offsets. `compound` is a longer one around it, as "CKD-MBD"."""
        text = self._text
        if not (found := self._find(start, end) or (compound and self._find_part(start, end, compound))):
            return None
        long_form, name = (
            " ".join(_WRAPPED_AT_A_HYPHEN.sub("-", text[span[0] : span[1]]).split())
            for span in (found.long_form, found.name)
        )
        words, short = re.split(r"\W+", long_form), text[start:end]
        is_another_short_form = len(words) == 1 and not long_form[1:].islower() and len(long_form) < 10
        if is_another_short_form or len(long_form) <= len(short) or short.lower() in map(str.lower, words):
            return None
        return Definition(start, long_form, name, found.is_certain)

    def _find(self, start: int, end: int) -> _FoundLongForm | None:
        if not (letters := self._letters(start, end)):
            return None
        short = self._text[start:end]
        only_initials = short.islower() or letters in TESTS_AND_DOSES
        found = self._long_form_before(start, end, letters, only_initials)
        # A capitalised word before a bracket may just start a sentence, so it must match by initials.
        return found or self._long_form_after(end, letters, only_initials or (len(short) > 3 and short[1:].islower()))

    def _find_part(self, start: int, end: int, compound: tuple[int, int]) -> _FoundLongForm | None:
        """The words for one part of a compound short form, within the long form of the whole."""
        whole, letters = self._find(*compound), self._letters(start, end)
        if not (whole and letters):
            return None
        words = words_of(self._text, whole.long_form.start, whole.long_form.end)
        # "Syndrome" belongs to the whole, and not to its last part.
        words = [word for word in words if word.plain not in GENERIC_NOUNS or word.plain[0] == letters[-1]]
        ends = range(1, len(words) + 1) if end < compound[1] else [len(words)]
        fits = [part for count in ends if (part := in_order(letters, words[:count], spare=0))]
        best = max(fits, key=lambda part: part.by_initials, default=None)
        return best and _FoundLongForm(best, best[:2], whole.is_certain)

    def _letters(self, start: int, end: int) -> str:
        """A short form's letters, without a plural ending. A mark of side, a numeral and a unit have none."""
        short, parts = self._text[start:end], words_of(self._text, start, end)
        letters = "".join(part.plain for part in parts)
        is_a_numeral = all(_NUMERAL.fullmatch(self._text, part.start, part.end) for part in parts)
        if is_a_numeral or letters in SIDES or short in UNITS or short in NEVER_IN_A_NAME:
            return ""
        return letters[:-1] if is_plural(short) else letters

    def _long_form_before(self, start: int, end: int, letters: str, only_initials: bool) -> _FoundLongForm | None:
        """A long form that comes before the short form, as in "mitral stenosis (MS)"."""
        text, window_start = self._text, max(0, start - _WINDOW // 2)
        closing = _BRACKET_AFTER.match(text, end)
        if closing and (bracket := _BRACKET_BEFORE.search(text, window_start, start)):
            if not bracket["other"]:
                return self._ending_at(bracket.start(), (start, end), letters, only_initials, _MAX_QUALIFIERS)
            if closing["list"]:
                return None
            inside = self._ending_at(bracket.end("other"), (start, end), letters, only_initials=True, spare=0)
            return inside or self._ending_at(bracket.start(), (start, end), letters, only_initials=True, spare=0)
        sign = _SIGN_BEFORE.search(text, max(0, start - _LONGEST_SIGN), start)
        if sign and (sign["called"] or _END_OF_A_PHRASE.match(text, end)):
            return self._ending_at(sign.start(), (start, end), letters, only_initials=True, spare=0)
        return None

    def _ending_at(
        self, end: int, short: tuple[int, int], letters: str, only_initials: bool, spare: int
    ) -> _FoundLongForm | None:
        """The long form that ends near `end`. It is sought in the mention that ends there, and then in the clause."""
        text, window_start = self._text, max(0, end - _WINDOW)
        end = window_start + len(text[window_start:end].rstrip().rstrip(QUOTES).rstrip())
        if text.count("\n", end, short[0]) > 1:
            return None
        if end not in self._mention_start_by_end and (aside := _BRACKET_AT_THE_END.search(text, window_start, end)):
            end, only_initials, spare = aside.start(), True, 0
        mention = self._mention_start_by_end.get(end)
        starts = [] if mention is None else [mention]
        for start in (*starts, self._clause_start(end, short[1], over_commas=len(letters) > 3)):
            words = words_of(text, start, end)
            found = in_order(letters, words, spare=spare)
            # Two initials often fit by chance. So only inside a mention may they span an "and" or be swapped.
            is_unsure = short[1] - short[0] == len(letters) == 2 and start != mention
            if found and is_unsure and _JOINING.search(text, found.start, found.end):
                return None
            if not found and (len(letters) > 2 or (start == mention and short in self._mentions)):
                found = in_any_order(letters, words)
            if found and (found.by_initials or not only_initials):
                is_a_person = _PERSON.search(text, max(0, found.start - 20), found.start)
                return None if is_a_person else _FoundLongForm(found, (start, end) if start == mention else found[:2])
        return None

    def _long_form_after(self, end: int, letters: str, only_initials: bool) -> _FoundLongForm | None:
        """A long form that comes after the short form, as in "MS (mitral stenosis)"."""
        text = self._text
        sign = _SIGN_AFTER.match(text, end, end + _WINDOW)
        if not sign or (sign["only_in_a_glossary"] and not self._is_in_a_glossary(end)):
            return None
        start, window_end = sign.end(), min(len(text), sign.end() + _WINDOW)
        stops = (
            _CLAUSE_END.search(text, start, window_end),
            not sign["bracket"] and _LINE_BREAK.search(text, start, window_end),
        )
        comma = text.find(", ", start, window_end)
        stop = min([window_end if comma < 0 else comma, *(each.start() for each in stops if each)])
        words = words_of(text, start, stop)[: 2 * len(letters) + _MAX_QUALIFIERS]
        is_a_mention = start in self._mention_starts
        found = in_order(letters, words, spare=len(words) if sign["equals"] else _MAX_QUALIFIERS)
        if not found and sign["bracket"] and (len(letters) > 2 or (start, stop) in self._mentions):
            found = in_any_order(letters, words)
        if not found:
            return None
        leading = [word.plain for word in words if word.start < found.start]
        if len(leading) > _MAX_QUALIFIERS or not NEVER_IN_A_NAME.isdisjoint(leading):
            return None
        if not found.by_initials and (only_initials or leading or found.end < words[-1].end):
            return None
        if not (sign["equals"] or is_a_mention) and _is_a_remark(words[len(leading) :], found):
            return None
        if (start, stop) in self._mentions:
            return _FoundLongForm(found, (start, stop))
        is_certain = any(sign.group("equals", "said", "called")) or (found.start, found.end) in self._mentions
        return _FoundLongForm(found, (words[0].start, found.end), is_certain)

    def _is_in_a_glossary(self, place: int) -> bool:
        before = bisect(self._glossaries, place)
        return before > 0 and place - self._glossaries[before - 1] < 4 * _WINDOW

    @cached_property
    def _glossaries(self) -> list[int]:
        return [heading.end() for heading in _GLOSSARY.finditer(self._text)]

    def _clause_start(self, end: int, short_end: int, *, over_commas: bool) -> int:
        """The earliest start of a long form that ends here. It stays within one sentence, column or list item."""
        text, start = self._text, max(0, end - _WINDOW)
        breaks = [each for each in _LINE_BREAK.finditer(text, start, end) if not self._wraps(each, short_end)]
        comma = -1 if over_commas else text.rfind(", ", start, end)
        return max([start, comma + 1, *(each.end() for each in (*breaks, *_CLAUSE_END.finditer(text, start, end)))])

    def _wraps(self, line_break: re.Match[str], short_end: int) -> bool:
        """Whether a line break falls inside a sentence, and not between paragraphs or the items of a list."""
        text, (end, start) = self._text, line_break.span()
        line = (text[max(0, end - _WINDOW) : end].splitlines() or [""])[-1]
        words, is_blank = line.split(), len(f"{line_break[1]}.".splitlines()) > 2
        if not words or is_blank or _LIST_ITEM.match(text, start):
            return False
        if line.endswith("-"):
            return True
        if end in self._mention_start_by_end and start in self._mention_starts:
            return False
        # A capital starts a new item, unless it continues a name, as in "Guillain Barré".
        if text[start].isupper() and not (words[-1][0].isupper() and len(words) > 3):
            return False
        goes_on = f"{text[short_end + 1 : short_end + _WINDOW]}\n".splitlines()[0].strip()
        is_prose = not _LIST_ITEM.match(words[0] + " ") and not NEVER_IN_A_NAME.isdisjoint(map(str.lower, words))
        return len(line) >= _FULL_LINE or (is_prose and bool(goes_on))


def is_plural(short: str) -> bool:
    """Whether a short form is a plural. "UTIs" is one, but "AIDS" and "Ms" are not."""
    return len(short) > 2 and short[-1] == "s" and not short[-2].islower()


def _is_a_remark(words: Sequence[Word], found: LongForm) -> bool:
    """Whether the words fit the letters but only describe the disease: "MS (mostly stable)", "PE (peripheral)"."""
    plain = [word.plain for word in words if word.end <= found.end]
    if plain[-1] in STATES or _ADVERB_OR_PARTICIPLE.search(plain[-1]):
        return True
    if plain[0] in RELATIVES or (len(plain) == 2 and plain[0] in DEGREES):
        return True
    if len(plain) == 1:
        return bool(_ADJECTIVE.search(plain[0]))
    is_vague = all(word in STATES or word in VAGUE_NOUNS or word in FUNCTION_WORDS for word in plain)
    return is_vague or (len(plain) == 2 and plain[0].endswith("ly") and bool(_ADJECTIVE.search(plain[1])))
