"""What simplification did to the candidates: the linking paper's Table 2 and Figures 3 and 4."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from clinlab.report import uncertainty
from clinlab.report.comparison import Comparison
from clinlab.report.figures import Figure
from clinlab.report.runs import Run
from clinlab.report.seeds import ONE_SEED, by_seed, describe_tests, llm_seed_key, one_seed_note
from clinlab.report.significance import p_cell
from clinlab.report.statistics import corrected
from clinlab.report.system import ScoredSystem
from clinlab.report.table import Cell, Table, columns, difference, labels, number, sentences
from clinlab.report.variation import KeyValues, label
from clinlab.scoring.ratios import share
from clinlab.studies.link.report.rerankers import RERANKER_KEYS
from clinlab.studies.link.report.rewrites import RetrievalOutcomes, RewriteOutcomes, read_rewrites
from clinlab.studies.link.report.simplification_figures import by_length, by_threshold

MOST_ANALYSES = 3
_RANKS = (1, 64)
_EXACT = 0.9995
"""A similarity that only rounding keeps from 1."""
_EDGES = (0.5, 0.6, 0.7, 0.8, 0.9, _EXACT)
_BINS = ("≤ 0.5", "(0.5, 0.6]", "(0.6, 0.7]", "(0.7, 0.8]", "(0.8, 0.9]", "(0.9, 1.0)", "1.0")
_SPECS = {"max": "d", "mean": ".2f", "mentions": ",d"}


@dataclass(frozen=True)
class _Analysis:
    comparison: Comparison
    system: ScoredSystem
    widest: Run
    """The run that asked the LLM about most mentions."""
    suffix: str
    note: str

    @property
    def chosen(self) -> Run:
        return self.system.first_run

    @property
    def rule(self) -> str:
        if self.chosen.config.get("simplify.gate") == "learned":
            return "learned gate"
        threshold = _threshold(self.chosen)
        return "switched off" if threshold is None else f"t = {threshold:g}"


def analyse(comparison: Comparison) -> Iterator[Table | Figure]:
    """One analysis for each way to simplify, at the threshold that was tuned or else is best on validation."""
    ways: dict[KeyValues, list[ScoredSystem]] = defaultdict(list)
    for system in comparison.systems:
        if system.first_run.uses("simplify") and system.first_run.has_predictions:
            ways[system.configuration.apart_from("simplify.threshold", *RERANKER_KEYS)].append(system)
    chosen = {way: _choose(systems) for way, systems in ways.items()}
    ranked = sorted(ways, key=lambda way: _validation_recall(chosen[way]), reverse=True)
    for place, way in enumerate(ranked[:MOST_ANALYSES], 1):
        run = chosen[way].first_run
        thresholds = {_threshold(system.first_run) for system in ways[way]}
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
            "The figures are from one seed." if comparison.seeds_note else None,
            comparison.caveats,
        )
        others = (system.first_run for system in ways[way])
        widest = run if run.config.get("simplify.analyse") else max(others, key=lambda other: _threshold(other) or 0)
        yield from _items(_Analysis(comparison, chosen[way], widest, f"-{place}" * (len(ways) > 1), note))


def candidates_seed_key(run: Run) -> str | None:
    """The key of the seed that changes a run's candidates, or None. A reranker's seed does not change them."""
    if run.config.get("encoder.adapt") and run.settings.is_active("encoder.adapt"):
        return "seed"
    return llm_seed_key(run) if run.uses("simplify") else None


def _threshold(run: Run) -> float | None:
    given = run.config.get("simplify.threshold")
    return given if isinstance(given, int | float) else run.get("details", "simplification", "threshold")


def _validation_recall(system: ScoredSystem) -> float:
    return sum(system.mean_at("metrics", "validation", name).value or 0 for name in ("recall@1", "recall@64"))


def _choose(systems: list[ScoredSystem]) -> ScoredSystem:
    tuned = [system for system in systems if system.first_run.config.get("simplify.threshold") == "auto"]
    # No simplification and simplifying everything have columns of their own.
    between = [system for system in systems if 0 < (_threshold(system.first_run) or 0) <= 1]
    return max(tuned or between or systems, key=_validation_recall)


def _items(analysis: _Analysis) -> Iterator[Table | Figure]:
    comparison, chosen, widest = analysis.comparison, analysis.chosen, analysis.widest
    own = read_rewrites(chosen)
    wide = own if widest is chosen else read_rewrites(widest)
    if comparison.split in own:
        yield _bins(analysis, own[comparison.split], wide[comparison.split])
    split = next((split for split in ("train", "validation") if split in own and own[split].asked.any()), None)
    if split:
        name = f"{comparison.slug}-figure{{}}{analysis.suffix}"
        where = f"On the {len(own[split].asked):,} one-code {split} mentions, before reranking."
        if wide[split].asked.any():
            yield by_threshold(
                name.format("3-thresholds"),
                comparison.name,
                sentences(where, analysis.note),
                wide[split],
                _threshold(chosen),
                widest,
            )
        yield by_length(
            name.format("4-lengths"),
            f"{comparison.name}, {analysis.rule}",
            sentences(where, analysis.note),
            own[split],
            chosen,
        )


def _lines(sides: list[RetrievalOutcomes], whole: str) -> Iterator[tuple[str, str, list[float | None]]]:
    """Table 2's rows: a block, a measure, and its value for each list of candidates."""
    yield "Mention length", "max", [int(lists.tokens.max()) for lists in sides]
    yield "Mention length", "mean", [float(lists.tokens.mean()) for lists in sides]
    blocks = {whole: [lists.rank for lists in sides]}
    for place, name in enumerate(_BINS):
        blocks[f"Score {name}"] = [
            lists.rank[np.digitize(lists.score.round(6), _EDGES, right=True) == place] for lists in sides
        ]
    for name, inside in blocks.items():
        if any(map(len, inside)):
            yield name, "mentions", [len(ranks) for ranks in inside]
            for k in _RANKS:
                yield name, f"recall@{k}", [share(int((ranks <= k).sum()), len(ranks)) for ranks in inside]


def _bins(analysis: _Analysis, own: RewriteOutcomes, wide: RewriteOutcomes) -> Table:
    comparison = analysis.comparison
    sides = [own.before, own.result, *[wide.after] * (wide.reach == np.inf)]
    sources = [analysis.chosen.name, analysis.chosen.name, analysis.widest.name]
    whole = f"{comparison.split.capitalize()} set"
    p_values, test_note, row_note = _test(analysis, own)
    tested = {(whole, f"recall@{k}"): p for k, p in p_values.items()}
    notes = []
    rows: list[list[Cell]] = []
    starts: dict[str, int] = {}
    for block, measure, values in _lines(sides, whole):
        spec = _SPECS.get(measure, ".3f")
        before, after, *everything = [number(value, spec, [run]) for value, run in zip(values, sources, strict=False)]
        p = tested.get((block, measure), number(None, missing=""))
        notes.append(row_note * ((block, measure) in tested))
        first = starts.setdefault(block, len(rows)) == len(rows)
        rows.append([*labels(block * first, measure), before, after, difference(after, before, spec), p, *everything])
    gained, lost = own.changes_at(64)
    return Table(
        f"{comparison.slug}-table2-simplification{analysis.suffix}",
        f"Simplification on {comparison.name} (linking Table 2)",
        sentences(
            f"Candidates of the {comparison.split} mentions before and after simplification, binned by the top",
            "similarity in each column. Length is in tokens.",
            f"At 64 candidates it gained {gained.sum():,} mentions and lost {lost.sum():,}.",
            None if len(sides) > 2 else "No run rewrote every mention, so that column is left out.",
            test_note,
            analysis.note,
        ),
        [
            *columns("Mentions", "Measure"),
            *columns("none", analysis.rule, "Δ", "p", *["all"] * (len(sides) > 2), group="Simplification"),
        ],
        rows,
        frozenset(starts.values()) - {0},
        main=True,
    ).with_notes(notes)


def _test(analysis: _Analysis, own: RewriteOutcomes) -> tuple[dict[int, Cell], str | None, str]:
    """The p of the change in recall at 1 and at 64 over all seeds, a note for the caption, and one for their rows."""
    comparison, key = analysis.comparison, candidates_seed_key(analysis.chosen)
    others = (run for run in analysis.system.configuration.runs[1:] if run.has_predictions)
    runs = {analysis.chosen: own} | {run: read_rewrites(run)[comparison.split] for run in others}
    names, blank = [run.name for run in runs], dict.fromkeys(_RANKS, number(None))
    if not own.documents.any():
        return blank, None, ""
    pairs = []
    for k in _RANKS:
        seeds = by_seed({run: rewrites.counts_at(k) for run, rewrites in runs.items()}, key)
        if seeds is None:
            return blank, one_seed_note([key], "p"), ONE_SEED
        with_rewrites, without = ({seed: counts[[row, 2]] for seed, counts in seeds.items()} for row in (0, 1))
        pairs.append((with_rewrites, without))
    cells = {k: p_cell(p, names) for k, p in zip(_RANKS, corrected(uncertainty.p_values(pairs)), strict=True)}
    return (
        cells,
        describe_tests(comparison.significance.unit, [any(map(uncertainty.varies, pair)) for pair in pairs]),
        "",
    )
