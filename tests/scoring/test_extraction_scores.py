import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer

from clinlab.corpus.document import NO_CODE, Assertion, Span
from clinlab.scoring.extraction import count_assertions, count_note, measures

NEGATED = Assertion(negated=True)


def span(start, *codes, assertion=None):
    return Span(start, start + 5, codes=codes, assertion=assertion)


def test_a_mention_needs_its_offsets_and_a_document_only_its_codes():
    counts = count_note([span(0, "A"), span(10, "A"), span(20, "B")], [span(0, "A"), span(21, "B"), span(30, "C")])

    assert counts == {"mention": (1, 3, 3), "document": (2, 3, 2)}


def test_each_code_of_a_composite_counts_and_an_abstention_does_not():
    assert count_note([span(0, "A", "B")], [span(0, "A"), span(10)])["mention"] == (1, 1, 2)


def test_a_code_is_spurious_on_a_rejected_span_and_not_scored_on_an_uncoded_one():
    assert count_note([span(0, NO_CODE), span(10)], [span(0, "A"), span(10, "B")])["document"] == (0, 1, 0)


def test_a_sibling_gets_credit_for_the_ancestors_that_it_shares():
    above = {"asthma": {"asthma", "lung"}, "copd": {"copd", "lung"}}

    assert count_note([span(0, "asthma")], [span(0, "copd")], above.get)["hierarchy"] == (1, 2, 2)


def test_a_wrong_assertion_costs_only_the_measures_that_have_one():
    gold = [span(0, "A", assertion=NEGATED), span(10, "B", assertion=Assertion(historical=True))]

    counts = count_note(gold, [span(0, "A"), span(10, "B")], with_assertion=True)

    assert counts["mention"] == counts["document"] == (2, 2, 2)
    assert (counts["mention_with_assertion"], counts["document_affirmed"]) == ((0, 2, 2), (1, 2, 1))


def test_assertion_is_scored_on_the_gold_spans_that_have_one():
    gold = [span(0, assertion=NEGATED), span(10, assertion=Assertion()), span(20)]

    counts = count_assertions(gold, [span(start, assertion=NEGATED) for start in (0, 10, 20)])

    assert counts["negated"] == (1, 2, 1) and measures([counts]).keys() == {"negated"}


CODES = st.lists(st.sampled_from("ABCDE"), max_size=5)


@given(st.lists(st.tuples(CODES, CODES), min_size=1, max_size=8).filter(lambda notes: any(gold for gold, _ in notes)))
def test_document_scores_equal_scikit_learns_micro_average(notes):
    binary = [MultiLabelBinarizer(classes=list("ABCDE")).fit_transform(side) for side in zip(*notes, strict=True)]
    expected = precision_recall_fscore_support(*binary, average="micro", zero_division=0)[:3]

    ours = measures(count_note(*([span(0, code) for code in side] for side in note)) for note in notes)["document"]

    assert [ours[name] for name in ("precision", "recall", "f1")] == pytest.approx(expected)
