"""Building a note from patterns, with offsets recorded as the text grows."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from random import Random
from typing import Any

import yaml

from clinlab.core.records import Split
from clinlab.corpus.document import Span

_CHOICE = re.compile(r"<([^<>]*)>")
_SLOT = re.compile(r"\{(\w+)\}")
_LONG_WORD = re.compile(r"[a-z]{6,}")
_TURNS: tuple[Split, ...] = ("test", "train", "validation", "train", "train")


@dataclass(frozen=True)
class Value:
    text: str
    label: str


Piece = str | Value
Slots = dict[str, Callable[[], list[Piece]]]


@cache
def wording(site: str) -> dict[str, Any]:
    """A site's patterns, with those that the sites share. In them <a|b> is a choice of words, and {name} is a slot."""
    folder = files(__package__) / "wording"
    parts = [yaml.safe_load((folder / f"{name}.yaml").read_bytes()) for name in ("sentences", "words", site)]
    return {key: patterns for part in parts for key, patterns in part.items()}


@cache
def templates(site: str, family: str, split: Split) -> list[tuple[str, Any]]:
    """The templates of a family that belong to one split, each with its id. No other split has them."""
    numbered = enumerate(wording(site)[family])
    return [(f"{site}-{family}-{n}", template) for n, template in numbered if _TURNS[n % len(_TURNS)] == split]


def choose_words(random: Random, pattern: str) -> str:
    while "<" in pattern:
        pattern = _CHOICE.sub(lambda found: random.choice(found[1].split("|")), pattern)
    return pattern


def fill(random: Random, pattern: str, slots: Slots) -> list[Piece]:
    parts = _SLOT.split(choose_words(random, pattern))
    return [piece for place, part in enumerate(parts) for piece in (slots[part]() if place % 2 else [part])]


def mistype(random: Random, text: str, rate: float) -> str:
    """Drop or double a letter in a few of the longer words."""

    def slip(word: re.Match[str]) -> str:
        if random.random() >= rate:
            return word[0]
        place = random.randrange(1, len(word[0]) - 1)
        return word[0][:place] + random.choice(["", word[0][place] * 2]) + word[0][place + 1 :]

    return _LONG_WORD.sub(slip, text)


@dataclass
class NoteBuilder:
    text: str = ""
    spans: list[Span] = field(default_factory=list)
    templates: list[str] = field(default_factory=list)
    in_table: list[Span] = field(default_factory=list)
    """The spans that a structured field of the record also holds."""

    def add(self, pieces: Sequence[Piece], *, table: bool = False) -> None:
        for piece in pieces:
            if isinstance(piece, Value):
                self.spans.append(Span(len(self.text), len(self.text) + len(piece.text), piece.label))
                self.in_table += self.spans[-1:] if table else []
            self.text += piece if isinstance(piece, str) else piece.text
