"""Intervals and tests for a family's systems, from each document's share of a figure."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import isclose
from typing import NamedTuple

import numpy as np

from clinlab.report import statistics
from clinlab.report.family import Family
from clinlab.report.runs import WHOLE, Run, Target
from clinlab.report.statistics import RESAMPLES, Tally
from clinlab.report.system import System
from clinlab.report.table import Cell, interval, number
from clinlab.scoring.linking import is_composite, judge, recalled
from clinlab.scoring.ner import set_aside_exact

log = logging.getLogger(__name__)

RECALL = "recall@64"
_HEADLINE_ROWS, _RECALL_ROWS = [0, 1], [2, 1]

Shares = dict[str, list[int]]
"""For each document: the headline figure's numerator and denominator and, in linking, the numerator of RECALL."""


class Pair(NamedTuple):
    first: System
    second: System
    site: str = ""
    recall: bool = False
    """Compare RECALL, and not the headline figure."""

    @property
    def runs(self) -> list[str]:
        return [run.name for system in (self.first, self.second) for run in system.runs.get(self.site, [])]


@dataclass
class Evidence:
    family: Family
    _documents: dict[str, list[str]] = field(default_factory=dict, init=False)

    @property
    def interval_note(self) -> str | None:
        note = f"Intervals are 95% bootstrap percentiles over {self.family.unit()} ({RESAMPLES:,} resamples)."
        return note if self._intervals else None

    def interval(self, system: System, site: str = "") -> Cell:
        return interval(self._intervals.get((system, site)), [run.name for run in system.runs.get(site, [])])

    def test(self, pairs: Sequence[Pair]) -> dict[Pair, Cell]:
        """An adjusted p for each pair; the cell is blank where either system has no predictions."""
        raw: dict[Pair, float] = {}
        for site, tallies in self._tallies.items():
            here = {
                pair: (tallies[pair.first][rows], tallies[pair.second][rows])
                for pair in pairs
                if pair.site == site and pair.first in tallies and pair.second in tallies
                for rows in [_RECALL_ROWS if pair.recall else _HEADLINE_ROWS]
            }
            raw.update(zip(here, statistics.paired_tests(list(here.values())), strict=True))
        adjusted = dict(zip(raw, statistics.corrected(list(raw.values())), strict=True))
        return {pair: p_cell(adjusted.get(pair), pair.runs) for pair in pairs}

    @cached_property
    def _intervals(self) -> dict[tuple[System, str], tuple[float, float]]:
        return {
            (system, site): bounds
            for site, tallies in self._tallies.items()
            for system, bounds in zip(
                tallies, statistics.intervals([tally[_HEADLINE_ROWS] for tally in tallies.values()]), strict=True
            )
        }

    @cached_property
    def _tallies(self) -> dict[str, dict[System, Tally]]:
        """Each system's shares at each site, averaged over its seeds."""
        tallies: dict[str, dict[System, Tally]] = defaultdict(dict)
        read = {run: dict(self._read(run)) for variant in self.family.variants for run in variant.runs}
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
            if (stated := run.headline(run.split, target)) is None:
                continue
            shares = counted.get(target, {})
            documents = sorted(shares)
            tally = np.array([shares[document] for document in documents] or [[0, 0]], dtype=float).T
            hits, total = tally[_HEADLINE_ROWS].sum(axis=1)
            if not (total and isclose(hits / total, stated, abs_tol=1e-6)):
                log.warning("The predictions in %s do not give its figures. Run clinlab report --check.", run.folder)
            elif len(documents) > 1 and documents == self._documents.setdefault(target[1], documents):
                yield target, tally


def _count_links(run: Run) -> dict[Target, Shares]:
    shares: Shares = defaultdict(lambda: [0, 0, 0])
    for row in run.predictions(run.split):
        if not is_composite(row):
            share = shares[row["document"]]
            share[0] += judge(row) == "correct"
            share[1] += 1
            share[2] += recalled(row, 64)
    return {WHOLE: shares}


def _count_spans(run: Run) -> dict[Target, Shares]:
    """Strict F1 is twice the exact matches, over the gold and predicted spans together."""
    shares: dict[Target, Shares] = defaultdict(lambda: defaultdict(lambda: [0, 0]))
    for row in run.predictions(run.split):
        gold, found = row["gold"], row["spans"]
        share = shares[row["model"], row["site"]][row["document"]]
        if gold and found:
            share[0] += 2 * len(gold if gold == found else set_aside_exact(gold, found)[0])
        share[1] += len(gold) + len(found)
    return shares


def p_cell(p: float | None, runs: Sequence[str]) -> Cell:
    cell = number(p, runs=runs)
    return cell if p is None or p >= 0.001 else replace(cell, text="<0.001")
