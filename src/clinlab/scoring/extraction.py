"""Scores for findings that were extracted from raw notes: by mention, by document, and for assertion."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from clinlab.corpus.document import NO_CODE, Assertion, Span

SCORING = "micro averages over sets; a mention needs its offsets and its code"


class SetCounts(NamedTuple):
    """How a predicted set compares with a gold one."""

    correct: int
    predicted: int
    gold: int

    @classmethod
    def of(cls, gold: set[Any], predicted: set[Any]) -> "SetCounts":
        return cls(len(gold & predicted), len(predicted), len(gold))


def count_note(
    gold: Sequence[Span],
    predicted: Sequence[Span],
    ancestors: Callable[[str], Collection[str]] | None = None,
    *,
    with_assertion: bool = False,
) -> dict[str, SetCounts]:
    """One note's counts for each measure. A span with several codes counts once for each, and an abstention not at all.

    A gold span that nobody has coded cannot be right or wrong, so a prediction at its offsets is left out.
    `ancestors` gives a code with those above it, and adds the measure `hierarchy`.
    """
    uncoded = {(span.start, span.end) for span in gold if not span.codes}
    predicted = [span for span in predicted if (span.start, span.end) not in uncoded]

    def compare(items: Callable[[Span, str], Iterable[Hashable]]) -> SetCounts:
        theirs, ours = (
            {item for span in spans for code in span.codes if code != NO_CODE for item in items(span, code)}
            for spans in (gold, predicted)
        )
        return SetCounts.of(theirs, ours)

    counts = {
        "mention": compare(lambda span, code: [(span.start, span.end, code)]),
        "document": compare(lambda _, code: [code]),
    }
    if ancestors:
        counts["hierarchy"] = compare(lambda _, code: ancestors(code))
    if with_assertion:
        counts["mention_with_assertion"] = compare(lambda span, code: [(span.start, span.end, code, _stated(span))])
        counts["document_affirmed"] = compare(lambda span, code: [code] if _stated(span).affirmed else [])
    return counts


def count_assertions(gold: Sequence[Span], qualified: Sequence[Span]) -> dict[str, SetCounts]:
    """For each flag, how the predicted assertions of the gold spans compare with their gold ones."""
    pairs = [
        (theirs.assertion, _stated(ours)) for theirs, ours in zip(gold, qualified, strict=True) if theirs.assertion
    ]
    return {
        flag: SetCounts.of(
            *({place for place, pair in enumerate(pairs) if getattr(pair[side], flag)} for side in (0, 1))
        )
        for flag in Assertion.FLAGS
    }


def score_rows(rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """One split's metrics, from its lines of predictions."""
    return {"documents": len(rows), **measures(row["counts"] for row in rows)}


def measures(notes: Iterable[Mapping[str, Sequence[int]]]) -> dict[str, dict[str, Any]]:
    """Micro precision, recall and F1 from the notes' counts. A measure that has nothing in the gold is left out."""
    totals: dict[str, Counter[str]] = {}
    for counts in notes:
        for name, each in counts.items():
            totals.setdefault(name, Counter()).update(dict(zip(SetCounts._fields, each, strict=True)))
    return {
        name: {
            "precision": total["correct"] / total["predicted"] if total["predicted"] else 0.0,
            "recall": total["correct"] / total["gold"],
            "f1": 2 * total["correct"] / (total["predicted"] + total["gold"]),
            **{field: total[field] for field in SetCounts._fields},
        }
        for name, total in totals.items()
        if total["gold"]
    }


def _stated(span: Span) -> Assertion:
    """A span without an assertion is taken as affirmed."""
    return span.assertion or Assertion()
