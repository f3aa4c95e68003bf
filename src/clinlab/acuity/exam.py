"""A simulated patient's true acuities, and how a chart writes them."""

import math
from dataclasses import dataclass
from random import Random
from typing import Literal

from clinlab.acuity.labels import EYES, PINHOLE, Condition, Eye

Chart = Literal["feet", "metres", "logmar", "letters"]

_LINES: dict[str, list[tuple[int, float]]] = {
    "feet": [(20, line) for line in (15, 20, 25, 30, 40, 50, 60, 70, 80, 100, 150, 200, 400)],
    "metres": [*((6, line) for line in (4, 5, 6, 7.5, 9, 12, 18, 24, 36, 60)), (3, 60), (2, 60), (1, 60)],
}
_LOW_VISION_SHARE = 0.08
_WORST_ON_A_CHART = 1.6
_US_LOW = {
    1.9: ["CF", "CF at 3'", "CF at 1'", "CF 2'", "CF @ 5 ft", "CF at face"],
    2.3: ["HM"],
    2.7: ["LP"],
    3.0: ["NLP"],
}
_UK_LOW = {
    1.9: ["CF", "CF", "counting fingers", "count fingers", "CF at 1m"],
    2.3: ["HM", "HM", "hand movements", "hand motions"],
    2.7: ["PL", "PL", "perception of light", "light perception"],
    3.0: ["NPL", "NPL", "no perception of light", "no light perception"],
}


@dataclass(frozen=True)
class SitePractice:
    """What a site measures. The rates are chosen to give the shares of the types in the paper's test sets."""

    corrections: dict[tuple[Condition, ...], float]
    """How often the eyes are measured unaided, corrected, or both ways."""
    pinhole: dict[Condition, float]
    """How often a pinhole is tried after each of those."""
    charts: dict[Chart, float]
    """How often each kind of chart is used."""


US = SitePractice({("SC",): 0.36, ("CC",): 0.56, ("SC", "CC"): 0.08}, {"SC": 0.46, "CC": 0.3}, {"feet": 1})
UK = SitePractice(
    {("SC",): 0.72, ("CC",): 0.18, ("SC", "CC"): 0.1},
    {"SC": 0.36, "CC": 0},
    {"metres": 0.7, "logmar": 0.18, "letters": 0.12},
)


@dataclass(frozen=True)
class Exam:
    """The acuities that were measured at one visit, as they are written."""

    chart: Chart
    corrections: tuple[Condition, ...]
    values: dict[tuple[Eye, Condition], str]
    earlier: dict[Eye, str]
    """Each eye's value at the previous visit, with the first of the corrections."""


def draw_exam(random: Random, practice: SitePractice, chart: Chart | None = None) -> Exam:
    """A random exam at a site. `chart` fixes the kind of chart, which is otherwise drawn too."""
    [drawn_chart] = random.choices(list(practice.charts), list(practice.charts.values()))
    [corrections] = random.choices(list(practice.corrections), list(practice.corrections.values()))
    chart = chart or drawn_chart
    true_logmar = {eye: _draw_acuity(random) for eye in EYES}
    worse = max(EYES, key=true_logmar.__getitem__)
    values: dict[tuple[Eye, Condition], str] = {}
    for correction in corrections:
        # A pinhole is tried on both eyes or on one, and then mostly on the worse.
        tried: list[Eye] = []
        if random.random() < practice.pinhole[correction] * 4 / 3:
            tried = list(EYES) if random.random() < 0.4 else [worse if random.random() < 0.8 else random.choice(EYES)]
        for eye in EYES:
            values[eye, correction], shown = _write(random, true_logmar[eye], chart)
            if eye in tried:
                text, pinhole_logmar = _write(random, _improved(random, true_logmar[eye]), chart)
                no_gain = chart == "feet" or random.random() < 0.6
                values[eye, PINHOLE[correction]] = (
                    text if pinhole_logmar < shown else "NI" if no_gain else values[eye, correction]
                )
            true_logmar[eye] = _improved(random, true_logmar[eye])
    earlier = {eye: _write(random, _draw_acuity(random), chart)[0] for eye in EYES}
    return Exam(chart, corrections, values, earlier)


def _draw_acuity(random: Random) -> float:
    if random.random() < _LOW_VISION_SHARE:
        return random.choices(list(_US_LOW), [5, 3, 1, 1])[0]
    return min(_WORST_ON_A_CHART, random.gammavariate(2, 0.3) - 0.2)


def _improved(random: Random, logmar: float) -> float:
    return logmar if logmar > _WORST_ON_A_CHART else max(-0.2, logmar - random.uniform(0.05, 0.45))


def _write(random: Random, logmar: float, chart: Chart) -> tuple[str, float]:
    """The value as it is written, and the logMAR that the written value stands for."""
    if logmar > _WORST_ON_A_CHART:
        return random.choice((_US_LOW if chart == "feet" else _UK_LOW)[logmar]), logmar
    letters = round((1.7 - logmar) / 0.02)
    if chart == "letters":
        return str(letters), 1.7 - 0.02 * letters
    if chart == "logmar":
        shown = round(1.7 - 0.02 * letters, 2) + 0.0
        return (f"{shown:.1f}" if letters % 5 == 0 and random.random() < 0.5 else f"{shown:.2f}"), shown
    distance, line = min(_LINES[chart], key=lambda each: abs(math.log10(each[1] / each[0]) - logmar))
    gained = random.choice([-3, -2, -2, -1, -1, 1, 2]) if random.random() < (0.4 if chart == "feet" else 0.2) else 0
    modifier = f"{random.choice(['', '', ' '])}{gained:+d}" if gained else ""
    return f"{distance}/{line}{modifier}", math.log10(line / distance) - 0.02 * gained
