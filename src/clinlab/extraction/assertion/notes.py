"""Applying one language's rules to a note: its sentences in order, with the section and the list that each is in."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from clinlab.corpus.sentences import BULLET, split_sentences
from clinlab.extraction.assertion.forms import FormMarks
from clinlab.extraction.assertion.lexicon import BITS, AssertionLexicon
from clinlab.extraction.assertion.scopes import SentenceScopes
from clinlab.extraction.assertion.words import END, FINDING, START, Offsets, words_in

_BULLET = re.compile(rf"(?![oO] [a-z]|-ve\b){BULLET}")
_LABEL = re.compile(r"[#* ]*([^\W\d][\w /&'-]{0,40}?)[* ]*:[* ]*")
_FAMILY_HISTORY = BITS["historical"] | BITS["other_person"]
_LONGEST_HEADING = 60
_LONGEST_ANSWER = 10
_LONGEST_GAP = 2000
"""Of a longer stretch of a sentence without findings, only the two ends are read."""


def flag_spans(
    text: str, spans: Sequence[Offsets], lexicon: AssertionLexicon, *, sections: bool, lists: bool
) -> dict[Offsets, int]:
    """The set of flags of each span."""
    sentences = list(_sentences(text))
    marks = FormMarks(text, spans, {end for _, end in sentences}, lexicon)
    flags = _flag_by_triggers(marks.remaining_text(), sentences, spans, lexicon, sections=sections, lists=lists)
    ordered = sorted(spans)
    for (start, end), marked in marks.flags():
        for span in ordered[bisect_left(ordered, (start,)) : bisect_left(ordered, (end,))]:
            flags[span] |= marked
    return flags


def _flag_by_triggers(
    text: str,
    sentences: Sequence[Offsets],
    spans: Sequence[Offsets],
    lexicon: AssertionLexicon,
    *,
    sections: bool,
    lists: bool,
) -> dict[Offsets, int]:
    waiting = sorted(set(spans), key=lambda span: (-span[0], span[1]))
    flags = dict.fromkeys(waiting, 0)
    layout, previous_end = _Layout(), 0
    for start, end in sentences:
        if not waiting:
            break
        own = []
        while waiting and waiting[-1][0] < end:
            own.append(waiting.pop())
        sentence, gap, previous_end = text[start:end], text[previous_end:start], end
        if not (own or layout.section or layout.introduced or len(sentence) < _LONGEST_HEADING or ":" in sentence):
            continue
        bullet = _BULLET.match(sentence)
        if layout.section or layout.introduced:
            label = _LABEL.match(sentence)
            is_heading = (
                label
                and not (own and own[0][0] < start + label.end())
                and _is_heading(label, lexicon, any_label=layout.runs_on and gap[-1:] in ("\r", "\n"))
            )
            layout.enter(gap, is_item=bool(bullet), is_heading=bool(is_heading), has_label=bool(label))
        first = start + bullet.end() if bullet else start
        for layer in reversed(_layers(text, own, lexicon)):
            words = _masked_words(text, first, end, layer, lexicon)
            reading = SentenceScopes(words, lexicon, layout.introduced, layout.section)
            reading.read(sections=sections)
            flags.update(zip(layer, reading.flags.values(), strict=True))
        # What follows depends on the reading with the longest spans, which came last.
        layout.section = reading.section
        if reading.heading_end is not None:
            rest = tuple(word for word in words[reading.heading_end : -1] if word not in ".,")
            layout.open_section(has_text=bool(rest), is_complete=rest in lexicon.named.get("nothing_to_report", ()))
        if words[-2] == ":" and lists:
            layout.open_list(reading.unfinished)
        elif not bullet and sentence[-1] == "." and not layout.has_bullets:
            layout.introduced = 0
    return flags


class _Layout:
    """The flags that a section's heading, and the line that introduces a list, pass on to the next sentence."""

    def __init__(self) -> None:
        self.section = self.introduced = 0
        self.has_bullets = False
        self.runs_on = False
        """Whether the section goes on in the next lines, though its heading's line has text. A family history does."""
        self._section_is_empty = self._list_is_empty = self._heading_is_inline = False

    def open_section(self, *, has_text: bool, is_complete: bool) -> None:
        self.runs_on = has_text and not is_complete and self.section == _FAMILY_HISTORY
        self._section_is_empty, self._heading_is_inline, self.introduced = not has_text, has_text, 0

    def open_list(self, flags: int) -> None:
        self.introduced, self._list_is_empty = flags, True

    def enter(self, gap: str, *, is_item: bool, is_heading: bool, has_label: bool) -> None:
        """Go on to the next sentence. `gap` is the white space before it."""
        line_ends = gap.count("\n") or gap.count("\r")
        is_flush = line_ends and gap[-1] in "\r\n" and not is_item
        new_paragraph = line_ends > 1 and not is_item and not self._section_is_empty
        if is_heading or new_paragraph or (self._heading_is_inline and is_flush and not self.runs_on):
            self.section = 0
        if self._list_is_empty:
            self.has_bullets = is_item
        elif not is_item if self.has_bullets else line_ends != 1:
            self.introduced = 0
        if has_label and not is_item:
            self.introduced = 0
        self._section_is_empty = self._list_is_empty = False


def _is_heading(label: re.Match[str], lexicon: AssertionLexicon, *, any_label: bool) -> bool:
    """Whether words with a colon, which no rule lists, start a new section. "Mother:" does not."""
    if not (any_label or label[1].isupper() or label.end() == len(label.string)):
        return False
    return not any(cue.before for _, cue in lexicon.cues([START, *words_in(label.string, *label.span(1)), END]))


def _sentences(text: str) -> Iterator[Offsets]:
    """The note's sentences. A question is joined with its answer, as in "Any fever? No."."""
    question = None
    for start, end in split_sentences(text):
        if question and end - start <= _LONGEST_ANSWER:
            start = question[0]
        elif question:
            yield question
        question = (start, end) if text[end - 1] == "?" else None
        if not question:
            yield start, end
    if question:
        yield question


def _layers(text: str, spans: list[Offsets], lexicon: AssertionLexicon) -> list[list[Offsets]]:
    """The spans in groups that do not overlap, for each of which the sentence is read once.

    The first group has the longest spans. It lacks those that are triggers themselves: a large terminology has concepts
    such as "Family history" and "Absent", and finding them must not hide them from the rules.
    """
    layers: list[list[Offsets]] = [[]]
    for span in spans:
        is_trigger = span[1] - span[0] < _LONGEST_HEADING and lexicon.is_trigger(text[span[0] : span[1]])
        for layer in layers[is_trigger:]:
            if not layer or layer[-1][1] <= span[0]:
                layer.append(span)
                break
        else:
            layers.append([span])
    return layers


def _masked_words(text: str, start: int, end: int, spans: list[Offsets], lexicon: AssertionLexicon) -> list[str]:
    """The sentence's words, with one placeholder for each span, so that a trigger inside a span is not seen."""
    words = [START]
    first = start
    for number, (last, following) in enumerate([*spans, (end, end)]):
        if last - first > _LONGEST_GAP:
            gap = words_in(text, first, first + _LONGEST_GAP // 2) + words_in(text, last - _LONGEST_GAP // 2, last)
        else:
            gap = words_in(text, first, last)
        if number:
            words.append(FINDING)
            # If "no fever" is a concept, its "no" still applies to the cough in "no fever or cough".
            if gap and gap[0] in lexicon.or_words:
                opening = words_in(text, *spans[number - 1])[:1]
                words += [word for word in opening if lexicon.leading_flags(word) == BITS["negated"]]
        words += gap
        first = following
    words.append(END)
    return words
