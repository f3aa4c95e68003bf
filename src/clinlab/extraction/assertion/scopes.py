"""Which findings of one sentence each trigger applies to. Each integer that is not a place is a set of flags."""

from clinlab.extraction.assertion.lexicon import PLAIN, AssertionLexicon, Cue
from clinlab.extraction.assertion.words import END, FINDING

CLAUSE_REACH = 14
"""A `before` trigger is forgotten after this many words without a finding, a comma, a colon or another trigger."""
NEAR_REACH = 2
AFTER_REACH = 5
LIST_GAP = 3
"""The most words between two findings of a list that a trigger follows."""
LIST_REACH = 24
"""How far ahead a conjunction shows that a list goes on."""


class SentenceScopes:
    """Reads a sentence from left to right, opening and ending the scopes of its triggers."""

    def __init__(self, words: list[str], lexicon: AssertionLexicon, inherited: int, section: int) -> None:
        """`inherited` has the flags of the line that introduces a list, if this sentence is an item of one."""
        self.words = words
        self.flags: dict[int, int] = {}
        """The flags of each finding, by its place among the words."""
        self.section = section
        self.heading_end: int | None = None
        """The place of the word after the last heading, if there is one."""
        self._lexicon, self._cues = lexicon, lexicon.cues(words)
        self._clause, self._paused, self._near = inherited, 0, 0
        self._until_comma = 0
        self._anchor = self._near_limit = self._trigger_end = 0
        self._outside_brackets: list[int] = []
        self._ends: dict[int, int] = {}
        self._awaited, self._awaited_from = 0, 0
        """The flags of a `between` phrase whose `between_and` has not come yet, and the place of that phrase."""
        self._leading: dict[int, str] = {}
        """The first word of each phrase that does not belong to a finding before it, by the place where it ends."""

    def read(self, *, sections: bool) -> None:
        words = self.words
        for number, (place, cue) in enumerate(self._cues):
            word = words[place]
            if place - self._anchor > CLAUSE_REACH:
                self._clause = self._paused = 0
            if word == FINDING:
                self._near = self._near if place <= self._near_limit else 0
                self.flags[place], self._anchor = self._clause | self._near | self.section, place
                self._near_limit = place + 2 + NEAR_REACH if words[place + 1] in self._lexicon.or_words else 0
            elif word in ",:()":
                self._punctuate(number, word)
            if cue.is_heading:
                self._clause = self._paused = self._near = 0
                self.section, self.heading_end = cue.headings if sections else 0, place + cue.length
            elif cue is not PLAIN:
                self._apply(number, place, cue)

    @property
    def unfinished(self) -> int:
        """The flags of the triggers whose scope is still open at the last word."""
        return self._clause | (self._near if len(self.words) - 2 <= self._near_limit else 0)

    def _punctuate(self, number: int, mark: str) -> None:
        place, cue = self._cues[number]
        if mark == ",":
            if self._paused and self._list_goes_on(number, self._paused, self._lexicon.conjunctions):
                self._clause |= self._paused
            ending = self._clause & self._until_comma
            if ending and not self._list_goes_on(number, ending, self._lexicon.or_words):
                self._clause &= ~ending
            self._anchor, self._paused, self._near = place, 0, 0
        elif mark == ":":
            self._anchor = place
        elif mark == "(" and cue.length == 1:
            self._outside_brackets.append(self._clause)
        elif mark == ")" and self._outside_brackets:
            self._clause, self._near = self._outside_brackets.pop(), 0

    def _apply(self, number: int, place: int, cue: Cue) -> None:
        words, end = self.words, place + cue.length
        forward, backward = cue.before | cue.near_before | cue.just_before, cue.after | cue.just_after
        # "(-)" belongs to the finding before it in "cough (+) fever (-)", but not in "(+) cough (-) fever".
        is_trailing = words[place - 1] == FINDING and self._leading.get(place - 1) != words[place]
        if not is_trailing:
            self._leading[end] = words[place]
        if forward and backward:
            if is_trailing or words[min(end, len(words) - 1)] in (".", ",", END):
                forward = 0
            else:
                backward &= ~forward
        if backward:
            self._flag_backwards(place, cue.after & backward, cue.just_after & backward)

        # The colon in "Denies: fever" opens the scope, and does not end it.
        until = 0 if place == self._trigger_end and words[place] == ":" else cue.until
        unless_or = cue.until_unless_or & self._clause
        if unless_or and not self._list_goes_on(number, unless_or, self._lexicon.or_words):
            until |= unless_or
        if ended := until | cue.until_next_item:
            self._paused = (self._paused | (self._clause & cue.until_next_item)) & ~until
            self._clause, self._near, self._ends[place] = self._clause & ~ended, self._near & ~ended, ended
        if self.section & cue.section_until:
            self.section = 0
        if self._awaited or cue.between:
            self._flag_between(place, cue)

        if forward:
            self._anchor = self._trigger_end = end
            self._clause |= cue.before
            self._until_comma = (self._until_comma & ~cue.before) | cue.before_until_comma
            if cue.near_before or cue.just_before:
                self._near = (self._near if place <= self._near_limit else 0) | cue.near_before | cue.just_before
                self._near_limit = end + (NEAR_REACH if cue.near_before else 0)

    def _flag_between(self, place: int, cue: Cue) -> None:
        """In "a man with gout who presents with fever", only the second phrase shows that the gout is background."""
        if confirmed := self._awaited & cue.between_and:
            for each in range(self._awaited_from, place):
                if each in self.flags:
                    self.flags[each] |= confirmed
        self._awaited &= ~(cue.until | cue.between_and)
        if cue.between and not self._awaited:
            self._awaited, self._awaited_from = cue.between, place

    def _list_goes_on(self, number: int, flags: int, conjunctions: set[str]) -> bool:
        """Whether one of these words comes before the next trigger or end of these flags."""
        start = self._cues[number][0]
        ahead = self._cues[number + 1 : number + LIST_REACH]
        stop = next((place for place, cue in ahead if (cue.until | cue.before) & flags), len(self.words))
        # The Spanish "ni" is a trigger and a conjunction at once.
        stop += not self._lexicon.or_words.isdisjoint(self.words[stop : stop + 1])
        return not conjunctions.isdisjoint(self.words[start : min(stop, start + LIST_REACH)])

    def _flag_backwards(self, trigger: int, after: int, just_after: int) -> None:
        """Flag the finding before a trigger, and the rest of its list. "A, B and C" is a list, and "A, B" is not."""
        words, flags = self.words, self.flags
        if trigger - 1 in flags:
            flags[trigger - 1] |= just_after
        place, limit, has_finding, in_list = trigger - 1, trigger - 1 - AFTER_REACH, False, False
        while after and place >= max(limit, 0):
            if words[place] == FINDING:
                if flags[place] & after == after or (has_finding and not in_list):
                    return
                flags[place] |= after
                limit, has_finding = place - 1 - LIST_GAP, True
            elif words[place] in self._lexicon.conjunctions:
                # "A, and B" joins two clauses, unless it ends a longer list.
                joins_clauses = words[place - 1] == "," and "," not in words[max(place - 3 - LIST_GAP, 0) : place - 1]
                if joins_clauses or not has_finding:
                    return
                in_list = True
            elif words[place] == "," and not in_list:
                return
            after &= ~self._ends.get(place, 0)
            place -= 1
