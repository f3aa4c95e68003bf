"""Sentences that state an exam's acuities, and passages that only look as if they did."""

from collections.abc import Callable
from functools import partial
from random import Random

from clinlab.acuity.exam import Exam
from clinlab.acuity.labels import EYES, PINHOLE, Condition, Eye, label
from clinlab.acuity.writing import Piece, Slots, Value, choose_words, fill, wording

_LOOK_ALIKES = {True: ["20/20", "20/25", "20/30", "20/40", "20/70"], False: ["6/6", "6/9", "6/12", "6/18", "6/60"]}


def acuity_slots(random: Random, site: str, exam: Exam, *, right_first: bool = False) -> Slots:
    """The slots of a sentence about two eyes, a and b; the wording files list them."""
    words = wording(site)
    order = EYES if right_first or random.random() < 0.8 else EYES[::-1]
    names = dict(zip(EYES, random.choice(words["eye_names"]), strict=True))
    pinhole_tail = choose_words(random, random.choice(words["pinhole_tails"]))
    unit = choose_words(random, words["units"].get(exam.chart, ""))
    first = exam.corrections[0]

    def bare(eye: Eye, condition: Condition) -> list[Piece]:
        text = exam.values[eye, condition]
        return [Value(text, label(eye, condition)), unit if text[-1].isdigit() and "/" not in text else ""]

    def tail(eye: Eye, correction: Condition) -> list[Piece]:
        if (eye, PINHOLE[correction]) not in exam.values:
            return []
        return fill(random, pinhole_tail, {"p": partial(bare, eye, PINHOLE[correction])})

    def phrase(key: str) -> Callable[[], list[Piece]]:
        chosen = choose_words(random, words["phrases"][key])
        return lambda: [chosen]

    slots: dict[str, Callable[[], list[Piece]]] = {key: phrase(key) for key in words["phrases"]}
    silent = first == "SC" and random.random() < 0.55
    slots["how"] = lambda: [] if silent else [" ", *slots[first]()]
    slots["How"] = lambda: [] if silent else [*slots[f"{first}_before"](), " "]
    for name, eye in zip("ab", order, strict=True):
        slots |= {
            name.upper(): partial(lambda eye: [names[eye]], eye),
            f"{name}_side": partial(lambda eye: ["right" if eye == "OD" else "left"], eye),
            name: partial(bare, eye, first),
            f"{name}_ph": partial(tail, eye, first),
            f"{name}_pinhole": partial(bare, eye, PINHOLE[first]),
            f"{name}_cc": partial(bare, eye, "CC"),
            f"{name}_cc_ph": partial(tail, eye, "CC"),
        }
    return {**distractor_slots(random, exam), **slots}


def distractor_slots(random: Random, exam: Exam) -> Slots:
    """Numbers that are no acuity. Some equal one of the exam's values."""

    def same_or(others: list[str]) -> str:
        return random.choice([text for text in exam.values.values() if text in others] or others)

    makers: dict[str, Callable[[], object]] = {
        "iop": lambda: random.randint(9, 32),
        "age": lambda: random.randint(18, 94),
        "n": lambda: random.randint(2, 12),
        "date": lambda: f"{same_or(['6/9', '6/12', '6/6', '20/10', '3/11', '14/2', '28/7'])}/{random.randint(15, 24)}",
        "day": lambda: same_or(["6/9", "6/12", "6/5", "20/10", "12/3", "1/8"]),
        "wait": lambda: same_or(["6/12", "6/12", "3/12", "4/12", "2/52", "6/52", "1/52", "3/7", "5/7"]),
        "bp": lambda: f"{random.randrange(105, 170, 5)}/{random.randrange(60, 100, 5)}",
        "cup": lambda: same_or([f"0.{tenths}" for tenths in range(1, 10)]),
        "microns": lambda: random.randint(210, 590),
        "rx": lambda: (
            f"{random.randint(-24, 16) / 4:+.2f}/{random.randint(-8, 6) / 4:+.2f} x {random.randrange(5, 185, 5)}"
        ),
        "like": lambda: same_or(_LOOK_ALIKES[exam.chart == "feet"]),
    }
    return {name: partial(lambda make: [str(make())], make) for name, make in makers.items()}


def passages(random: Random, site: str, part: str, most: int, exam: Exam) -> list[list[Piece]]:
    """Up to `most` of the unlabelled passages that come before or after the measurements, in their usual order."""
    patterns = wording(site)[part]
    places = sorted(random.sample(range(len(patterns)), min(len(patterns), random.randint(most // 2, most))))
    slots = distractor_slots(random, exam)
    return [fill(random, patterns[place], slots) for place in places]
