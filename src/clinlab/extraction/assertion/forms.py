"""Reading the marks of a form or a checklist: answers, boxes, plus and minus signs, and counts of zero."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache

from clinlab.extraction.assertion.lexicon import BITS, AssertionLexicon
from clinlab.extraction.assertion.words import Offsets, phrase_of, words_in

_NEGATED, _UNKNOWN = BITS["negated"], BITS["hypothetical"]
_EMPTY = r"(?:[☐□◻⬜❏❑]|\[[ _]{0,3}\]|\( {1,3}\))"
_BOX = rf"(?:{_EMPTY}|[☑☒⊠✅✓✔✗✘]\ufe0f?|\[ ?[xX✓✔] ?\]|\([xX]\))"
_BOXES, _EMPTY_BOX = re.compile(_BOX), re.compile(_EMPTY)
_BOX_HINT = re.compile(r"[(\[■-⯿⊠](?<![(\[](?![] _xX✓✔]))")
"""It finds every box, and is quicker to search for."""
_ZERO = r"0(?: ?/ ?10)?"
_ZERO_BEFORE = re.compile(r"0 (?=[^\W\d])(?:(?<![^,;(\t\r\n]0 )|(?<=[,;:. ] 0 ))")
_LINE = re.compile(r"[^\r\n]+")
_SIGN = re.compile(r"[-+−–](?<![^\s,;:(].)( ?)(?=[^\W\d])")
_LETTER = re.compile(r"[^\W\d_]")
_LABEL_START = re.compile(r"(?:^|[\r\n\t|,;:.)•*-]|  ) ?$")
_ACCENTED = {"a": "[aáàâä]", "e": "[eéèêë]", "i": "[iíìîï]", "o": "[oóòôö]", "u": "[uúùûü]", "n": "[nñ]", "c": "[cç]"}
_LONGEST_LEAD, _MOST_LEADING_WORDS = 40, 3
"""The most characters and words between a mark and the finding after it."""
_LONGEST_JOIN, _LONGEST_ROW = 12, 200


class FormMarks:
    """The flags that a note's marks give to its spans. Only the words of answers depend on the language."""

    def __init__(
        self, text: str, spans: Sequence[Offsets], sentence_ends: Collection[int], lexicon: AssertionLexicon
    ) -> None:
        self._text, self._lexicon, self._sentence_ends = text.replace("\xa0", " "), lexicon, sentence_ends
        self._answer, self._choices, self._choice = _patterns(lexicon)
        # Spans that overlap count as one finding.
        self._starts: list[int] = []
        self._ends: list[int] = []
        for start, end in sorted(spans):
            if self._ends and start < self._ends[-1]:
                self._ends[-1] = max(end, self._ends[-1])
            else:
                self._starts.append(start)
                self._ends.append(end)
        self._flags: dict[int, int] = {}
        self._used: list[Offsets] = []

        self._read_answers()
        if _BOX_HINT.search(self._text):
            self._read_boxes()
        self._read_signs()
        for zero in _ZERO_BEFORE.finditer(self.remaining_text()):
            self._flag_following(zero.end(), _NEGATED, most_words=2, commas=False)

    def flags(self) -> Iterator[tuple[Offsets, int]]:
        """Each stretch of findings that a mark applies to, with its flags."""
        return (((self._starts[each], self._ends[each]), flags) for each, flags in self._flags.items())

    def remaining_text(self) -> str:
        """The note with each answer blanked out, so that the "No" of one field is not a trigger for the next."""
        pieces, place = [], 0
        for start, end in sorted(self._used):
            if start >= place:
                pieces += [self._text[place:start], ",".ljust(end - start)]
                place = end
        return "".join([*pieces, self._text[place:]])

    def _read_answers(self) -> None:
        text, count = self._text, len(self._starts)
        for number, end in enumerate(self._ends):
            found = self._answer.match(text, end)
            if not found or (number + 1 < count and self._starts[number + 1] < found.start("gap")):
                continue
            is_wide, is_next = found["wide"] is not None, not found["rest"]
            if not (is_next or is_wide or (found["gap"] == " " and found["answer"].istitle())):
                continue
            if (
                self._changes_subject(found["rest"])
                or self._answers_lead(end)
                or not self._ends_field(found, number + 1)
            ):
                continue
            if found["no"]:
                self._flag_preceding(number, _NEGATED, commas=is_wide)
            elif found["unknown"] and is_next and self._starts_label(number):
                # In "cause of fever: unknown", it is not the fever that is unknown.
                self._flag_preceding(number, _UNKNOWN, commas=False)
            else:
                continue
            self._used.append((found.start("gap"), found.end("answer")))

    def _ends_field(self, found: re.Match[str], following: int) -> bool:
        """Whether an answer stands alone, as it does not in "cough no fever", even if the line is wrapped after it."""
        end = found.end("answer")
        if found["stop"] is not None or end in self._sentence_ends:
            return True
        if found["space"] is not None and found["gap"] != " ":
            return True
        if found["gap"] != " " and following < len(self._starts) and self._starts[following] == end + 1:
            return self._text.startswith(":", self._ends[following])
        # In "gout no asthma yes", each finding of the row has an answer, and the last one ends it.
        for number in range(following, min(following + _LONGEST_JOIN, len(self._starts))):
            later = self._answer.match(self._text, self._ends[number])
            if self._text[end : self._starts[number]].strip(" ") or not later or later["rest"]:
                break
            end = later.end("answer")
            if later["stop"] is not None or end in self._sentence_ends:
                return True
        return False

    def _changes_subject(self, words: str) -> bool:
        """Whether words between a mark and a finding part the two, as in "[ ] Scan for embolism"."""
        return any(cue.until_next_item & _NEGATED for _, cue in self._lexicon.cues(list(phrase_of(words))))

    def _answers_lead(self, place: int) -> bool:
        """Whether the line opens with a cell that is an answer. Each answer then belongs to the finding after it."""
        line = self._text[max(place - _LONGEST_ROW, 0) : place].rpartition("\n")[2].lstrip()
        first = self._choice.match(line)
        return bool(first and line.startswith(("\t", "  "), first.end()))

    def _starts_label(self, number: int) -> bool:
        start = self._starts[number]
        return bool(_LABEL_START.search(self._text, max(start - 3, 0), start))

    def _read_boxes(self) -> None:
        for line in _LINE.finditer(self._text):
            marks: list[tuple[int, int, int]] = []
            for found in self._choices.finditer(self._text, *line.span()):
                marks.append((*found.span(), self._chosen(found)))
                if found["choices"]:
                    # The question mark in "Angina? [x] Yes" is no doubt.
                    asked = self._text.rfind("?", max(found.start() - 3, line.start()), found.start())
                    self._used.append((found.start() if asked < 0 else asked, found.end()))
            if not marks:
                continue
            edges = [line.start(), *(place for mark in marks for place in mark[:2]), line.end()]
            labels = list(zip(edges[::2], edges[1::2], strict=True))
            follow = self._boxes_follow(labels)
            for (start, end, flags), (before, _) in zip(marks, labels, strict=False):
                last = bisect_right(self._ends, start) - 1
                if not follow:
                    self._flag_following(end, flags, most_words=_MOST_LEADING_WORDS, commas=True)
                elif last >= 0 and self._ends[last] > max(before, start - 2 * _LONGEST_LEAD):
                    self._flag_preceding(last, flags, commas=True)

    def _chosen(self, found: re.Match[str]) -> int:
        """The flags for one box, or for a row of them such as "[ ] Yes [x] No"."""
        if not found["choices"]:
            return _NEGATED if _EMPTY_BOX.match(found[0]) else 0
        boxes, answers = _BOXES.findall(found[0]), list(self._choice.finditer(found[0]))
        ticked = [answer for box, answer in zip(boxes, answers, strict=False) if not _EMPTY_BOX.match(box)]
        if len(ticked) != 1 or ticked[0]["unknown"]:
            return _UNKNOWN
        return _NEGATED if ticked[0]["no"] else 0

    def _boxes_follow(self, labels: list[Offsets]) -> bool:
        """Whether each box of a line comes after its label. `labels` are the stretches around the boxes."""
        if not _LETTER.search(self._text, *labels[0]):
            return False
        if not _LETTER.search(self._text, *labels[-1]):
            return True
        *earlier, last = (bisect_left(self._starts, start) < bisect_left(self._starts, end) for start, end in labels)
        return all(earlier) and not last

    def _read_signs(self) -> None:
        """A dash is a minus, and no bullet, if its line has a plus, a dash after a comma, or a label such as "ROS:"."""
        text = self._text
        for line in _LINE.finditer(text):
            signs = list(_SIGN.finditer(text, *line.span()))
            if not signs:
                continue
            after_comma = any(text[max(s.start() - 2, line.start()) : s.start()].strip() == "," for s in signs)
            has_plus = any(sign[0] == "+" for sign in signs)
            label, colon, _ = line[0][:_LONGEST_LEAD].partition(":")
            is_review = bool(colon) and phrase_of(label) in self._lexicon.named.get("review", ())
            for sign in signs:
                # With a space after it, as in "gout - stable", it must open an item of a list with commas.
                before = text[max(sign.start() - 2, line.start()) : sign.start()].strip()
                opens_item = before == "," or (sign is signs[0] and before in ("", ":"))
                is_minus = after_comma and opens_item if sign[1] else after_comma or has_plus or is_review
                if is_minus and sign[0][0] != "+":
                    self._flag_following(sign.end(), _NEGATED, most_words=0, commas=False)

    def _flag_following(self, place: int, flags: int, *, most_words: int, commas: bool) -> None:
        number = bisect_left(self._starts, place)
        if number == len(self._starts) or self._starts[number] - place > _LONGEST_LEAD:
            return
        lead = self._text[place : self._starts[number]]
        words = words_in(lead, 0, len(lead))
        if len(words) > most_words or not all(map(str.isalpha, words)) or "\n" in lead or "\r" in lead:
            return
        if self._changes_subject(lead):
            return
        self._flags[number] = flags
        while number + 1 < len(self._starts) and self._are_joined(number, commas=commas):
            number += 1
            self._flags[number] = flags

    def _flag_preceding(self, number: int, flags: int, *, commas: bool) -> None:
        self._flags[number] = flags
        while number and self._are_joined(number - 1, commas=commas):
            number -= 1
            self._flags[number] = flags

    def _are_joined(self, number: int, *, commas: bool) -> bool:
        """Whether a finding and the next are in one label, as in "nausea or vomiting"."""
        start, end = self._ends[number], self._starts[number + 1]
        if end - start > _LONGEST_JOIN or not self._text[start:end].isprintable():
            return False
        words = set(phrase_of(self._text[start:end]))
        return bool(words) and words <= (self._lexicon.conjunctions | {","} if commas else self._lexicon.or_words)


@lru_cache(maxsize=8)
def _patterns(lexicon: AssertionLexicon) -> tuple[re.Pattern[str], re.Pattern[str], re.Pattern[str]]:
    """Patterns for the answer after a finding, for a box or a row of boxes with answers, and for one such answer."""

    def any_of(name: str) -> str:
        phrases = sorted(lexicon.named.get(name, ()), key=lambda phrase: -len("".join(phrase)))
        spelt = (" ?".join("".join(_ACCENTED.get(c, re.escape(c)) for c in word) for word in each) for each in phrases)
        return "|".join(spelt) or "(?!)"

    yes, no, unknown = map(any_of, ("answer_yes", "answer_no", "answer_unknown"))
    choice = rf"(?:(?P<unknown>{unknown})|(?P<no>{no}|{_ZERO})|{yes})(?![\w/])"
    answer = (
        r"(?: ?\([^()\r\n]{1,40}\))?(?P<rest>(?: \w++){0,3}?)"
        r"(?P<gap>[:?]?(?P<wide> ?\t[ \t]*+| {2,}+| ?[._…]{3,}+ *+)| ?[:=?|–—] ?| - | )"
        rf"(?P<answer>{choice})(?:(?P<stop> ?(?:[;|)]|[.,](?! ?\d)|[,.] (?=0 )))|(?P<space> ?[\t\r\n]|  ))?"
    )
    word, between = rf"(?<!\w)(?:{unknown}|{no}|{yes})(?!\w)", r"[ \t/,|]{0,20}+"
    # An answer that opens a label, as in "[x] No fever", is not a choice.
    alone = rf"{_BOX} ?{word}(?! ?\w)"
    row = rf"{_BOX} ?{word}(?:{between}{_BOX} ?{word}){{1,3}}|{word} ?{_BOX}(?:{between}{word} ?{_BOX}){{1,3}}|{alone}"
    return (
        re.compile(answer, re.IGNORECASE),
        re.compile(rf"(?P<choices>{row})|{_BOX}", re.IGNORECASE),
        re.compile(rf"(?<!\w){choice.replace('/])', '])')}", re.IGNORECASE),
    )
