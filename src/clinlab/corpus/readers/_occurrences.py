"""Finding mentions that have no offsets in their text, in time that does not grow with their number."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle

Place = tuple[int, int]
_WORD_CHARACTER = re.compile(r"\w")


def locate(mentions: Sequence[str], text: str) -> list[Place | None]:
    """Where each mention is, whatever the white space in it.

    The repeats of a mention take its occurrences in turn: those that are whole words, if there are any.
    """
    wanted = [" ".join(mention.split()) for mention in mentions]
    needed = Counter(wanted)
    squeezed = re.sub(r"\s+", " ", text)
    whole: dict[str, list[Place]] = defaultdict(list)
    partial: dict[str, list[Place]] = defaultdict(list)
    for mention, start, end in _occurrences(needed, squeezed):
        is_cut = _WORD_CHARACTER.match(squeezed, end) or (start and _WORD_CHARACTER.match(squeezed, start - 1))
        places = (partial if is_cut else whole)[mention]
        if len(places) < needed[mention] and (not places or places[-1][1] <= start):
            places.append((start, end))
    turns = {mention: cycle(places) for mention in needed if (places := whole[mention] or partial[mention])}
    starts, lost = _lost_spaces(text)

    def in_text(place: Place) -> Place:
        start, end = (offset + lost[bisect_right(starts, offset)] for offset in place)
        return start, end

    return [in_text(next(turns[mention])) if mention in turns else None for mention in wanted]


def _occurrences(mentions: Counter[str], text: str) -> Iterator[tuple[str, int, int]]:
    """The text is searched once for each way in which a mention begins, of which an alphabet has only so many."""
    lengths = defaultdict(set)
    for mention in mentions:
        lengths[mention[:2] if mention[:2].isascii() else mention[0]].add(len(mention))
    for beginning, sizes in lengths.items():
        start = text.find(beginning)
        while start >= 0:
            for size in sizes:
                if (found := text[start : start + size]) in mentions and len(found) == size:
                    yield found, start, start + size
            start = text.find(beginning, start + 1)


def _lost_spaces(text: str) -> tuple[list[int], list[int]]:
    """Where each run of white space ends in the squeezed text, and how many characters were removed up to there."""
    starts, lost = [], [0]
    for run in re.finditer(r"\s{2,}", text):
        lost.append(lost[-1] + len(run[0]) - 1)
        starts.append(run.end() - lost[-1])
    return starts, lost
