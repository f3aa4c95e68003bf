"""Intervals and tests for a family's systems, from each document's share of the headline figure."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import isclose

import numpy as np

from clinlab.report import statistics
from clinlab.report.family import Family, System
from clinlab.report.runs import WHOLE, Run, Target
from clinlab.report.statistics import RESAMPLES, Tally
from clinlab.report.table import Cell, interval, number
from clinlab.scoring.linking import is_composite, judge
from clinlab.scoring.ner import set_aside_exact

log = logging.getLogger(__name__)

Pair = tuple[System, System, str]
"""Two systems, and the site at which they are compared."""


@dataclass
class Evidence:
    family: Family
    _documents: dict[str, list[str]] = field(default_factory=dict, init=False)

    @property
    def interval_note(self) -> str:
        return f"Intervals are 95% bootstrap percentiles over {self.family.unit()} ({RESAMPLES:,} resamples)."

    @property
    def test_note(self) -> str:
        return (
            f"p is from a two-sided paired permutation test over {self.family.unit()}, "
            "adjusted for this table's comparisons (Benjamini-Hochberg)."
        )

    def interval(self, system: System, site: str = "") -> Cell:
        return interval(self._intervals.get((system, site)), [run.name for run in system.runs.get(site, [])])

    def test(self, pairs: Sequence[Pair]) -> dict[Pair, Cell]:
        """An adjusted p for each pair; the cell is blank where either system has no predictions."""
        raw: dict[Pair, float] = {}
        for site in self.family.sites:
            tallies = self._tallies[site]
            here = [pair for pair in pairs if pair[2] == site and pair[0] in tallies and pair[1] in tallies]
            if here:
                raw.update(
                    zip(here, statistics.paired_tests([(tallies[a], tallies[b]) for a, b, _ in here]), strict=True)
                )
        adjusted = dict(zip(raw, statistics.corrected(list(raw.values())), strict=True)) if raw else {}
        return {pair: _p_cell(adjusted.get(pair), pair) for pair in pairs}

    @cached_property
    def _intervals(self) -> dict[tuple[System, str], tuple[float, float]]:
        return {
            (system, site): bounds
            for site, tallies in self._tallies.items()
            if tallies
            for system, bounds in zip(tallies, statistics.intervals(list(tallies.values())), strict=True)
        }

    @cached_property
    def _tallies(self) -> dict[str, dict[System, Tally]]:
        """Each system's counts at each site, averaged over its seeds."""
        read = {run: dict(self._read(run)) for variant in self.family.variants for run in variant.runs}
        tallies: dict[str, dict[System, Tally]] = defaultdict(dict)
        for system in self.family.systems:
            for site, runs in system.runs.items():
                if all(system.target(site) in read[run] for run in runs):
                    tallies[site][system] = np.mean([read[run][system.target(site)] for run in runs], axis=0)
        return tallies

    def _read(self, run: Run) -> Iterator[tuple[Target, Tally]]:
        if not run.has_predictions:
            return
        counted = _count_links(run) if run.study == "link" else _count_spans(run)
        for target in run.targets():
            shares = counted.get(target, {})
            documents = sorted(shares)
            tally = np.array([shares[document] for document in documents], dtype=float).reshape(-1, 2).T
            hits, total = tally.sum(axis=1)
            stated = run.headline(run.split, target)
            if stated is None:
                continue
            if not (total and isclose(hits / total, stated, abs_tol=1e-6)):
                log.warning("The predictions in %s do not give its figures. Run clinlab report --check.", run.folder)
            elif len(documents) > 1 and documents == self._documents.setdefault(target[1], documents):
                yield target, tally


def _count_links(run: Run) -> dict[Target, dict[str, list[int]]]:
    shares: dict[str, list[int]] = defaultdict(lambda: [0, 0])
    for row in run.predictions(run.split):
        if not is_composite(row):
            share = shares[row["document"]]
            share[0] += judge(row) == "correct"
            share[1] += 1
    return {WHOLE: shares}


def _count_spans(run: Run) -> dict[Target, dict[str, list[int]]]:
    """Strict F1 is twice the exact matches, over the gold and predicted spans together."""
    shares: dict[Target, dict[str, list[int]]] = defaultdict(lambda: defaultdict(lambda: [0, 0]))
    for row in run.predictions(run.split):
        gold, found = row["gold"], row["spans"]
        share = shares[row["model"], row["site"]][row["document"]]
        if gold and found:
            share[0] += 2 * len(gold if gold == found else set_aside_exact(gold, found)[0])
        share[1] += len(gold) + len(found)
    return shares


def _p_cell(p: float | None, pair: Pair) -> Cell:
    first, second, site = pair
    cell = number(p, runs=[run.name for system in (first, second) for run in system.runs.get(site, [])])
    return cell if p is None or p >= 0.001 else Cell("<0.001", p, numeric=True, runs=cell.runs)
