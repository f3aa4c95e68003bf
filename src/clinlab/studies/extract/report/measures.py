"""The measures of an extraction run, and how each is counted from a line of its predictions."""

from collections.abc import Callable
from typing import Any

from clinlab.corpus.document import Assertion
from clinlab.report.study import Measure
from clinlab.scoring.extraction import SetCounts


def _measure(name: str, key: str, ratio: Callable[[SetCounts], tuple[int, int]], **options: Any) -> Measure:
    counted = key.partition(".")[0]
    return Measure(name, key, lambda row: ratio(SetCounts(*row["counts"].get(counted, (0, 0, 0)))), **options)


def _f1(name: str, counted: str, definition: str = "") -> Measure:
    return _measure(name, f"{counted}.f1", lambda n: (2 * n.correct, n.predicted + n.gold), definition=definition)


DOCUMENT_F1 = _f1("document F1", "document", "Document F1 compares each note's set of codes, whatever their assertion.")
DOCUMENT_PRECISION = _measure("document P", "document.precision", lambda n: (n.correct, n.predicted), tested=False)
DOCUMENT_RECALL = _measure("document R", "document.recall", lambda n: (n.correct, n.gold), tested=False)
MENTION_F1 = _f1("mention F1", "mention", "A mention needs the right offsets and code. All are micro averages.")
FURTHER = (
    _f1("hierarchy", "hierarchy", "Hierarchy is document F1 after each code's ancestors have been added to it."),
    _f1("document, affirmed", "document_affirmed", "Affirmed counts only the codes that the patient has or has had."),
    _f1("mention with assertion", "mention_with_assertion", "A mention with assertion needs all four flags right too."),
)
"""They need a terminology with a hierarchy, or gold assertions."""
ASSERTION_FLAGS = tuple(_f1(flag.replace("_", " "), flag) for flag in Assertion.FLAGS)
