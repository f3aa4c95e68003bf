"""Each reranker without and with simplification: the linking paper's Table 3."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from clinlab.report.budget import Budgets
from clinlab.report.comparison import Comparison
from clinlab.report.runs import Run
from clinlab.report.significance import SystemPair
from clinlab.report.system import ScoredSystem
from clinlab.report.table import Cell, Table, columns, difference, labels, mark_best, number, sentences
from clinlab.report.variation import KeyValues, label
from clinlab.studies.link.report.measures import ACCURACY

SIMPLIFICATION_KEYS = ("simplify", "llm")
RERANKER_KEYS = ("reranker", "backbone", "optimizer", "trainer")

Sides = dict[bool, ScoredSystem]
"""One row's systems, by whether they simplify."""


def compare(comparison: Comparison) -> Iterator[Table]:
    significance = comparison.significance
    reranking = [system for system in comparison.systems if system.first_run.uses("reranker")]
    if not reranking or comparison.blind:
        return
    reranked = list(_pair_up(comparison, reranking, SIMPLIFICATION_KEYS).values())
    # Every reranker of one retrieval setting starts from the same candidates.
    chosen = [system for row in reranked for system in row.values()]
    retrieved = _pair_up(comparison, chosen, SIMPLIFICATION_KEYS + RERANKER_KEYS)
    sides = sorted({side for row in reranked for side in row})
    retriever = comparison.runs[0].result["choices"].get("candidates", "")
    names = [labels("Candidates", label(settings) or retriever) for settings in retrieved]
    names += [_name(next(iter(row.values()))) for row in reranked]
    lines = [(row, "recall@1") for row in retrieved.values()] + [(row, "accuracy") for row in reranked]
    grid = [
        mark_best(
            [row[side].mean_at("metrics", comparison.split, key) if side in row else number(None) for row, key in lines]
        )
        for side in sides
    ]
    headings = ["Simplification" if side else "No simplification" for side in sides]
    pairs = [SystemPair(row[True], row[False], ACCURACY) if len(row) == 2 else None for row in reranked]
    compared = list(filter(None, pairs))
    if len(sides) == 2:
        headings += ["Δ", "p"]
        p_values = significance.test(compared)
        tested = [p_values[pair] if pair else number(None) for pair in pairs]
        grid += [list(map(difference, grid[1], grid[0])), [number(None)] * len(retrieved) + tested]
    budgets = Budgets(chosen)
    notes = [
        "; ".join(filter(None, [max(map(budgets.mark, row.values())), pair and significance.row_note(*row.values())]))
        for row, pair in zip(reranked, pairs, strict=True)
    ]
    yield Table(
        f"{comparison.slug}-table3-rerankers",
        f"Reranking on {comparison.name} (linking Table 3)",
        sentences(
            "Recall@1 of the candidates, and accuracy after reranking; the highest in each column is bold.",
            "Of several ways to simplify, a row shows its best on validation."
            if len(chosen) < len(reranking)
            else None,
            comparison.seeds_note,
            significance.test_note(compared),
            budgets.note,
            comparison.caveats,
        ),
        [*columns("Stage", "Model"), *columns(*headings, group=f"{comparison.split.capitalize()} accuracy")],
        [[*name, *cells] for name, *cells in zip(names, *grid, strict=True)],
        frozenset({len(retrieved)}),
        main=len(comparison.systems) > 1,
    ).with_notes([""] * len(retrieved) + notes)


def epochs_trained(run: Run) -> float | None:
    """The epochs of a run's reranker, as far as `trainer.max_steps` allowed."""
    epochs = run.config.get("trainer.max_epochs") or run.config.get("reranker.epochs")
    steps = run.config.get("trainer.max_steps") or 0
    examples = run.get("details", "reranker", "counts", "train", "trained_on")
    if not (epochs and examples and steps > 0):
        return epochs
    devices = run.config["trainer.devices"]
    examples_in_step = run.config["reranker.batch_size"] * (len(devices) if isinstance(devices, list) else devices)
    return min(epochs, round(steps * examples_in_step / examples, 2))


def _pair_up(
    comparison: Comparison, systems: Sequence[ScoredSystem], ignored: tuple[str, ...]
) -> dict[KeyValues, Sides]:
    groups: dict[KeyValues, dict[bool, list[ScoredSystem]]] = defaultdict(lambda: defaultdict(list))
    for system in systems:
        groups[system.configuration.apart_from(*ignored)][system.first_run.uses("simplify")].append(system)
    return {
        rest: {side: comparison.best_or_first(alike) for side, alike in group.items()} for rest, group in groups.items()
    }


def _name(system: ScoredSystem) -> list[Cell]:
    named = ("reranker", "backbone", "backbone.name")
    rest = label(
        setting for setting in system.configuration.apart_from(*SIMPLIFICATION_KEYS) if setting[0] not in named
    )
    model = ", ".join(filter(None, [system.first_run.model_name("backbone.name"), rest]))
    return labels(f"Reranked ({system.first_run.config['reranker.kind']})", model)
