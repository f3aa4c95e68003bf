"""The UK site: short letters and typed notes in free text."""

from collections.abc import Callable
from dataclasses import replace
from random import Random

from clinlab.acuity.exam import UK, Exam, draw_exam
from clinlab.acuity.labels import EYES
from clinlab.acuity.sentences import acuity_slots, passages
from clinlab.acuity.writing import Draft, Piece, fill, mistype, templates
from clinlab.store.records import Split

_EARLIER_VISIT_SHARE = 0.15
_TYPING_ERROR_RATE = 0.015
_CASES: list[Callable[[str], str]] = [str, str.lower, str.upper]


def write_note(random: Random, split: Split, sections: int, *, measured: bool) -> Draft:
    exam, draft = draw_exam(random, UK), Draft()
    sentences = passages(random, "uk", "before", sections // 3, exam)
    after = passages(random, "uk", "after", max(sections // 2, 0 if measured else 2), exam)
    if measured:
        stated = [(_family(random, exam), exam)]
        if random.random() < _EARLIER_VISIT_SHARE:
            stated.insert(random.randrange(2), ("earlier", draw_exam(random, UK, exam.chart)))
        for family, each in stated:
            name, pattern = random.choice(templates("uk", family, split))
            draft.templates.append(name)
            sentences.append(fill(random, pattern, acuity_slots(random, "uk", each, right_first=family == "unnamed")))
    [recase] = random.choices(_CASES, [85, 12, 3])
    gap = random.choice([" ", " ", "\n", "\n\n"])

    def typed(piece: Piece) -> Piece:
        if isinstance(piece, str):
            return recase(mistype(random, piece, _TYPING_ERROR_RATE))
        return replace(piece, text=recase(piece.text))

    for sentence in [*sentences, *after]:
        draft.add([*map(typed, sentence), gap])
    return draft


def _family(random: Random, exam: Exam) -> str:
    """A kind of sentence that can say what was measured."""
    if len(exam.corrections) > 1:
        return random.choices(["both_corrections", "refraction"], [3, 1])[0]
    if all((eye, "SCPH") in exam.values for eye in EYES) and random.random() < 0.5:
        return "pinholes_apart"
    return random.choices(["eye_first", "value_first", "unnamed", "one_eye"], [45, 27, 14, 14])[0]
