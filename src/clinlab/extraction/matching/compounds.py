"""Words that are written in one piece or in two: "downslanting", "down-slanting" and "down slanting"."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from clinlab.extraction.matching.language import word_lists

_WORD = re.compile(r"[^\W\d_]+")
_MIN_FIRST, _MIN_SECOND = 2, 4


class Compounds:
    """Splits and joins the words of aliases, where that gives words which other aliases have."""

    def __init__(self, aliases: Iterable[str], language: str) -> None:
        self._words = {word.lower() for alias in aliases for word in _WORD.findall(alias) if word[1:].islower()}
        # With "in" as a part, which is ignored in a mention, "activity" would be a mention of inactivity.
        lists = word_lists(language)
        self._words -= {*lists["ignored"], *lists["conjunctions"], *lists["relations"]}
        self._cuts = {word: cut for word in self._words if (cut := self._cut(word))}

    def other_spellings(self, alias: str) -> Iterator[str]:
        """The alias with one word split, or with two joined."""
        words = [(word.start(), word.end(), word[0].lower()) for word in _WORD.finditer(alias)]
        for start, _, word in words:
            if cut := self._cuts.get(word):
                yield f"{alias[: start + cut]}-{alias[start + cut :]}"
        for (_, end, first), (start, _, second) in pairwise(words):
            # A single letter is no part, or "a febrile seizure" would be an afebrile one.
            if self._words.issuperset((first, second, first + second)) and alias[end:start] in ("-", " "):
                yield alias[:end] + alias[start].lower() + alias[start + 1 :]

    def _cut(self, word: str) -> int:
        cuts = range(_MIN_FIRST, len(word) - _MIN_SECOND + 1)
        return next((cut for cut in cuts if word[:cut] in self._words and word[cut:] in self._words), 0)
