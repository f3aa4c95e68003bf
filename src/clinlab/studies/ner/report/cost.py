"""The memory and time that tagging takes: the federated paper's Table 3."""

from collections.abc import Iterator
from statistics import fmean

from clinlab.report.comparison import Comparison
from clinlab.report.runs import Run
from clinlab.report.table import (
    Cell,
    Table,
    columns,
    number,
    sentences,
    with_deviation,
)
from clinlab.studies.ner.report import published
from clinlab.studies.ner.report.methods import best_of_each_method, is_llm, method_name

_NOT_MEASURED = "not measured"

CostRecords = list[tuple[Run, dict]]
"""The entries of `details.cost`, each with its run."""


def tables(comparison: Comparison) -> Iterator[Table]:
    """A row for each LLM and each tagger's backbone, and the paper's own table."""
    measured: dict[str, CostRecords] = {}
    for system in best_of_each_method(comparison)[0]:
        runs = system.configuration.runs
        found = [(run, record) for run in runs for record in (run.get("details", "cost") or {}).values()]
        if is_llm(system.first_run):
            measured.setdefault(method_name(system), []).extend(found)
        elif found:
            # A tagger's cost does not depend on the strategy that trained it, so the first one is enough.
            measured.setdefault(f"Tagger ({system.first_run.model_name('backbone.name')})", found)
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


def _memory(found: CostRecords) -> list[Cell]:
    known = [
        (record["memory_bytes"], record.get("memory_kind") or "", run.name)
        for run, record in found
        if record.get("memory_bytes")
    ]
    if not known:
        return [number(None), Cell(_NOT_MEASURED)]
    size, kind, run = max(known)
    return [number(size / 1e9, ".2f", [run]), Cell(kind)]


def _seconds(found: CostRecords, site: str) -> Cell:
    timed = {run.name: at for run, record in found if (at := (record.get("seconds_per_note") or {}).get(site))}
    if not timed:
        return number(None, missing=_NOT_MEASURED)
    mean = fmean(at["mean"] for at in timed.values())
    spec = ".2f" if mean >= 1 else ".4f"
    return with_deviation(number(mean, spec, timed), fmean(at["sd"] or 0 for at in timed.values()), spec)
