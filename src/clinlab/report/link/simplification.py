"""What simplification did to the candidates: the linking paper's Table 2 and Figures 3 and 4."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clinlab.report.family import Family, System
from clinlab.report.figures import Figure
from clinlab.report.link.rewrites import Lists, Rewrites, read_rewrites
from clinlab.report.link.simplification_figures import by_length, by_threshold
from clinlab.report.link.tables import RERANKER_KEYS, simplifies
from clinlab.report.runs import Run
from clinlab.report.table import Cell, Table, columns, difference, labels, number, sentences
from clinlab.report.variation import Settings, label

MOST_ANALYSES = 3
_EXACT = 0.9995
"""A similarity that only rounding keeps from 1."""
_EDGES = (0.5, 0.6, 0.7, 0.8, 0.9, _EXACT)
_BINS = ("≤ 0.5", "(0.5, 0.6]", "(0.6, 0.7]", "(0.7, 0.8]", "(0.8, 0.9]", "(0.9, 1.0)", "1.0")
_SPECS = {"mentions": ",d", "recall@1": ".3f", "recall@64": ".3f"}


@dataclass(frozen=True)
class _Analysis:
    family: Family
    chosen: Run
    widest: Run
    """The run that asked the LLM about most mentions."""
    suffix: str
    note: str

    @property
    def rule(self) -> str:
        if self.chosen.config.get("simplify.gate") == "learned":
            return "learned gate"
        threshold = _threshold(self.chosen)
        return "switched off" if threshold is None else f"t = {threshold:g}"


def analyse(family: Family) -> Iterator[Table | Figure]:
    """One analysis for each way to simplify, at the threshold that was tuned or else is best on validation."""
    ways: dict[Settings, list[System]] = defaultdict(list)
    for system in family.systems:
        if simplifies(system) and system.first.has_predictions:
            ways[system.variant.apart_from("simplify.threshold", *RERANKER_KEYS)].append(system)
    chosen = {way: _choose(systems) for way, systems in ways.items()}
    ranked = sorted(ways, key=lambda way: _validation_recall(chosen[way]), reverse=True)
    for place, way in enumerate(ranked[:MOST_ANALYSES], 1):
        run = chosen[way].first
        thresholds = {_threshold(system.first) for system in ways[way]}
        note = sentences(
            f"For {label(way)}." if len(ways) > 1 else None,
            f"Of {len(ways)} settings, the {MOST_ANALYSES} best on validation are analysed."
            if len(ways) > MOST_ANALYSES
            else None,
            "The threshold was tuned on train."
            if run.config.get("simplify.threshold") == "auto"
            else "The threshold is the one with the highest recall@1 + recall@64 on validation."
            if len(thresholds) > 1 and run.get("metrics", "validation")
            else None,
            family.caveats,
        )
        others = (system.first for system in ways[way])
        widest = run if run.config.get("simplify.analyse") else max(others, key=lambda other: _threshold(other) or 0)
        yield from _items(_Analysis(family, run, widest, f"-{place}" * (len(ways) > 1), note))


def _threshold(run: Run) -> float | None:
    given = run.config.get("simplify.threshold")
    return given if isinstance(given, int | float) else run.get("details", "simplification", "threshold")


def _validation_recall(system: System) -> float:
    return sum(system.figure("metrics", "validation", name).value or 0 for name in ("recall@1", "recall@64"))


def _choose(systems: list[System]) -> System:
    tuned = [system for system in systems if system.first.config.get("simplify.threshold") == "auto"]
    # No simplification and simplifying everything have columns of their own.
    between = [system for system in systems if 0 < (_threshold(system.first) or 0) <= 1]
    return max(tuned or between or systems, key=_validation_recall)


def _items(analysis: _Analysis) -> Iterator[Table | Figure]:
    family, chosen, widest = analysis.family, analysis.chosen, analysis.widest
    own = read_rewrites(chosen)
    wide = own if widest is chosen else read_rewrites(widest)
    if family.split in own:
        yield _bins(analysis, own[family.split], wide[family.split])
    split = next((split for split in ("train", "validation") if split in own and own[split].asked.any()), None)
    if split:
        name = f"{family.slug}-figure{{}}{analysis.suffix}"
        where = f"On the {len(own[split].asked):,} one-code {split} mentions, before reranking."
        if wide[split].asked.any():
            yield by_threshold(
                name.format("3-thresholds"),
                family.name,
                sentences(where, analysis.note),
                wide[split],
                _threshold(chosen),
                widest,
            )
        yield by_length(
            name.format("4-lengths"),
            f"{family.name}, {analysis.rule}",
            sentences(where, analysis.note),
            own[split],
            chosen,
        )


def _bins(analysis: _Analysis, own: Rewrites, wide: Rewrites) -> Table:
    family = analysis.family
    sides = [(own.before, analysis.chosen), (own.result, analysis.chosen)]
    if wide.reach == np.inf:
        sides.append((wide.after, analysis.widest))
    lines: list[tuple[str, str, str, list[float | None]]] = [
        ("Mention length", "max", "d", [int(lists.tokens.max()) for lists, _ in sides]),
        ("", "mean", ".2f", [float(lists.tokens.mean()) for lists, _ in sides]),
    ]
    blocks = {f"{family.split.capitalize()} set": [np.ones(len(lists.rank), dtype=bool) for lists, _ in sides]}
    for place, name in enumerate(_BINS):
        masks = [np.digitize(lists.score.round(6), _EDGES, right=True) == place for lists, _ in sides]
        if any(mask.any() for mask in masks):
            blocks[f"Score {name}"] = masks
    breaks = set()
    for name, masks in blocks.items():
        breaks.add(len(lines))
        measured = [_measure(lists, mask) for (lists, _), mask in zip(sides, masks, strict=True)]
        for place, (measure, spec) in enumerate(_SPECS.items()):
            lines.append(("" if place else name, measure, spec, [side[place] for side in measured]))
    rows: list[list[Cell]] = []
    for block, measure, spec, values in lines:
        before, after, *everything = [number(v, spec, [run.name]) for v, (_, run) in zip(values, sides, strict=True)]
        rows.append([*labels(block, measure), before, after, difference(after, before, spec), *everything])
    gained, lost = own.changes_at(64)
    return Table(
        f"{family.slug}-table2-simplification{analysis.suffix}",
        f"Simplification on {family.name} (linking Table 2)",
        sentences(
            f"Candidates of the {family.split} mentions before and after simplification, binned by the top",
            "similarity in each column. Length is in tokens.",
            f"At 64 candidates it gained {gained.sum():,} mentions and lost {lost.sum():,}.",
            None if len(sides) > 2 else "No run rewrote every mention, so that column is left out.",
            analysis.note,
        ),
        [
            *columns("Mentions", "Measure"),
            *columns("none", analysis.rule, "Δ", *["all"] * (len(sides) > 2), group="Simplification"),
        ],
        rows,
        frozenset(breaks),
        main=True,
    )


def _measure(lists: Lists, mask: NDArray[np.bool_]) -> list[float | None]:
    ranks = lists.rank[mask]
    return [len(ranks), *(float((ranks <= k).mean()) if len(ranks) else None for k in (1, 64))]
