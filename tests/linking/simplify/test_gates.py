import numpy as np
import pytest

from clinlab.linking.simplify.gates import fit_gate, tune_threshold
from clinlab.linking.simplify.prompts import read_rewrite


def test_the_threshold_is_the_lowest_that_takes_the_gains_and_leaves_the_losses():
    similarity = np.array([0.62] * 10 + [0.92] * 5)

    assert tune_threshold(similarity, np.array([1.0] * 10 + [-1.0] * 5)) == 0.65


def test_a_gain_that_chance_explains_turns_simplification_off():
    assert tune_threshold(np.full(21, 0.5), np.array([1.0] * 11 + [-1.0] * 10)) is None


def test_a_learned_gate_finds_the_feature_that_tells_gains_from_losses():
    random = np.random.default_rng(0)
    features = np.column_stack([np.ones(400), random.normal(size=400), random.normal(5, 0.1, size=400)])
    benefits = np.where(features[:, 2] > 5, 1.0, -1.0)

    assert np.mean((features @ fit_gate(features, benefits) > 0) == (benefits > 0)) > 0.95
    assert fit_gate(features, np.abs(benefits)) is None


@pytest.mark.parametrize(
    ("answer", "rewrite"),
    [
        ("```Lesión de Pulmón```", "lesión de pulmón"),
        ("The term is:\n```\nfever\n```\nI hope that helps.", "fever"),
        ("```text\nfever\n```", "fever"),
        ("fever\nIt means a high temperature.", "fever"),
        ("<think>```cough```?</think>`fever`", "fever"),
        ("``````", ""),
    ],
)
def test_the_rewrite_is_read_from_whatever_surrounds_it(answer, rewrite):
    assert read_rewrite(answer) == rewrite
