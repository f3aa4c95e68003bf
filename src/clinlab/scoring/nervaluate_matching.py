"""The one place that uses nervaluate's inner modules.

Its public `Evaluator` compares every pair of spans in a document and does not say which gold span a prediction took.
Error analysis needs that pairing, and long documents need fewer comparisons. So its strategies are called directly.
The version is bounded in pyproject.toml, and tests/scoring/test_ner_scores.py compares our counts with `Evaluator`'s.
"""

from collections.abc import Sequence

from nervaluate.entities import Entity
from nervaluate.strategies import PartialEvaluation, StrictEvaluation

Triple = tuple[int, int, str]
"""A span's start, its end (exclusive) and its label."""

_STRATEGIES = {"strict": StrictEvaluation(), "partial": PartialEvaluation()}


def match_inexact(gold: Sequence[Triple], predicted: Triple, scheme: str) -> tuple[str, int] | None:
    """The outcome of a prediction whose offsets are those of no gold span, and the index of the gold span it takes.

    None if it is spurious.
    """
    result, indices = _STRATEGIES[scheme].evaluate([_entity(span) for span in gold], [_entity(predicted)], tags=[])
    if result.spurious:
        return None
    (taken,) = set(range(len(gold))).difference(index for _, index in indices.missed_indices)
    return ("partial" if result.partial else "incorrect"), taken


def _entity(span: Triple) -> Entity:
    start, end, label = span
    return Entity(label, int(start), int(end) - 1)  # nervaluate's ends are inclusive.
