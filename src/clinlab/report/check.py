"""Comparing the figures that a run states with figures that are recomputed from its predictions."""

from collections.abc import Iterator, Mapping
from math import isclose
from typing import Any

from clinlab.core.records import RESULT, SPLITS
from clinlab.report.counts import count_documents
from clinlab.report.runs import Run
from clinlab.report.stored_settings import leaves
from clinlab.report.table import plain

_ABSENT = "nothing"


def check_measures(run: Run) -> Iterator[str]:
    """Recompute each of the study's measures that has `count`, in each split and for each target."""
    measures = [measure for measure in run.report.measures if measure.count]
    if not measures:
        yield f"none of the measures of the study {run.study} has `count`, so nothing can be recomputed"
        return
    for split in SPLITS:
        if not (metrics := run.get("metrics", split)):
            continue
        by_target = count_documents(run, split, measures)
        for target in run.report.by_target(metrics):
            stated = {measure.key: run.value(measure, split, target) for measure in measures}
            counted = by_target.get(target)
            computed = {}
            for place, measure in enumerate(measures):
                ratio = counted.ratio(place) if counted else None
                # A study may write a measure whose denominator is 0 as null or as 0.
                computed[measure.key] = 0 if counted and ratio is None and stated[measure.key] == 0 else ratio
            yield from disagreements(".".join(filter(None, ["metrics", split, *target])), stated, computed)


def disagreements(
    key: str, stated: Mapping[str, Any], computed: Mapping[str, Any], source: str = "the predictions give"
) -> Iterator[str]:
    """A line for each value in which the part of result.json under `key` differs from what was computed."""
    stated, computed = leaves(stated), leaves(computed)
    for name in stated | computed:
        said, found = stated.get(name, _ABSENT), computed.get(name, _ABSENT)
        both_numbers = isinstance(said, int | float) and isinstance(found, int | float)
        if not (isclose(said, found, rel_tol=0, abs_tol=1e-9) if both_numbers else said == found):
            yield plain(f"{key}.{name}: {RESULT} has {said}, and {source} {found}")
