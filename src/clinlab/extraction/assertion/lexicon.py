"""One language's phrases, with what each of them does."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from clinlab.core.errors import ClinlabError
from clinlab.corpus.document import Assertion
from clinlab.extraction.assertion.rule_files import TRIGGERS, PatternExpander, Phrase, RuleLists, RulePattern
from clinlab.extraction.assertion.words import END, FINDING, START, phrase_of

BITS = {flag: 1 << place for place, flag in enumerate(Assertion.FLAGS)}
"""A set of flags is an integer with these bits."""
ALL_FLAGS = sum(BITS.values())

Roles = frozenset[tuple[str, int]]
"""The names of the lists that hold a phrase, each with its flags."""

_CUE = ""
"""In a node of the tree of phrases, the key of the phrase that ends there. No word is empty."""
_AROUND_HEADING = [((), (":",)), *product([(START,)], [(":",), (END,), ("-",), (".", END)])]


class Cue(NamedTuple):
    """What a phrase does. Each of the first thirteen fields holds the flags that have the phrase in that list."""

    before: int = 0
    before_until_comma: int = 0
    near_before: int = 0
    just_before: int = 0
    after: int = 0
    just_after: int = 0
    until: int = 0
    until_unless_or: int = 0
    until_next_item: int = 0
    between: int = 0
    between_and: int = 0
    headings: int = 0
    section_until: int = 0
    is_heading: bool = False
    length: int = 1
    """The number of words that it takes up, in which no other phrase can start."""


PLAIN = Cue()
"""The cue of a finding, a comma or a bracket that starts no phrase."""


class AssertionLexicon:
    """The rules of one language, from files of which each later one extends those before it."""

    def __init__(self, files: Sequence[RuleLists]) -> None:
        words: dict[str, list[RulePattern]] = {"and": [], "or": []}
        for rules in files:
            for name, patterns in rules.words.items():
                words[name] = [*words.get(name, ()), *patterns]
        self._expander = PatternExpander(words)
        named = self.named = {name: self._expander.named(f"<{name}>", "") for name in words}
        """The phrases of each list under `words`."""
        self.or_words = {phrase[0] for phrase in named["or"]}
        self.conjunctions = self.or_words | {phrase[0] for phrase in named["and"]}

        self._roles: dict[Phrase, Roles] = {}
        for rules in files:
            self._add(rules)
        self._triggers = {phrase for phrase, roles in self._roles.items() if _is_trigger(roles)}
        self.vocabulary = {word for phrase in self._roles for word in phrase}
        self.tree: dict[str, Any] = {word: {_CUE: PLAIN} for word in (FINDING, ",", "(", ")")}
        phrases = self._in_notes()
        for phrase, roles in phrases.items():
            if not _takes_words(roles):
                # A scope that "and a" ends is also ended by "and a recent".
                shorter = filter(None, (phrases.get(phrase[:length]) for length in range(1, len(phrase))))
                roles = roles.union(*(each for each in shorter if not _takes_words(each)))
            node = self.tree
            for word in phrase:
                node = node.setdefault(word, {})
            node[_CUE] = _cue(roles, phrase.index(FINDING, 1) if FINDING in phrase[1:] else len(phrase))

    def cues(self, words: list[str]) -> list[tuple[int, Cue]]:
        """The findings and phrases among a sentence's words, each with its place. The longest phrase wins."""
        tree, found, free = self.tree, [], 0
        for place in [place for place, word in enumerate(words) if word in tree]:
            if place < free:
                continue
            node, following = tree[words[place]], place + 1
            cue = node.get(_CUE)
            while following < len(words) and (node := node.get(words[following])):
                cue, following = node.get(_CUE, cue), following + 1
            if cue:
                found.append((place, cue))
                free = place + cue.length
        return found

    def is_trigger(self, text: str) -> bool:
        """Whether a text is a trigger or a heading, and nothing more."""
        return phrase_of(text) in self._triggers

    def leading_flags(self, word: str) -> int:
        """The flags that this word by itself gives to the rest of its clause."""
        return self.tree[word].get(_CUE, PLAIN).before if word in self.tree else 0

    def _add(self, rules: RuleLists) -> None:
        for pattern in rules.lists.get((None, "remove"), ()):
            if not [phrase for phrase in self._expander.phrases(pattern) if self._roles.pop(phrase, None)]:
                raise ClinlabError(
                    f"{pattern.where}: no rule has the phrase {pattern.text!r}, so it cannot be removed. Give the "
                    "whole phrase, or list it under `ignore`."
                )
        for pattern in rules.lists.get((None, "ignore"), ()):
            self._roles |= dict.fromkeys(self._expander.phrases(pattern), frozenset([("ignore", 0)]))
        for (flag, role), patterns in rules.lists.items():
            if role not in ("remove", "ignore", "common_words"):
                added = frozenset([(role, BITS[flag] if flag else ALL_FLAGS * (role == "until"))])
                for phrase in (phrase for pattern in patterns for phrase in self._expander.phrases(pattern)):
                    self._roles[phrase] = self._roles[phrase] | added if phrase in self._roles else added

    def _in_notes(self) -> dict[Phrase, Roles]:
        """The phrases as they stand in a note, where a heading needs a colon or a line of its own."""
        phrases = dict(self._roles)
        headings: dict[Phrase, Roles] = defaultdict(frozenset)
        for phrase, roles in self._roles.items():
            if own := frozenset(each for each in roles if each[0] == "headings"):
                phrases[phrase] -= own
                for opening, closing in _AROUND_HEADING:
                    headings[*opening, *phrase, *closing] |= own
        return {phrase: roles for phrase, roles in (phrases | headings).items() if roles}


@cache
def _is_trigger(roles: Roles) -> bool:
    return any(role in (*TRIGGERS, "headings") for role, _ in roles)


@cache
def _takes_words(roles: Roles) -> bool:
    """A phrase that only ends a scope takes up one word, so that "and has no" still has its "no"."""
    return _is_trigger(roles) or ("ignore", 0) in roles


@cache
def _cue(roles: Roles, length: int) -> Cue:
    flags: dict[str, int] = defaultdict(int)
    for role, bits in roles:
        flags[role] |= bits
    flags.pop("ignore", None)
    flags["before"] |= flags["before_until_comma"]
    return Cue(**flags, is_heading="headings" in flags, length=length if _takes_words(roles) else 1)
