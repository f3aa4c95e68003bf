"""The measures of linking that tables show. Each is over the mentions that have one code."""

from clinlab.report.study import Measure
from clinlab.scoring.linking import RANKS, judge, recalled

ACCURACY = Measure("accuracy", count=lambda row: (judge(row) == "correct", 1))


def _recall_at(k: int) -> Measure:
    return Measure(f"recall@{k}", count=lambda row: (recalled(row, k), 1), tested=k == max(RANKS))


RECALLS = {k: _recall_at(k) for k in RANKS}
"""By the number of candidates. Only the longest list's recall is tested, since it bounds what a reranker can reach."""
