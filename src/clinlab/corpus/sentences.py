"""Splitting a clinical note into sentences. A heading, a list item and a line of a form each count as one."""

import re
from bisect import bisect_right
from collections.abc import Iterator

BULLET = r"(?:[-*+–—−>o][ \t]|[•·▪◦●○■‣⁃\uf0b7\uf0a7]|[-*](?=[^\W\d])|\(?(?:\d{1,2}|[a-zA-Z])[.)][ \t]|#\d{0,2}[ .)])"
"""A pattern for the mark or number that opens a list item."""

_CANDIDATE = re.compile(r"[.!?…。！？\n\r\f\v\x85\u2028\u2029][.!?…]*[\"'”’»)\]]*\s*")
_LINE_BREAK = re.compile(r"\r\n|[\n\r\f\v\x85\u2028\u2029]")
_BOX = r"[☐☑☒□]|[(\[][-+−xX ][)\]]"
_NEW_ITEM = re.compile(rf"(?!o\s){BULLET}|{_BOX}|[^\W\d][\w/&'()-]*(?: [\w/&'()-]+){{0,4}} ?:(?!\d)")
_ITEM_NUMBER = re.compile(r"\s*\(?(?:\d{1,2}|[a-zA-Z])")
_WORD = re.compile(r"\S{0,30}")

# Abbreviations after which a sentence goes on. In capitals some are findings, as in "She has MS."
_TITLES = "dr dra drs mr mrs ms prof sr sra srta st mt fig figs vs cf viz e.g i.e approx aprox p.ej ej dña incl esp"
_NEVER_LAST = frozenset(form for word in _TITLES.split() for form in (word, word.capitalize())) | {"DR", "MRS", "VS"}
# Abbreviations that end a sentence only if a capital letter follows.
_SOMETIMES_LAST = frozenset(
    """abd abs al am amp ant approx apr aug bid bilat ca cap caps cc cm co comp dec dept dept diff dx eg etc ext feb fx
    gr hosp hr hrs hx ie im inc inf inj iv izq izda izdo dcha dcho jan jr jul jun kg lat lb lbs lt max mcg med meq mg
    min ml mm mo mos neg nov núm oct oz pac pm po pos post prn pt pts qd qhs qid ref resp rt rx sec sep sept sig sp spp
    staph strep sup susp sx tab tabs temp tid tto tx vol wk wks wt yo yr yrs""".split()  # noqa: SIM905
)
# A line that ends with one of these English or Spanish words was wrapped, however short it is.
_CONNECTIVES = frozenset(
    """a an and any are as at but by denied denies for from had has have her his in including is nor of on or than that
    the to was were which with without al con de del el en la las los ni o para por que sin su un una y""".split()  # noqa: SIM905
)
_SHORTEST_WRAPPED, _LONGEST_WRAPPED = 30, 135
_LONGEST_WORD = 12


def split_sentences(text: str) -> list[tuple[int, int]]:
    """The start and end of each sentence, in order. Together they hold all of the text but the space between them."""
    sentences, start = [], 0
    for end in (*_ends(text), len(text)):
        piece = text[start:end].lstrip()
        if piece:
            first = end - len(piece)
            sentences.append((first, first + len(piece.rstrip())))
        start = end
    return sentences


class Sentences:
    """The sentences of one note, for looking up the one that holds a span."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.offsets = split_sentences(text)
        self._starts = [start for start, _ in self.offsets]

    def index(self, position: int) -> int:
        """The number of the last sentence that starts at or before this offset, or 0 if there is none."""
        return max(bisect_right(self._starts, position) - 1, 0)

    def around(self, start: int, end: int, *, reach: int | None = None) -> tuple[int, int]:
        """The offsets of the sentence or sentences that hold a span, with at most `reach` characters on each side."""
        if not self.offsets:
            return start, end
        first = min(self.offsets[self.index(start)][0], start)
        last = max(self.offsets[self.index(max(start, end - 1))][1], end)
        return (first, last) if reach is None else (max(first, start - reach), min(last, end + reach))


def _ends(text: str) -> Iterator[int]:
    start = line_start = 0
    for candidate in _CANDIDATE.finditer(text):
        place, following = candidate.span()
        marks = candidate[0]
        breaks = 0 if marks == ". " else len(_LINE_BREAK.findall(marks))
        if breaks > 1 or (breaks and not marks[0].isspace() and _NEW_ITEM.match(text, following)):
            ends = True
        elif marks[0].isspace():
            ends = bool(marks.strip()) or not _is_wrapped(text, line_start, place, following)
        elif marks[0] == ".":
            ends = _is_full_stop(text, max(start, line_start), place, following)
        elif marks[0] in "。！？":
            ends = True
        else:
            # In "? pneumonia" and "fever (?) and cough", the mark is a doubt and not the end of a question.
            ends = marks[-1].isspace() and bool(breaks or text[max(place - 1, 0) : place].strip(" (:"))
        if breaks:
            line_start = following
        if ends:
            start = following
            yield following


def _is_full_stop(text: str, start: int, place: int, following: int) -> bool:
    after = text[following : following + 2]
    if not text[following - 1].isspace():
        # A space is often forgotten, as in "fever.No cough". "37.5" and "p.Arg12" go on.
        before = text[max(place - 3, 0) : place]
        return before.isalpha() and before.islower() and after.istitle() and after.isalpha() and before != "mrs"
    if place - start < 4 and _ITEM_NUMBER.fullmatch(text, start, place):
        return False
    recent = text[max(place - _LONGEST_WORD, 0) : place]
    word = recent.split()[-1].lstrip("([") if recent[-1:].strip() else ""
    if word in _NEVER_LAST:
        return False
    if after[:1].isupper():
        return True
    if word == "No":
        return not after[:1].isdigit()
    is_initials = word[-1:].isalpha() and word[-2:-1] in ("", ".")
    return not (is_initials or word.lower().lstrip("0123456789") in _SOMETIMES_LAST)


def _is_wrapped(text: str, line_start: int, line_end: int, following: int) -> bool:
    """Whether a line without a full stop goes on in the next one."""
    line = text[line_start:line_end].rstrip()
    if not line or line[-1] == ":" or _NEW_ITEM.match(text, following):
        return False
    words = line.rsplit(maxsplit=2)
    last = words[-1].lower() if line.isupper() and len(words[-1]) > 1 else words[-1]
    if line[-1] == "," or (last in _CONNECTIVES and len(words) > 1):
        return True
    if not _SHORTEST_WRAPPED <= len(line) <= _LONGEST_WRAPPED or (len(words) > 1 and words[-2][-1] == ":"):
        return False
    next_line = _LINE_BREAK.split(text[following : following + 2 * _LONGEST_WRAPPED], maxsplit=1)[0]
    next_word = "".join(_WORD.findall(next_line)[:1])
    # A line is wrapped only when the next word does not fit, so it is about as long as its neighbour.
    if len(line) + 1 + len(next_word) < 0.8 * len(next_line):
        return False
    if next_word[:1].isupper():
        return len(line) >= 2 * _SHORTEST_WRAPPED and next_word.isupper() and len(next_word) > 1
    return True
