"""Recomputing a run's figures from its predictions."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from math import isclose
from typing import Any

from clinlab.core.records import PREDICTIONS, RESULT, SPLITS
from clinlab.report.runs import Run, flatten
from clinlab.report.table import plain
from clinlab.scoring import linking, ner

_ABSENT = "nothing"


def find_differences(run: Run) -> list[str]:
    """Where result.json disagrees with the predictions or, for a count-only result, with its own counts."""
    if run.study == "link" and not run.has_predictions:
        return [f"{PREDICTIONS} is missing, so nothing can be recomputed"]
    if run.study == "link":
        return list(_check_links(run))
    if run.has_predictions:
        return list(_check_spans(run))
    counts = run.get("details", "counts") or {}
    return list(_compare("metrics", run.result["metrics"], _measured(counts), "its counts give"))


def _check_links(run: Run) -> Iterator[str]:
    rows = defaultdict(list)
    for row in run.predictions():
        rows[row["split"]].append(row)
    scored = [split for split in SPLITS if run.get("metrics", split) or (split != "train" and rows[split])]
    yield from _compare("metrics", run.result["metrics"], {split: linking.score(rows[split]) for split in scored})


def _check_spans(run: Run) -> Iterator[str]:
    documents = defaultdict(list)
    for row in run.predictions():
        documents[row["split"], row["model"], row["site"]].append((row["gold"], row["spans"], row.get("invalid", ())))
    counts: dict[str, Any] = {}
    for (split, model, site), rows in documents.items():
        types = set(run.get("metrics", split, model, site, "strict") or ()).difference(ner.AVERAGES)
        gold, predicted, invalid = zip(*rows, strict=True)
        found = ner.count(gold, predicted, types, invalid=chain(*invalid), scoring=run.scoring or ner.SCORING)
        counts.setdefault(split, {}).setdefault(model, {})[site] = found
    yield from _compare("metrics", run.result["metrics"], _measured(counts))
    if stated := run.get("details", "counts"):
        yield from _compare("details.counts", stated, counts)


def _measured(counts: dict[str, Any]) -> dict[str, Any]:
    return {
        split: {model: {site: ner.measures(at) for site, at in sites.items()} for model, sites in models.items()}
        for split, models in counts.items()
    }


def _compare(name: str, stated: dict, computed: dict, source: str = "the predictions give") -> Iterator[str]:
    theirs, ours = flatten(stated), flatten(computed)
    for key in theirs | ours:
        said, found = theirs.get(key, _ABSENT), ours.get(key, _ABSENT)
        both_numbers = isinstance(said, int | float) and isinstance(found, int | float)
        if not (isclose(said, found, rel_tol=0, abs_tol=1e-9) if both_numbers else said == found):
            yield plain(f"{name}.{key}: {RESULT} has {said}, and {source} {found}")
