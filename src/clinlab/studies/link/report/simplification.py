"""What simplification did to the candidates: the linking paper's Table 2 and Figures 3 and 4."""

from collections import defaultdict
from collections.abc import Iterator

from clinlab.report.comparison import Comparison
from clinlab.report.figures import Figure
from clinlab.report.runs import Run
from clinlab.report.system import ScoredSystem
from clinlab.report.table import Table, sentences
from clinlab.report.variation import KeyValues, label
from clinlab.studies.link.report.rerankers import RERANKER_KEYS
from clinlab.studies.link.report.rewrites import read_rewrites, threshold_of
from clinlab.studies.link.report.simplification_figures import by_length, by_threshold
from clinlab.studies.link.report.simplification_table import SimplificationAnalysis, recall_table

MOST_ANALYSES = 3


def analyse(comparison: Comparison) -> Iterator[Table | Figure]:
    """One analysis for each way to simplify, at the threshold that was tuned or else is best on validation."""
    ways: dict[KeyValues, list[ScoredSystem]] = defaultdict(list)
    for system in comparison.systems:
        if system.first_run.uses("simplify") and system.first_run.has_predictions:
            ways[system.configuration.apart_from("simplify.threshold", *RERANKER_KEYS)].append(system)
    chosen = {way: _choose(systems) for way, systems in ways.items()}
    ranked = sorted(ways, key=lambda way: _validation_recall(chosen[way]), reverse=True)
    several = len(ways) > 1
    for place, way in enumerate(ranked[:MOST_ANALYSES], 1):
        run, runs = chosen[way].first_run, [system.first_run for system in ways[way]]
        left_out = f"Of {len(ways)} settings, the {MOST_ANALYSES} best on validation are analysed."
        note = sentences(
            f"For {label(way)}." if several else None,
            left_out if len(ways) > MOST_ANALYSES else None,
            _threshold_note(run, runs),
            "The figures are from one seed." if comparison.seeds_note else None,
            comparison.caveats,
        )
        widest = run if run.config.get("simplify.analyse") else max(runs, key=lambda other: threshold_of(other) or 0)
        yield from _items(SimplificationAnalysis(comparison, chosen[way], widest, f"-{place}" if several else "", note))


def _threshold_note(chosen: Run, runs: list[Run]) -> str | None:
    if chosen.config.get("simplify.threshold") == "auto":
        return "The threshold was tuned on train."
    if len(set(map(threshold_of, runs))) > 1 and chosen.get("metrics", "validation"):
        return "The threshold is the one with the highest recall@1 + recall@64 on validation."
    return None


def _validation_recall(system: ScoredSystem) -> float:
    return sum(system.mean_at("metrics", "validation", name).value or 0 for name in ("recall@1", "recall@64"))


def _choose(systems: list[ScoredSystem]) -> ScoredSystem:
    """The system whose threshold was tuned, or else the one whose threshold is best on validation."""
    tuned = [system for system in systems if system.first_run.config.get("simplify.threshold") == "auto"]
    # Table 2 already has a column for simplifying nothing and one for simplifying everything.
    between = [system for system in systems if 0 < (threshold_of(system.first_run) or 0) <= 1]
    return max(tuned or between or systems, key=_validation_recall)


def _items(analysis: SimplificationAnalysis) -> Iterator[Table | Figure]:
    comparison, chosen, widest = analysis.comparison, analysis.chosen, analysis.widest
    own = read_rewrites(chosen)
    wide = own if widest is chosen else read_rewrites(widest)
    if comparison.split in own:
        yield recall_table(analysis, own[comparison.split], wide[comparison.split])
    # The figures help to choose a threshold, so they are never drawn from test.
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
                threshold_of(chosen),
                widest,
            )
        yield by_length(
            name.format("4-lengths"),
            f"{comparison.name}, {analysis.rule}",
            sentences(where, analysis.note),
            own[split],
            chosen,
        )
