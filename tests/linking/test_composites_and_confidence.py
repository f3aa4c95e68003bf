import numpy as np
import pytest

from clinlab.linking.composites import DEFAULT_THRESHOLD, fit_threshold, readings
from clinlab.linking.confidence import Calibration
from clinlab.linking.mentions import Candidates


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("breast and ovarian cancer", ["breast cancer", "ovarian cancer"]),
        ("brain, breast, and/or skin cancer", ["brain cancer", "breast cancer", "skin cancer"]),
        ("cleft lip/palate", ["cleft lip", "cleft palate"]),
        ("familial colon or lung cancer", ["familial colon cancer", "familial lung cancer"]),
        ("dolor torácico y abdominal", ["dolor torácico", "dolor abdominal"]),
        ("nausea and vomiting", ["nausea", "vomiting"]),
    ],
)
def test_the_parts_share_what_stands_before_and_after_them(text, parts):
    assert parts in readings(text)


@pytest.mark.parametrize("text", ["cancer, breast", "TA 120/80", "sandwich", "and fever", "a and " * 30 + "b"])
def test_other_mentions_are_not_taken_apart(text):
    assert readings(text) == []


def test_the_threshold_for_splitting_moves_only_for_a_gain():
    assert fit_threshold([]) == DEFAULT_THRESHOLD
    assert fit_threshold([(0.72, 1), (0.6, -1)]) == 0.7
    assert fit_threshold([(1.0, -1)]) > 1


def drawn(count, seed):
    rng = np.random.default_rng(seed)
    top = rng.uniform(0.3, 1, count).astype(np.float32)
    scores = np.column_stack([top, top - 0.1])
    found = Candidates(np.tile([0, 1], (count, 1)), scores, np.full((count, 2), "", object), top)
    return found, rng.random(count) < top**2


def test_confidence_is_the_share_of_such_links_that_are_right():
    (fitted, right), (new, _) = drawn(3000, 0), drawn(500, 1)

    confidence = Calibration.fit(fitted, fitted, right)(new, new)

    assert np.abs(confidence - new.similarity**2).mean() < 0.05


def test_a_handful_of_links_gives_no_confidence():
    found, right = drawn(12, 0)

    assert Calibration.fit(found, found, right) is None
