"""What a report says about extraction runs."""

from collections.abc import Callable
from typing import Any

from clinlab.report.study import Measure, StudyReport
from clinlab.scoring.extraction import SetCounts


def _count(measure: str, ratio: Callable[[SetCounts], tuple[int, int]]) -> Callable[[Any], tuple[int, int]]:
    return lambda row: ratio(SetCounts(*row["counts"].get(measure, (0, 0, 0))))


def _f1(name: str, measure: str, **options: Any) -> Measure:
    return Measure(name, f"{measure}.f1", _count(measure, lambda n: (2 * n.correct, n.predicted + n.gold)), **options)


class ExtractReport(StudyReport):
    """Compares extraction runs by the codes that they find in each note, and by their mentions."""

    title = "Extraction"
    headline = _f1("document F1", "document", definition="Document F1 compares each note's set of codes.")
    other_measures = (
        Measure(
            "document precision", "document.precision", _count("document", lambda n: (n.correct, n.predicted)), False
        ),
        Measure("document recall", "document.recall", _count("document", lambda n: (n.correct, n.gold)), False),
        _f1("mention F1", "mention", definition="A mention needs the right offsets and the right code."),
    )
    prediction_fields = ("gold", "spans", "counts")
    data_keys = ("data", "kb")
