"""Which findings of one sentence each trigger applies to."""

from typing import NamedTuple

from clinlab.extraction.assertion.lexicon import AssertionLexicon, Cue
from clinlab.extraction.assertion.words import END, FINDING

CLAUSE_REACH = 14
"""A `before` trigger is forgotten after this many words without a finding, a comma or another trigger."""
NEAR_REACH = 2
AFTER_REACH = 5
LIST_GAP = 3
"""The most words between two findings of a list that a trigger follows."""
OR_REACH = 16
"""How far ahead an "or" shows that a list goes on."""


class SentenceFlags(NamedTuple):
    """What a sentence says. Each integer is a set of flags."""

    findings: list[int]
    unfinished: int
    """The flags of the triggers whose scope is still open at the end."""
    section: int
    """The flags of the section at the end."""
    heading_end: int | None
    """The place of the word after the last heading, if there is one."""


def read_sentence(
    words: list[str], lexicon: AssertionLexicon, inherited: int, section: int, *, sections: bool
) -> SentenceFlags:
    """The flags of each finding. `inherited` are those of the line that introduces a list, if this is an item."""
    cues = lexicon.cues(words)
    flags: dict[int, int] = {}
    ends: dict[int, int] = {}
    clause, anchor, trigger_end = inherited, 0, 0
    near, near_limit = 0, 0
    outside_brackets: list[int] = []
    heading_end = None
    leading: dict[int, str] = {}
    """The first word of each phrase that did not follow a finding, by the place at which the phrase ends."""

    for number, (place, cue) in enumerate(cues):
        word = words[place]
        if place - anchor > CLAUSE_REACH:
            clause = 0
        if word == FINDING:
            near = near if place <= near_limit else 0
            flags[place], anchor = clause | near | section, place
            near_limit = place + 2 + NEAR_REACH if words[place + 1] in lexicon.or_words else 0
        elif word == ",":
            near, anchor = 0, place
        elif word == ":":
            anchor = place
        elif word == "(" and cue.length == 1:
            outside_brackets.append(clause)
        elif word == ")" and outside_brackets:
            clause, near = outside_brackets.pop(), 0
        before, near_before, just_before, after, just_after, until, unless_or, headings, section_until = cue[:9]
        if cue.is_heading:
            clause = near = 0
            section, heading_end = headings if sections else 0, place + cue.length
            continue

        # "(-)" belongs to the finding before it in "cough (+) fever (-)", but not in "(+) cough (-) fever".
        follows_finding = words[place - 1] == FINDING and leading.get(place - 1) != word
        if not follows_finding:
            leading[place + cue.length] = word
        if (before or near_before or just_before) and (after or just_after):
            if follows_finding or words[min(place + cue.length, len(words) - 1)] in (".", ",", END):
                before = near_before = just_before = 0
            else:
                both = before | near_before | just_before
                after, just_after = after & ~both, just_after & ~both
        if after or just_after:
            _flag_backwards(words, place, after, just_after, flags, ends, lexicon)
        if unless_or & clause and not _or_follows(words, cues, number, lexicon):
            until |= unless_or
        # The colon in "Denies: fever" opens the scope, and does not end it.
        if until and not (word == ":" and place == trigger_end):
            clause, near, ends[place] = clause & ~until, near & ~until, until
        section &= ~section_until
        if before or near_before or just_before:
            anchor = trigger_end = place + cue.length
            clause |= before
            if near_before or just_before:
                near = (near if place <= near_limit else 0) | near_before | just_before
                near_limit = trigger_end + (NEAR_REACH if near_before else 0)
    unfinished = (clause if len(words) - anchor <= CLAUSE_REACH else 0) | (near if len(words) - 2 <= near_limit else 0)
    return SentenceFlags(list(flags.values()), unfinished, section, heading_end)


def _or_follows(words: list[str], cues: list[tuple[int, Cue]], number: int, lexicon: AssertionLexicon) -> bool:
    start = cues[number][0]
    stops = (
        place
        for place, cue in cues[number + 1 : number + OR_REACH]
        if cue.until or cue.before & cues[number][1].until_unless_or
    )
    return not lexicon.or_words.isdisjoint(words[start : min(next(stops, len(words)), start + OR_REACH)])


def _flag_backwards(
    words: list[str],
    trigger: int,
    after: int,
    just_after: int,
    flags: dict[int, int],
    ends: dict[int, int],
    lexicon: AssertionLexicon,
) -> None:
    """Flag the finding before a trigger, and the rest of its list. "A, B and C" is a list, and "A, B" is not."""
    if trigger - 1 in flags:
        flags[trigger - 1] |= just_after
    limit, has_finding, in_list = trigger - 1 - AFTER_REACH, False, False
    place = trigger - 1
    while after and place >= max(limit, 0):
        word = words[place]
        if word == FINDING:
            if flags[place] & after == after or (has_finding and not in_list):
                return
            flags[place] |= after
            limit, has_finding = place - 1 - LIST_GAP, True
        elif word in lexicon.and_words or word in lexicon.or_words:
            if not has_finding:
                return
            in_list = True
        elif word == "," and not in_list:
            return
        after &= ~ends.get(place, 0)
        place -= 1
