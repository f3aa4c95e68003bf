"""Sentences that state an exam's acuities, and passages with numbers that only look like acuities."""

import re
from collections.abc import Callable
from functools import partial
from random import Random

from clinlab.acuity.exam import Exam
from clinlab.acuity.labels import EYES, PINHOLE, Condition, Eye, label
from clinlab.acuity.writing import Fragment, LabelledValue, Slots, choose_words, fill, templates, wording
from clinlab.core.records import Split

_LOOK_ALIKES = {
    "feet": ["20/20", "20/25", "20/30", "20/40", "20/70"],
    "logmar": ["0.0", "0.1", "0.2", "0.30", "1.00"],
}
_METRIC_LOOK_ALIKES = ["6/6", "6/9", "6/12", "6/18", "6/60"]
_FAMILIES = {"eye_first": 35, "value_first": 30, "unnamed": 11, "one_eye": 12, "change": 12}
_EYE_SLOT = re.compile(r"\{(A|a_side|a_eye|a_in)\}")
_RIGHT_FIRST_SHARE = 0.65
"""The share of the sentences naming an eye that begin with the right one. All other sentences begin with it."""
_UNSTATED_CORRECTION_SHARE = 0.55
"""The share of unaided measurements whose sentence does not say that they are unaided."""


def statement(random: Random, site: str, split: Split, exam: Exam, family: str = "") -> tuple[str, list[Fragment]]:
    """The id of a template, and a sentence about the exam that is written from it."""
    family = family or _family(random, exam)
    name, pattern = random.choice(templates(site, family, split))
    order = EYES[::-1] if _EYE_SLOT.search(pattern) and random.random() >= _RIGHT_FIRST_SHARE else EYES
    return name, fill(random, pattern, _acuity_slots(random, site, exam, order))


def passages(random: Random, site: str, part: str, most: int, exam: Exam) -> list[list[Fragment]]:
    """Up to `most` of the unlabelled passages that come before or after the measurements, in their usual order."""
    patterns = wording(site)[part]
    indices = sorted(random.sample(range(len(patterns)), min(len(patterns), random.randint(most // 2, most))))
    slots = background_slots(random, site, exam)
    return [fill(random, patterns[index], slots) for index in indices]


def background_slots(random: Random, site: str, exam: Exam) -> Slots:
    """The slots for phrases and for numbers that are not acuities. Some numbers equal one of the exam's values."""

    def same_or(others: list[str]) -> str:
        """One of `others`. If the exam has a value among them, it is that one, which makes the note harder."""
        return random.choice([text for text in exam.values.values() if text in others] or others)

    makers: dict[str, Callable[[], object]] = {
        "iop": lambda: random.randint(9, 32),
        "age": lambda: random.randint(18, 94),
        "n": lambda: random.randint(2, 10),
        "year": lambda: random.randint(1995, 2024),
        "clock": lambda: f"{random.randint(7, 22):02}:{random.randrange(0, 60, 5):02}",
        "date": lambda: f"{same_or(['6/9', '6/12', '6/6', '20/10', '3/11', '14/2', '28/7'])}/{random.randint(15, 24)}",
        "day": lambda: same_or(["6/9", "6/12", "6/5", "20/10", "12/3", "1/8", "10/20"]),
        "wait": lambda: same_or(["6/12", "6/12", "3/12", "4/12", "9/12", "2/52", "6/52", "1/52", "3/7", "6/7"]),
        "bp": lambda: f"{random.randint(105, 185)}/{random.randint(60, 100)}",
        "cup": lambda: same_or([f"0.{hundredths}".rstrip("0") for hundredths in range(10, 100, 5)]),
        "microns": lambda: random.randint(210, 590),
        "size": lambda: f"{random.uniform(0.5, 5):.{random.randint(1, 2)}f}",
        "length": lambda: f"{random.uniform(21, 27):.2f}",
        "decibels": lambda: f"{-random.expovariate(0.4):.2f}",
        "rx": lambda: (
            f"{random.randint(-24, 16) / 4:+.2f}/{random.randint(-8, 6) / 4:+.2f} x {random.randrange(5, 185, 5)}"
        ),
        "like": lambda: same_or(_LOOK_ALIKES.get(exam.chart, _METRIC_LOOK_ALIKES)),
    }
    slots: Slots = {name: partial(_written, make) for name, make in makers.items()}
    slots |= {name: partial(_any_of, random, patterns, slots) for name, patterns in wording(site)["phrases"].items()}
    return slots


def _family(random: Random, exam: Exam) -> str:
    """Choose a family of sentences that can state all that was measured."""
    if len(exam.corrections) > 1:
        return random.choices(["both_corrections", "refraction"], [4, 1])[0]
    if all((eye, PINHOLE[exam.corrections[0]]) in exam.values for eye in EYES) and random.random() < 0.5:
        return "pinholes_apart"
    return random.choices(list(_FAMILIES), list(_FAMILIES.values()))[0]


def _written(make: Callable[[], object]) -> list[Fragment]:
    return [str(make())]


def _any_of(random: Random, patterns: list[str], slots: Slots) -> list[Fragment]:
    return fill(random, random.choice(patterns), slots)


def _acuity_slots(random: Random, site: str, exam: Exam, order: tuple[Eye, ...]) -> Slots:
    """The slots of a sentence about two eyes, a and b. sentences.yaml lists them."""
    words, slots = wording(site), background_slots(random, site, exam)
    names = dict(zip(EYES, random.choice(words["eye_names"]), strict=True))
    plain_phrase = choose_words(random, random.choice(words["pinhole_tails"]))
    gain_phrase = choose_words(random, random.choice([plain_phrase, plain_phrase, *words["pinhole_gain_tails"]]))
    unit = choose_words(random, words["units"].get(exam.chart, ""))
    first = exam.corrections[0]

    def bare(eye: Eye, condition: Condition, text: str = "") -> list[Fragment]:
        """A labelled value, followed by its unit if it takes one."""
        text = text or exam.values[eye, condition]
        return [LabelledValue(text, label(eye, condition)), unit if text[-1].isdigit() and "/" not in text else ""]

    def pinhole_phrase(eye: Eye, correction: Condition) -> list[Fragment]:
        """The phrase that gives an eye's pinhole value, or nothing if no pinhole was tried."""
        if not (with_pinhole := exam.values.get((eye, PINHOLE[correction]))):
            return []
        gained = with_pinhole not in ("NI", exam.values[eye, correction])
        return fill(random, gain_phrase if gained else plain_phrase, {"p": partial(bare, eye, PINHOLE[correction])})

    correction = [] if first == "SC" and random.random() < _UNSTATED_CORRECTION_SHARE else slots[first]()
    slots["how"] = lambda: correction and [" ", *correction]
    slots["How"] = lambda: correction and [*slots[f"{first}_before"](), " "]
    slots["How_"] = lambda: correction and [*correction, random.choice([" ", ", "])]
    slots["HowVA"] = lambda: (
        slots[f"{first}_name"]() if correction and random.random() < 0.3 else [*slots["How"](), *slots["VA"]()]
    )
    for name, eye in zip("ab", order, strict=True):
        side: Slots = {"side": partial(list, ["right" if eye == "OD" else "left"])}
        slots |= {f"{name}_{key}": partial(_any_of, random, each, side) for key, each in words["eye_phrases"].items()}
        slots |= {
            name.upper(): partial(list, [names[eye]]),
            name: partial(bare, eye, first),
            f"{name}_was": partial(bare, eye, first, exam.earlier[eye]),
            f"{name}_ph": partial(pinhole_phrase, eye, first),
            f"{name}_pinhole": partial(bare, eye, PINHOLE[first]),
            f"{name}_cc": partial(bare, eye, "CC"),
            f"{name}_cc_ph": partial(pinhole_phrase, eye, "CC"),
        }
    return slots
