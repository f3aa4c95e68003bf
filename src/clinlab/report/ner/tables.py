"""The federated paper's Tables 1, 3 and 4, what training cost, and who took part."""

from collections.abc import Iterator, Sequence
from itertools import product
from statistics import fmean

from clinlab.core.records import SPLITS, UNKNOWN_TYPE
from clinlab.report import published
from clinlab.report.budget import Budgets
from clinlab.report.family import Family
from clinlab.report.ner.contenders import contenders, method, name
from clinlab.report.runs import Run
from clinlab.report.system import System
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

_WIDEST = 14
"""With more columns of scores than this, each site gets a table of its own."""
_NOT_MEASURED = "not measured"


def by_type(family: Family) -> Iterator[Table]:
    systems, choices = contenders(family)
    budgets = Budgets(systems)
    panels = {site: [s for s in systems if site in s.runs and not s.is_blind(site)] for site in family.sites}
    panels = {site: panel for site, panel in panels.items() if panel}
    if not panels:
        return
    local = any(system.trained_at for system in systems)
    caption = sentences(
        f"On each site's {family.split} set. The best at a site is bold and the second underlined.",
        "N/A: the site has no gold example of the type, and the macro average leaves it out.",
        "Samples are the training examples seen up to the round that was chosen on validation,",
        "or the examples in an LLM's prompt.",
        "A local model is named for the site that it was trained at." if local else None,
        choices,
        budgets.note,
        family.seeds,
        family.caveats,
    )
    stem, title = f"{family.slug}-table4-scores", f"F1 by type on {family.name}"
    if sum(map(len, panels.values())) <= _WIDEST or len(panels) == 1:
        yield Table(stem, f"{title} (NER Table 4)", caption, *_scores(family, panels, budgets), main=len(systems) > 1)
        return
    for place, (site, panel) in enumerate(panels.items(), 1):
        scores = _scores(family, {site: panel}, budgets)
        yield Table(f"{stem}-{place}", f"{title}, at {site} (NER Table 4)", caption, *scores)


def _scores(
    family: Family, panels: dict[str, list[System]], budgets: Budgets
) -> tuple[list[Column], list[list[Cell]], frozenset[int]]:
    """Table 4's columns, rows and rules, with some systems side by side at each site."""
    places = [(system, site) for site, panel in panels.items() for system in panel]
    rows = [labels("Samples", "") + [_samples(system, site) for system, site in places]]
    types = [*_types(family, list(panels)), *AVERAGES]
    for scheme, kind in product(SCHEMES, types):
        half = f"{scheme.capitalize()} F1" * (kind == types[0])
        cells = labels(half, f"{kind} average" if kind in AVERAGES else kind)
        for site, panel in panels.items():
            paths = [("metrics", family.split, system.model, site, scheme, kind, "f1") for system in panel]
            scores = [system.figure(*path, site=site, missing="N/A") for system, path in zip(panel, paths, strict=True)]
            cells += mark_best(scores, second=True)
        rows.append(cells)
    heads = [Column(budgets.marked(name(system) + "†" * system.counts_only, system), site) for system, site in places]
    return [*columns("Measure", "Type"), *heads], rows, frozenset({1, 1 + len(types)})


def _types(family: Family, sites: Sequence[str]) -> list[str]:
    found = {
        label
        for run in family.runs
        for model, site in run.targets()
        if site in sites
        for label in run.get("metrics", family.split, model, site, "strict")
    }
    return sorted(found.difference(AVERAGES, [UNKNOWN_TYPE]))


def _samples(system: System, site: str) -> Cell:
    llm = system.first.strategy == "llm"
    path = ("config", "prompting", "shots") if llm else ("details", "selected", system.model, site, "samples")
    cell = system.figure(*path, site=site)
    return number(cell.value, ",.0f", cell.runs)


def training(family: Family) -> Iterator[Table]:
    def chosen(system: System, site: str, key: str, unit: float) -> Cell:
        runs = system.runs.get(site, [])
        values = [run.get("details", "selected", system.model, site, key) for run in runs]
        return average([value and value / unit for value in values], ",.0f", [run.name for run in runs])

    keys = {"round": ("round", 1), "samples": ("samples", 1), "MB sent": ("bytes", 1e6)}
    trained = [system for system in family.systems if system.first.get("details", "selected", system.model)]
    if trained:
        yield Table(
            f"{family.slug}-training",
            f"Training to the chosen round on {family.name}",
            sentences(
                "The round that was chosen on validation for each site, with the training examples seen and the",
                "megabytes sent between sites until then.",
                family.seeds,
                family.caveats,
            ),
            [*family.key_columns(), *(Column(head, site) for site in family.sites for head in keys)],
            [
                family.key_cells(system)
                + [chosen(system, site, *key) for site in family.sites for key in keys.values()]
                for system in trained
            ],
        )


def participation(family: Family) -> Iterator[Table]:
    federated = [s for s in family.systems if s.first.strategy not in ("local", "pooled", "llm")]
    sites = list(dict.fromkeys(site for s in federated for run in s.variant.runs for site in _took_part(run)))

    def rounds(system: System, site: str, key: str) -> Cell:
        runs = [run for run in system.variant.runs if site in _took_part(run)]
        by_seed = {run.seed: _took_part(run)[site].get(key) for run in runs}
        return average(by_seed.values(), ",.0f", [run.name for run in runs])

    if sites:
        keys = {"trained": "rounds", "skipped": "skipped"}
        rows = [[rounds(system, site, key) for site in sites for key in keys.values()] for system in federated]
        yield Table(
            f"{family.slug}-participation",
            f"Participation on {family.name}",
            sentences("The rounds in which each site trained, and those that went on without it.", family.seeds),
            [*family.key_columns(), *(Column(head, site) for site in sites for head in keys)],
            [family.key_cells(system) + row for system, row in zip(federated, rows, strict=True)],
            main=any(cell.value for row in rows for cell in row[1::2]),
        )


def _took_part(run: Run) -> dict[str, dict[str, int]]:
    return run.get("details", "participation") or {}


def cost(family: Family) -> Iterator[Table]:
    measured: dict[str, list[tuple[Run, dict]]] = {}
    for system in contenders(family)[0]:
        llm = system.first.strategy == "llm"
        model = method(system.first) if llm else f"Tagger ({system.first.model_name('backbone.name')})"
        found = [(run, record) for run in system.variant.runs for record in (run.get("details", "cost") or {}).values()]
        if found or llm:
            known = measured.setdefault(model, [])
            known += found if llm or not known else []
    if not measured:
        return
    rows = [
        [Cell(model), *_memory(found), *(_seconds(found, site) for site in family.sites)]
        for model, found in measured.items()
    ]
    yield Table(
        f"{family.slug}-table3-cost",
        f"Cost of tagging on {family.name} (NER Table 3)",
        sentences(
            "The memory that the weights take, and seconds for each note (mean ± standard deviation over notes),",
            "at batch size 1, one at a time and without the cache.",
            "A server's memory cannot be seen, and recorded answers cannot be timed.",
            family.caveats,
        ),
        [
            *columns("Model"),
            *columns("GB", "kind", group="Memory"),
            *columns(*family.sites, group="Seconds for a note"),
        ],
        rows,
        main=any(run.strategy == "llm" for run in family.runs),
    )
    yield from published.costs(family)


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


def entities(family: Family) -> Iterator[Table]:
    described = {
        site: (run, found) for run in reversed(family.runs) for site in family.sites if (found := run.corpus(site))
    }
    parts = [
        (Column(split, site), described[site][0], described[site][1]["splits"][split])
        for site in family.sites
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
    for title, key in {"All entities": "spans", family.unit().capitalize(): "documents"}.items():
        rows.append([Cell(title), *(number(part[key], ",d", [run.name]) for _, run, part in parts)])
    yield Table(
        f"{family.slug}-table1-entities",
        f"Entities in {family.name} (NER Table 1)",
        sentences("Annotated entities of each type, by site and split.", family.caveats),
        [Column("Type"), *(column for column, _, _ in parts)],
        rows,
        frozenset({len(types)}),
    )
