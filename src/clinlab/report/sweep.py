"""The tables that a sweep of any study has: its results, its differences and its ablation."""

from collections.abc import Iterator, Sequence

from clinlab.report.comparison import Comparison, caveats
from clinlab.report.significance import SystemPair
from clinlab.report.system import ScoredSystem
from clinlab.report.table import Cell, Column, Table, bold, columns, difference, labels, number, sentences
from clinlab.report.variation import KeyValues, varied_keys

_WINNER = "*"


def results(comparison: Comparison) -> Table:
    """The sweep table: each system's measures, with the interval of the headline."""
    report, split, significance = comparison.report, comparison.split, comparison.significance
    headings, rows = comparison.key_columns(), {system: comparison.key_cells(system) for system in comparison.systems}
    if comparison.winner:
        headings.append(Column("best"))
        for system, row in rows.items():
            row[:] = [*map(bold, row), Cell(_WINNER)] if system is comparison.winner else [*row, Cell("")]

    validation = {system: system.overall("validation", comparison.sites) for system in rows}
    shown_anyway = split == "validation" and len(comparison.sites) == 1
    if not shown_anyway and any(cell.value is not None for cell in validation.values()):
        headings.append(Column(_overall_name(comparison), "Validation"))
        for system, row in rows.items():
            row.append(validation[system])

    for site in comparison.sites:
        names = [report.headline.name, "95% CI", *(measure.name for measure in report.other_measures)]
        headings += columns(*names, group=_at(split.capitalize(), site))
        for system, row in rows.items():
            row += [system.score(report.headline, split, site), significance.interval(system, site)]
            row += [system.score(measure, split, site) for measure in report.other_measures]

    caption = sentences(
        report.sweep_note(comparison),
        f"{_WINNER} Best on validation." if comparison.winner else None,
        comparison.seeds_note,
        significance.interval_note,
        comparison.budgets.note,
        comparison.caveats,
    )
    title = f"{report.title} on {comparison.name}"
    table = Table(f"{comparison.slug}-sweep", title, caption, headings, list(rows.values()), main=True)
    return table.with_notes([significance.row_note(system) for system in rows])


def differences(comparison: Comparison) -> Iterator[Table]:
    """Each system against the winner, or against the first row if there is no winner."""
    reference = comparison.winner or comparison.systems[0]
    others = [system for system in comparison.systems if system is not reference]
    if not others or comparison.blind:
        return
    headings, rows, notes = _tested_differences(comparison, [(system, reference) for system in others])
    chosen = "the best on validation" if comparison.winner else "the first row of the sweep"
    yield Table(
        f"{comparison.slug}-differences",
        f"Differences on {comparison.name}",
        sentences(f"Δ is the difference from {chosen}: {reference.label}.", notes),
        [*comparison.key_columns(), *headings],
        [comparison.key_cells(system) + row for system, row in zip(others, rows, strict=True)],
    ).with_notes([comparison.significance.row_note(system, reference) for system in others])


def ablation(comparison: Comparison) -> Iterator[Table]:
    """Each system against the one that has ablation=none and otherwise the same settings."""

    def other_settings(system: ScoredSystem) -> tuple[KeyValues, str]:
        return system.configuration.apart_from("ablation"), system.trained_at

    systems = comparison.systems
    complete = {other_settings(each): each for each in systems if each.configuration.values.get("ablation") == "none"}
    pairs = [(system, complete[other_settings(system)]) for system in systems if other_settings(system) in complete]
    if len(pairs) == len(complete):
        return
    headings, rows, notes = _tested_differences(comparison, pairs)
    if comparison.split == "test" and comparison.best(complete.values()):
        headings[:0] = columns("value", "Δ", group=f"Validation {_overall_name(comparison)}")
        for (system, reference), row in zip(pairs, rows, strict=True):
            own, theirs = (each.overall("validation", comparison.sites) for each in (system, reference))
            row[:0] = [own, number(None) if system is reference else difference(own, theirs)]
    yield Table(
        f"{comparison.slug}-ablation",
        f"Ablation on {comparison.name}",
        sentences(
            "Each row changes one part of the recipe. Δ is the difference from ablation=none,",
            "so a negative Δ for a part that was switched off is what that part is worth.",
            notes,
        ),
        [*comparison.key_columns(), *headings],
        [comparison.key_cells(system) + row for (system, _), row in zip(pairs, rows, strict=True)],
        main=True,
    ).with_notes(["" if one is other else comparison.significance.row_note(one, other) for one, other in pairs])


def _tested_differences(
    comparison: Comparison, pairs: Sequence[tuple[ScoredSystem, ScoredSystem]]
) -> tuple[list[Column], list[list[Cell]], str]:
    """The columns, a row for each pair, and the end of the caption.

    For each site and measure, a row has the first system's value, its difference from the second's, and p.
    """
    split = comparison.split
    tested = [(measure, site) for site in comparison.sites for measure in comparison.report.tested_measures]
    grid = [[SystemPair(first, second, measure, site) for measure, site in tested] for first, second in pairs]
    compared = [pair for row in grid for pair in row if pair.first is not pair.second]
    p_values = comparison.significance.test(compared)

    def cells(pair: SystemPair) -> list[Cell]:
        own = pair.first.score(pair.measure, split, pair.site)
        if pair.first is pair.second:
            return [own, number(None), number(None)]
        return [own, difference(own, pair.second.score(pair.measure, split, pair.site)), p_values[pair]]

    groups = [_at(f"{split.capitalize()} {measure.name}", site) for measure, site in tested]
    notes = sentences(
        *(measure.definition for measure in comparison.report.tested_measures),
        comparison.seeds_note,
        comparison.significance.test_note(compared),
        comparison.budgets.note,
        comparison.caveats,
    )
    headings = [Column(name, group) for group in groups for name in ("value", "Δ", "p")]
    return headings, [[cell for pair in row for cell in cells(pair)] for row in grid], notes


def overview(comparisons: Sequence[Comparison], *, main: bool) -> Table:
    """One study's runs on different data, side by side. All are scored by today's rule, or all by an earlier one."""
    report, earlier = comparisons[0].report, comparisons[0].runs[0].earlier_scoring
    runs = [run for comparison in comparisons for run in comparison.runs]
    keys = varied_keys(runs)
    values = {run: values for run, *values in zip(runs, *keys.values(), strict=True)}
    rows: list[list[Cell]] = []
    breaks, notes = set(), []
    for place, comparison in enumerate(comparisons, 1):
        breaks.add(len(rows))
        for system in comparison.systems:
            model = [system.model] if report.per_site else []
            scores = [system.overall(split, comparison.sites) for split in ("validation", "test")]
            rows.append([*labels(place, *values[system.first_run], *model), *scores])
            notes.append(comparison.budgets.mark(system))
    return Table(
        f"{comparisons[0].study}-overview" + ("-earlier-scoring" if earlier else ""),
        f"{report.title}: all runs" + (" scored by the earlier rule" if earlier else ""),
        sentences(
            f"The measure is {report.headline.name}{', averaged over the sites' if report.per_site else ''}.",
            report.headline.definition,
            "Each group has other test data or other scoring, so rows are compared only within a group.",
            caveats(runs),
        ),
        columns("group", *keys, *(["model"] if report.per_site else []), "Validation", "Test"),
        rows,
        frozenset(breaks - {0}),
        main=main,
    ).with_notes(notes)


def _overall_name(comparison: Comparison) -> str:
    """The heading of the headline measure where it is averaged over the sites."""
    report = comparison.report
    return f"mean {report.headline.name}" if report.per_site else report.headline.name


def _at(heading: str, site: str) -> str:
    return f"{heading} at {site}" if site else heading
