"""NER measures as nervaluate defines them, by way of counts that add up over documents and sites."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from statistics import fmean

from nervaluate.entities import Entity
from nervaluate.strategies import PartialEvaluation, StrictEvaluation

from clinlab.core.errors import ClinlabError
from clinlab.core.records import Counts, InvalidEntity, LabelledSpan
from clinlab.scoring.ratios import Scores, f_measure

EARLIER_SCORING = "nervaluate on character spans; nested gold kept, discontinuous gold as its extent"
"""The rule of stored results that matched partial scores within each type, and left an LLM's invalid entities out."""
SCORING = f"{EARLIER_SCORING}; partial outcomes by gold type; invalid entities spurious"

SCHEMES = ("strict", "partial")
AVERAGES = ("micro", "macro")
OUTCOMES = ("correct", "incorrect", "partial", "missed", "spurious")

Triple = tuple[int, int, str]
"""Start, end (exclusive) and label."""
Match = tuple[str, Triple | None, Triple | None]
"""An outcome, with its gold and its predicted span."""

_STRATEGIES = {"strict": StrictEvaluation(), "partial": PartialEvaluation()}


def count(
    gold: Iterable[Sequence[LabelledSpan]],
    predicted: Iterable[Sequence[LabelledSpan]],
    labels: Iterable[str] = (),
    *,
    invalid: Iterable[InvalidEntity] = (),
    scoring: str = SCORING,
) -> Counts:
    """Count the outcomes, given each document's spans in any order, and the `invalid` entities of them all.

    Every one of `labels` gets a row. So does any other label that occurs, which nervaluate would drop.
    """
    tallies: dict[str, dict[str, Counter[str]]] = {scheme: defaultdict(Counter) for scheme in SCHEMES}
    exact: Counter[str] = Counter()
    spurious = Counter(entity["label"] for entity in invalid)
    types = set(labels)
    for gold_spans, predicted_spans in zip(gold, predicted, strict=True):
        agreed, truth, found = set_aside_exact(gold_spans, predicted_spans)
        exact.update(label for _, _, label in agreed)
        if not (truth or found):
            continue
        types.update(label for _, _, label in truth + found)
        for scheme in SCHEMES:
            matches = list(match(truth, found, scheme))
            tallies[scheme]["micro"].update(outcome for outcome, _, _ in matches)
            # Partial scores ignore the type, so a span of another type may find a gold span. Strict scores do not.
            if scheme == "strict" or scoring == EARLIER_SCORING:
                matches = list(_match_within_types(truth, found, scheme))
            for outcome, gold_span, predicted_span in matches:
                credited = gold_span or predicted_span
                assert credited
                tallies[scheme][credited[2]][outcome] += 1
    types.update(exact, spurious)
    if reserved := types.intersection(AVERAGES):
        raise ClinlabError(f"The label {min(reserved)} is also the name of an average. Rename it with `labels`.")
    exact["micro"], spurious["micro"] = exact.total(), spurious.total()
    return {
        scheme: {name: _row(tallies[scheme][name], exact[name], spurious[name]) for name in ("micro", *sorted(types))}
        for scheme in SCHEMES
    }


def _row(tally: Counter[str], exact: int, invalid: int) -> dict[str, int]:
    row = {outcome: tally[outcome] for outcome in OUTCOMES}
    return row | {"correct": row["correct"] + exact, "spurious": row["spurious"] + invalid}


def _match_within_types(gold: Sequence[Triple], predicted: Sequence[Triple], scheme: str) -> Iterator[Match]:
    for label in {label for _, _, label in (*gold, *predicted)}:
        yield from match([s for s in gold if s[2] == label], [s for s in predicted if s[2] == label], scheme)


def set_aside_exact(
    gold: Sequence[LabelledSpan], predicted: Sequence[LabelledSpan]
) -> tuple[list[Triple], list[Triple], list[Triple]]:
    """A document's exact matches, then its other gold and its other predicted spans.

    nervaluate takes predictions as they come, so a near miss could use up the gold span of a later exact match.
    """
    truth = [(span["start"], span["end"], span["label"]) for span in gold]
    found = [(span["start"], span["end"], span["label"]) for span in predicted]
    if truth == found:
        return truth, [], []
    left = Counter(truth)
    agreed, wrong = [], []
    for span in found:
        if left[span]:
            left[span] -= 1
            agreed.append(span)
        else:
            wrong.append(span)
    return agreed, list(left.elements()), wrong


def match(gold: Sequence[Triple], predicted: Sequence[Triple], scheme: str) -> Iterator[Match]:
    """Pair the spans that `set_aside_exact` left: those with the same boundaries first, then from left to right."""
    by_place: dict[tuple[int, int], deque[Triple]] = defaultdict(deque)
    for span in sorted(gold):
        by_place[span[:2]].append(span)
    shifted = []
    for span in sorted(predicted):
        if twins := by_place.get(span[:2]):
            yield ("incorrect" if scheme == "strict" else "correct"), twins.popleft(), span
        else:
            shifted.append(span)
    waiting = deque(span for spans in by_place.values() for span in spans)
    for span in shifted:
        while waiting and waiting[0][1] <= span[0]:
            yield "missed", waiting.popleft(), None
        yield _claim(waiting, span, scheme)
    yield from (("missed", span, None) for span in waiting)


def _claim(waiting: deque[Triple], span: Triple, scheme: str) -> Match:
    # nervaluate compares every pair that it is given, so it is given only the gold spans within reach.
    near = [_entity(other) for other in takewhile(lambda other: other[0] < span[1], waiting)]
    if not near:
        return "spurious", None, span
    result, indices = _STRATEGIES[scheme].evaluate(near, [_entity(span)], tags=[])
    if result.spurious:
        return "spurious", None, span
    (position,) = set(range(len(near))).difference(place for _, place in indices.missed_indices)
    claimed = waiting[position]
    del waiting[position]
    return ("partial" if result.partial else "incorrect"), claimed, span


def _entity(span: Triple) -> Entity:
    start, end, label = span
    return Entity(label, int(start), int(end) - 1)  # nervaluate's ends are inclusive.


def add(first: Counts, second: Counts) -> Counts:
    """The counts of both sets of documents together. `{}` counts nothing."""
    total: Counts = {}
    for counts in (first, second):
        for scheme, rows in counts.items():
            for name, row in rows.items():
                sums = total.setdefault(scheme, {}).setdefault(name, dict.fromkeys(OUTCOMES, 0))
                for outcome in OUTCOMES:
                    sums[outcome] += row[outcome]
    return total


def measures(counts: Counts) -> dict[str, dict[str, Scores]]:
    """Scheme -> micro, macro or a type -> precision, recall and F1.

    They are None for a type with no gold example, which the macro average leaves out.
    """
    scores = {}
    for scheme, rows in counts.items():
        types = {name: row_scores(row) for name, row in rows.items() if name != "micro"}
        micro = row_scores(rows["micro"])
        values = {name: [value for row in types.values() if (value := row[name]) is not None] for name in micro}
        macro = {name: fmean(known) if known else None for name, known in values.items()}
        scores[scheme] = {"micro": micro, "macro": macro, **types}
    return scores


def row_scores(row: Mapping[str, int]) -> Scores:
    paired = row["correct"] + row["incorrect"] + row["partial"]
    hits = row["correct"] + row["partial"] / 2
    return f_measure(hits, predicted=paired + row["spurious"], gold=paired + row["missed"])
