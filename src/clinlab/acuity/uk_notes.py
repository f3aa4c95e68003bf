"""The UK site: short letters and typed notes in free text."""

from collections.abc import Callable
from dataclasses import replace
from random import Random

from clinlab.acuity.exam import UK, draw_exam
from clinlab.acuity.sentences import passages, statement
from clinlab.acuity.settings import SimulatorSettings
from clinlab.acuity.writing import Fragment, NoteBuilder, mistype
from clinlab.core.records import Split

_EARLIER_VISIT_SHARE = 0.15
_TYPING_ERROR_RATE = 0.015
_CASES: list[Callable[[str], str]] = [str, str.lower, str.upper]


def write_note(random: Random, split: Split, settings: SimulatorSettings, *, measured: bool) -> NoteBuilder:
    """One note of the UK site. It states no acuity unless `measured`."""
    exam, draft, sections = draw_exam(random, UK), NoteBuilder(), settings.sections
    sentences = passages(random, "uk", "before", sections // 3, exam)
    after = passages(random, "uk", "after", max(sections // 2, 0 if measured else 2), exam)
    if measured:
        stated = [statement(random, "uk", split, exam)]
        if random.random() < _EARLIER_VISIT_SHARE:
            earlier = statement(random, "uk", split, draw_exam(random, UK, exam.chart), "earlier")
            stated.insert(random.randrange(2), earlier)
        draft.templates += [name for name, _ in stated]
        sentences += [sentence for _, sentence in stated]
    [recase] = random.choices(_CASES, [85, 12, 3])
    gap = random.choice([" ", " ", "\n", "\n\n"])

    def typed(fragment: Fragment) -> Fragment:
        if isinstance(fragment, str):
            return recase(mistype(random, fragment, _TYPING_ERROR_RATE))
        return replace(fragment, text=recase(fragment.text))

    for sentence in [*sentences, *after]:
        draft.add([*map(typed, sentence), gap])
    return draft
