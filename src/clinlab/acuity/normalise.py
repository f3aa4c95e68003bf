"""Visual acuity values as logMAR, by the conventions of the R package `eye` (Heeren)."""

import math
import re
from dataclasses import dataclass
from typing import Literal

Notation = Literal["snellen", "logmar", "decimal", "letters", "low_vision"]

LETTER = 0.02
_BEST, _WORST = -0.5, 3.0
_LONGEST_TEST_DISTANCE = 20
_NUMBER = r"\d{1,4}(?:\.\d{1,3})?"
_SNELLEN = re.compile(rf"({_NUMBER}) ?/ ?({_NUMBER})((?: ?[+-] ?\d)*)")
_BARE = re.compile(r"([+-]?(?:\d{1,3}(?:\.\d{1,3})?|\.\d{1,3})) ?(?:logmar|letters?|etdrs(?: letters)?)?")
_DISTANCE = r"(?: ?(?:at |@ ?)?(?P<distance>\d[\d./]* ?(?:'|\"|ft|feet|foot|c?m|met(?:re|er)s?)?|face))?"
_LOW_VISION = {
    "counting_fingers": re.compile(rf"(?:cf|count(?:s|ing)? fingers|finger counting){_DISTANCE}"),
    "hand_movements": re.compile(rf"(?:hms?|hand (?:movement|motion)s?){_DISTANCE}"),
    "light_perception": re.compile(r"lp|pl|pol|light perception|perception of light"),
    "no_light_perception": re.compile(r"nlp|npl|no (?:lp|pl|light perception|perception of light)"),
}
_NAMED_IN_CONTEXT: dict[Notation, str] = {"logmar": r"log ?mar", "decimal": "decimal", "letters": "letters|etdrs"}
_SIGNS = str.maketrans("−–’′,", "--''.")


@dataclass(frozen=True)
class LowVision:
    """The numbers given to vision too poor for a chart. Studies differ on them, and the last two are only ranks."""

    counting_fingers: float = 1.9
    hand_movements: float = 2.3
    light_perception: float = 2.7
    no_light_perception: float = 3.0


@dataclass(frozen=True)
class Acuity:
    logmar: float | None
    notation: Notation | None = None
    reason: str | None = None
    """Why there is no number."""
    distance: str | None = None
    """How far away the fingers or the hand were. It does not change the number."""


def to_logmar(
    value: str, context: str = "", *, notation: Notation | None = None, low_vision: LowVision | None = None
) -> Acuity:
    """Read a value. Where a bare number fits several notations, `notation` or a word in `context` must choose."""
    text = " ".join(value.lower().translate(_SIGNS).split())
    if text in ("ni", "niph", "no improvement"):
        return Acuity(None, reason="no improvement: the value is that eye's without the pinhole")
    for level, pattern in _LOW_VISION.items():
        if found := pattern.fullmatch(text):
            number = getattr(low_vision or LowVision(), level)
            return Acuity(number, "low_vision", distance=found.groupdict().get("distance"))
    if found := _SNELLEN.fullmatch(text):
        return _snellen(float(found[1]), float(found[2]), found[3])
    if found := _BARE.fullmatch(text):
        return _bare(found[1], [notation] if notation else _named(text) or _named(context))
    return Acuity(None, reason="unreadable")


def _snellen(distance: float, line: float, modifiers: str) -> Acuity:
    if 0 < distance <= _LONGEST_TEST_DISTANCE and line > 0:
        gained = sum(map(int, re.findall(r"[+-]\d", modifiers.replace(" ", ""))))
        logmar = math.log10(line / distance) - LETTER * gained
        if _BEST <= logmar <= _WORST:
            return Acuity(_rounded(logmar), "snellen")
    return Acuity(None, reason="impossible as a Snellen fraction")


def _bare(written: str, named: list[Notation]) -> Acuity:
    number, signed = float(written), written[0] in "+-"
    readings: dict[Notation, float] = {}
    if _BEST <= number <= _WORST:
        readings["logmar"] = number
    if not signed and 0 < number <= 2:
        readings["decimal"] = -math.log10(number)
    if written.isdigit() and number <= 100:
        readings["letters"] = 1.7 - LETTER * number
    possible = [name for name in readings if name in (named or readings)]
    if len(possible) == 1:
        return Acuity(_rounded(readings[possible[0]]), possible[0])
    if possible:
        return Acuity(None, reason=f"ambiguous: {' or '.join(possible)}")
    return Acuity(None, reason=f"impossible as {' or '.join(named) or 'an acuity'}")


def _named(text: str) -> list[Notation]:
    return [name for name, words in _NAMED_IN_CONTEXT.items() if re.search(words, text, re.IGNORECASE)]


def _rounded(logmar: float) -> float:
    return round(logmar, 2) + 0.0
