"""The federated paper's Tables 1, 3 and 4, what training cost, and who took part."""

from collections.abc import Iterator, Sequence
from itertools import product
from statistics import fmean

from clinlab.core.records import SPLITS, UNKNOWN_TYPE
from clinlab.report.budget import Budgets
from clinlab.report.comparison import Comparison
from clinlab.report.runs import Run
from clinlab.report.system import ScoredSystem
from clinlab.report.table import (
    Cell,
    Column,
    Table,
    average,
    columns,
    labels,
    mark_best,
    number,
    sentences,
    with_deviation,
)
from clinlab.scoring.ner import AVERAGES, SCHEMES
from clinlab.studies.ner.report import published
from clinlab.studies.ner.report.methods import best_of_each_method, is_federated, is_llm, method_name

_WIDEST = 14
"""With more columns of scores than this, each site gets a table of its own."""
_NOT_MEASURED = "not measured"


def by_type(comparison: Comparison) -> Iterator[Table]:
    systems, choices = best_of_each_method(comparison)
    budgets = Budgets(systems)
    panels = {site: [s for s in systems if site in s.runs and not s.is_blind(site)] for site in comparison.sites}
    panels = {site: panel for site, panel in panels.items() if panel}
    if not panels:
        return
    local = any(system.trained_at for system in systems)
    caption = sentences(
        f"On each site's {comparison.split} set. The best at a site is bold and the second underlined.",
        "N/A: the site has no gold example of the type, and the macro average leaves it out.",
        "Samples are the training examples seen up to the round that was chosen on validation,",
        "or the examples in an LLM's prompt.",
        "A local model is named for the site that it was trained at." if local else None,
        choices,
        budgets.note,
        comparison.seeds_note,
        comparison.caveats,
    )
    stem, title = f"{comparison.slug}-table4-scores", f"F1 by type on {comparison.name}"
    if sum(map(len, panels.values())) <= _WIDEST or len(panels) == 1:
        yield Table(
            stem, f"{title} (NER Table 4)", caption, *_scores(comparison, panels, budgets), main=len(systems) > 1
        )
        return
    for place, (site, panel) in enumerate(panels.items(), 1):
        scores = _scores(comparison, {site: panel}, budgets)
        yield Table(f"{stem}-{place}", f"{title}, at {site} (NER Table 4)", caption, *scores)


def _scores(
    comparison: Comparison, panels: dict[str, list[ScoredSystem]], budgets: Budgets
) -> tuple[list[Column], list[list[Cell]], frozenset[int]]:
    """Table 4's columns, rows and rules, with some systems side by side at each site."""
    places = [(system, site) for site, panel in panels.items() for system in panel]
    rows = [labels("Samples", "") + [_samples(system, site) for system, site in places]]
    types = [*_types(comparison, list(panels)), *AVERAGES]
    for scheme, kind in product(SCHEMES, types):
        half = f"{scheme.capitalize()} F1" * (kind == types[0])
        cells = labels(half, f"{kind} average" if kind in AVERAGES else kind)
        for site, panel in panels.items():
            paths = [("metrics", comparison.split, system.model, site, scheme, kind, "f1") for system in panel]
            scores = [
                system.mean_at(*path, site=site, missing="N/A") for system, path in zip(panel, paths, strict=True)
            ]
            cells += mark_best(scores, second=True)
        rows.append(cells)
    headings = [
        Column(budgets.marked(method_name(system) + "†" * system.counts_only, system), site) for system, site in places
    ]
    return [*columns("Measure", "Type"), *headings], rows, frozenset({1, 1 + len(types)})


def _types(comparison: Comparison, sites: Sequence[str]) -> list[str]:
    found = {
        label
        for run in comparison.runs
        for model, site in run.targets
        if site in sites
        for label in run.get("metrics", comparison.split, model, site, "strict")
    }
    return sorted(found.difference(AVERAGES, [UNKNOWN_TYPE]))


def _samples(system: ScoredSystem, site: str) -> Cell:
    llm = is_llm(system.first_run)
    path = ("config", "prompting", "shots") if llm else ("details", "selected", system.model, site, "samples")
    cell = system.mean_at(*path, site=site)
    return number(cell.value, ",.0f", cell.runs)


def training(comparison: Comparison) -> Iterator[Table]:
    def chosen(system: ScoredSystem, site: str, key: str, unit: float) -> Cell:
        runs = system.runs.get(site, [])
        values = [run.get("details", "selected", system.model, site, key) for run in runs]
        return average([value and value / unit for value in values], ",.0f", [run.name for run in runs])

    keys = {"round": ("round", 1), "samples": ("samples", 1), "MB sent": ("bytes", 1e6)}
    trained = [system for system in comparison.systems if system.first_run.get("details", "selected", system.model)]
    if trained:
        yield Table(
            f"{comparison.slug}-training",
            f"Training to the chosen round on {comparison.name}",
            sentences(
                "The round that was chosen on validation for each site, with the training examples seen and the",
                "megabytes sent between sites until then.",
                comparison.seeds_note,
                comparison.caveats,
            ),
            [*comparison.key_columns(), *(Column(head, site) for site in comparison.sites for head in keys)],
            [
                comparison.key_cells(system)
                + [chosen(system, site, *key) for site in comparison.sites for key in keys.values()]
                for system in trained
            ],
        )


def participation(comparison: Comparison) -> Iterator[Table]:
    federated = [s for s in comparison.systems if is_federated(s.first_run)]
    sites = list(dict.fromkeys(site for s in federated for run in s.configuration.runs for site in _took_part(run)))

    def rounds(system: ScoredSystem, site: str, key: str) -> Cell:
        runs = [run for run in system.configuration.runs if site in _took_part(run)]
        by_seed = {run.seeds: _took_part(run)[site].get(key) for run in runs}
        return average(by_seed.values(), ",.0f", [run.name for run in runs])

    if sites:
        keys = {"trained": "rounds", "skipped": "skipped"}
        rows = [[rounds(system, site, key) for site in sites for key in keys.values()] for system in federated]
        yield Table(
            f"{comparison.slug}-participation",
            f"Participation on {comparison.name}",
            sentences(
                "The rounds in which each site trained, and those that went on without it.", comparison.seeds_note
            ),
            [*comparison.key_columns(), *(Column(head, site) for site in sites for head in keys)],
            [comparison.key_cells(system) + row for system, row in zip(federated, rows, strict=True)],
            main=any(cell.value for row in rows for cell in row[1::2]),
        )


def _took_part(run: Run) -> dict[str, dict[str, int]]:
    return run.get("details", "participation") or {}


def cost(comparison: Comparison) -> Iterator[Table]:
    measured: dict[str, list[tuple[Run, dict]]] = {}
    for system in best_of_each_method(comparison)[0]:
        llm = is_llm(system.first_run)
        model = method_name(system) if llm else f"Tagger ({system.first_run.model_name('backbone.name')})"
        found = [
            (run, record) for run in system.configuration.runs for record in (run.get("details", "cost") or {}).values()
        ]
        if found or llm:
            known = measured.setdefault(model, [])
            known += found if llm or not known else []
    if not measured:
        return
    rows = [
        [Cell(model), *_memory(found), *(_seconds(found, site) for site in comparison.sites)]
        for model, found in measured.items()
    ]
    yield Table(
        f"{comparison.slug}-table3-cost",
        f"Cost of tagging on {comparison.name} (NER Table 3)",
        sentences(
            "The memory that the weights take, and seconds for each note (mean ± standard deviation over notes),",
            "at batch size 1, one at a time and without the cache.",
            "A server's memory cannot be seen, and recorded answers cannot be timed.",
            comparison.caveats,
        ),
        [
            *columns("Model"),
            *columns("GB", "kind", group="Memory"),
            *columns(*comparison.sites, group="Seconds for a note"),
        ],
        rows,
        main=any(is_llm(run) for run in comparison.runs),
    )
    yield from published.costs(comparison)


def _memory(found: Sequence[tuple[Run, dict]]) -> list[Cell]:
    known = [
        (record["memory_bytes"], record.get("memory_kind") or "", run.name)
        for run, record in found
        if record.get("memory_bytes")
    ]
    if not known:
        return [number(None), Cell(_NOT_MEASURED)]
    size, kind, run = max(known)
    return [number(size / 1e9, ".2f", [run]), Cell(kind)]


def _seconds(found: Sequence[tuple[Run, dict]], site: str) -> Cell:
    timed = {run.name: at for run, record in found if (at := (record.get("seconds_per_note") or {}).get(site))}
    if not timed:
        return number(None, missing=_NOT_MEASURED)
    mean = fmean(at["mean"] for at in timed.values())
    spec = ".2f" if mean >= 1 else ".4f"
    return with_deviation(number(mean, spec, timed), fmean(at["sd"] or 0 for at in timed.values()), spec)


def entities(comparison: Comparison) -> Iterator[Table]:
    described = {
        site: (run, found)
        for run in reversed(comparison.runs)
        for site in comparison.sites
        if (found := run.corpus(site))
    }
    parts = [
        (Column(split, site), described[site][0], described[site][1]["splits"][split])
        for site in comparison.sites
        for split in SPLITS
        if site in described and split in described[site][1]["splits"]
    ]
    if not parts:
        return
    types = sorted({label for _, _, part in parts for label in part["labels"]})
    rows = [
        [Cell(label), *(number(part["labels"].get(label, 0), ",d", [run.name]) for _, run, part in parts)]
        for label in types
    ]
    for title, key in {"All entities": "spans", comparison.significance.unit.capitalize(): "documents"}.items():
        rows.append([Cell(title), *(number(part[key], ",d", [run.name]) for _, run, part in parts)])
    yield Table(
        f"{comparison.slug}-table1-entities",
        f"Entities in {comparison.name} (NER Table 1)",
        sentences("Annotated entities of each type, by site and split.", comparison.caveats),
        [Column("Type"), *(column for column, _, _ in parts)],
        rows,
        frozenset({len(types)}),
    )
