from itertools import product

import numpy as np
import pytest
from scipy.stats import binomtest

from clinlab.report.statistics import corrected, intervals, paired_tests


def one_mention_each(hits):
    return np.array([hits, np.ones(len(hits))], dtype=float)


def test_the_interval_of_a_proportion_is_near_wilsons_and_the_same_each_time():
    tallies = [one_mention_each(np.arange(400) < right) for right in (100, 360)]

    found = intervals(tallies)

    for bounds, right in zip(found, (100, 360), strict=True):
        assert bounds == pytest.approx(tuple(binomtest(right, 400).proportion_ci(method="wilson")), abs=0.008)
    assert intervals(tallies[1:]) == found[1:]


def test_with_one_mention_in_each_document_the_test_is_mcnemars():
    documents = np.arange(300)
    first, second = one_mention_each(documents < 130), one_mention_each((documents < 100) | (documents >= 282))

    assert paired_tests([(first, second), (first, first)]) == pytest.approx([binomtest(30, 48).pvalue, 1], abs=0.02)


def test_the_test_of_f1_equals_trying_every_swap():
    first = np.array([[4, 2, 0, 6, 2], [4, 3, 1, 7, 2]], dtype=float)
    second = np.array([[2, 2, 0, 2, 0], [5, 2, 0, 6, 3]], dtype=float)

    def gap(swap):
        a, b = np.where(swap, second, first).sum(axis=1), np.where(swap, first, second).sum(axis=1)
        return abs(a[0] / a[1] - b[0] / b[1])

    gaps = np.array([gap(swap) for swap in product([False, True], repeat=5)])

    assert paired_tests([(first, second)]) == pytest.approx([np.mean(gaps >= gaps[0] - 1e-12)])


def test_p_values_are_adjusted_for_their_number():
    assert corrected([0.01, 0.04, 0.5]) == pytest.approx([0.03, 0.06, 0.5])
    assert corrected([0.01]) == [0.01]
