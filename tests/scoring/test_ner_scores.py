from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nervaluate import Evaluator
from nervaluate.strategies import EvaluationStrategy

from clinlab.core.errors import ClinlabError
from clinlab.scoring.ner import EARLIER_SCORING, OUTCOMES, SCHEMES, add, count, measures

LABELS = ["A", "B"]


def spans(*triples):
    return [{"start": start, "end": end, "label": label} for start, end, label in triples]


def assert_equals_nervaluate(gold, predicted):
    def inclusive(documents):
        return [[{**span, "end": span["end"] - 1} for span in document] for document in documents]

    theirs = Evaluator(inclusive(gold), inclusive(predicted), tags=LABELS, loader="dict").evaluate()
    # nervaluate matches within each type under both schemes, as the earlier rule did.
    counts, today = count(gold, predicted, LABELS, scoring=EARLIER_SCORING), count(gold, predicted, LABELS)
    assert (today["strict"], today["partial"]["micro"]) == (counts["strict"], counts["partial"]["micro"])
    for name, results in {"micro": theirs["overall"], **theirs["entities"]}.items():
        for scheme in SCHEMES:
            expected = results[scheme]
            assert counts[scheme][name] == {outcome: getattr(expected, outcome) for outcome in OUTCOMES}
            if expected.possible:
                assert measures(counts)[scheme][name] == pytest.approx(
                    {"precision": expected.precision, "recall": expected.recall, "f1": expected.f1}
                )


WORKED = {
    "exact": ([(0, 4, "A")], [(0, 4, "A")], 1, 1),
    "adjacent spans do not overlap": ([(0, 4, "A")], [(4, 8, "A")], 0, 0),
    "two adjacent found as one": ([(0, 4, "A"), (4, 8, "A")], [(0, 8, "A")], 0, 1 / 3),
    "one found as two adjacent": ([(0, 8, "A")], [(0, 4, "A"), (4, 8, "A")], 0, 1 / 3),
    "one character": ([(3, 4, "A")], [(3, 4, "A")], 1, 1),
    "one character beside another": ([(3, 4, "A"), (4, 5, "B")], [(4, 5, "B"), (5, 6, "B")], 1 / 2, 1 / 2),
    "one character of overlap": ([(0, 4, "A")], [(3, 8, "A")], 0, 1 / 2),
    "wrong type": ([(0, 4, "A")], [(0, 4, "B")], 0, 1),
    "nothing found": ([(0, 4, "A")], [], 0, 0),
    "under 1% of a long span": ([(0, 200, "A"), (200, 204, "A")], [(199, 203, "A")], 0, 1 / 3),
}


@pytest.mark.parametrize(("gold", "predicted", "strict", "partial"), WORKED.values(), ids=WORKED)
def test_worked_examples_score_as_in_nervaluate(gold, predicted, strict, partial):
    gold, predicted = [spans(*gold)], [spans(*predicted)]

    scores = measures(count(gold, predicted, LABELS))

    assert [scores[scheme]["micro"]["f1"] for scheme in SCHEMES] == pytest.approx([strict, partial])
    assert_equals_nervaluate(gold, predicted)


@st.composite
def flat_spans(draw):
    cuts = sorted(draw(st.sets(st.integers(0, 12))))
    return spans(*[(a, b, draw(st.sampled_from(LABELS))) for a, b in pairwise(cuts) if draw(st.booleans())])


any_spans = st.lists(st.tuples(st.integers(0, 6), st.integers(1, 4), st.sampled_from(LABELS)), max_size=6).map(
    lambda drawn: spans(*[(start, start + length, label) for start, length, label in drawn])
)


@settings(max_examples=200)
@given(st.lists(st.tuples(flat_spans(), flat_spans()), min_size=1, max_size=3))
def test_flat_spans_score_as_in_nervaluate(documents):
    assert_equals_nervaluate(*map(list, zip(*documents, strict=True)))


@given(any_spans, any_spans, st.randoms())
def test_order_of_overlapping_spans_changes_nothing_and_each_is_counted_once(gold, predicted, random):
    counts = count([gold], [predicted], LABELS)

    assert count([random.sample(gold, len(gold))], [random.sample(predicted, len(predicted))], LABELS) == counts
    for scheme in SCHEMES:
        row = counts[scheme]["micro"]
        assert sum(row.values()) - row["spurious"] == len(gold)
        assert sum(row.values()) - row["missed"] == len(predicted)


@given(any_spans, any_spans, any_spans, any_spans)
def test_counts_add_up_over_documents(gold, predicted, more_gold, more_predicted):
    apart = add(add({}, count([gold], [predicted])), count([more_gold], [more_predicted]))

    assert apart == count([gold, more_gold], [predicted, more_predicted])


def test_a_partial_outcome_is_credited_to_the_gold_spans_type_and_a_spurious_one_to_its_own():
    gold = spans((0, 4, "A"), (10, 14, "A"), (20, 24, "B"), (30, 34, "B"))
    found = spans((0, 4, "B"), (10, 12, "B"), (20, 24, "A"), (40, 44, "B"))

    counts = count([gold], [found])

    assert counts["partial"]["A"] == {"correct": 1, "incorrect": 0, "partial": 1, "missed": 0, "spurious": 0}
    assert counts["partial"]["B"] == {"correct": 1, "incorrect": 0, "partial": 0, "missed": 1, "spurious": 1}
    assert measures(counts)["partial"]["macro"]["f1"] == (0.75 + 0.5) / 2
    assert measures(counts)["strict"]["macro"]["f1"] == 0


@given(any_spans, any_spans, st.lists(st.sampled_from(LABELS)))
def test_the_types_partial_counts_add_up_to_the_micro_counts(gold, predicted, invented):
    invalid = [{"fault": "invented", "label": label, "text": "x"} for label in invented]

    micro, *types = count([gold], [predicted], LABELS, invalid=invalid)["partial"].values()

    assert micro == {outcome: sum(row[outcome] for row in types) for outcome in OUTCOMES}
    assert sum(micro.values()) - micro["missed"] == len(predicted) + len(invalid)


def test_a_near_miss_does_not_use_up_the_gold_span_of_an_exact_match():
    counts = count([spans((2, 8, "A"))], [spans((0, 4, "A"), (2, 8, "A"))])

    assert counts["strict"]["micro"] == {"correct": 1, "incorrect": 0, "partial": 0, "missed": 0, "spurious": 1}


def test_an_undeclared_label_is_counted_and_a_type_without_gold_has_no_score():
    scores = measures(count([spans((0, 4, "A"))], [spans((0, 4, "A"), (6, 8, "invented"))], LABELS))["strict"]

    assert scores["micro"]["precision"] == 0.5
    assert scores["B"] == scores["invented"] == {"precision": None, "recall": None, "f1": None}
    assert scores["macro"]["f1"] == 1


def test_numpy_offsets_are_taken():
    found = spans((np.int64(1), np.int32(4), "A"))

    assert count([spans((0, 4, "A"))], [found])["partial"]["A"]["partial"] == 1


def test_a_label_named_like_an_average_is_refused():
    with pytest.raises(ClinlabError, match="label micro"):
        count([spans((0, 4, "micro"))], [[]])


def test_comparisons_grow_with_the_spans_of_a_note_and_not_their_square(monkeypatch):
    compared = []
    original = EvaluationStrategy._has_sufficient_overlap
    monkeypatch.setattr(
        EvaluationStrategy, "_has_sufficient_overlap", lambda *given: compared.append(1) or original(*given)
    )
    chain = [spans(*[(4 * n + shift, 4 * n + 4 + shift, "A") for n in range(1000)]) for shift in (0, 2)]

    assert count([chain[0]], [chain[1]])["partial"]["micro"]["partial"] == 1000
    assert len(compared) <= 8000
