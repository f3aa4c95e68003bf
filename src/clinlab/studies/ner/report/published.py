"""The federated paper's figures, set beside ours with the reasons why they may not be comparable."""

from collections.abc import Iterator

from clinlab.report.budget import Budgets
from clinlab.report.comparison import Comparison
from clinlab.report.table import Table, columns, labels, number, sentences, with_deviation
from clinlab.scoring.ner import SCHEMES
from clinlab.studies.ner.report.methods import best_of_each_method, is_llm, method_name

OURS, PUBLISHED = "this report", "published"

_ACUITY = {
    "Llama-3-70B Q4": ((0.375, 0.543), (0.660, 0.777)),
    "Mixtral-8x7B Q4": ((0.288, 0.467), (0.423, 0.497)),
    "FedAvg": ((0.942, 0.977), (0.544, 0.814)),
    "STWT": ((0.940, 0.976), (0.519, 0.844)),
    "Local, this site": ((0.943, 0.985), (0.427, 0.792)),
    "Local, the other site": ((0.204, 0.583), (0.502, 0.760)),
}
"""Strict and partial micro F1, on Stanford's notes and on Moorfields'.

The paper's Table 4 puts each cross-site column under the site that trained the model. Its text, and the column's N/A
cells for types that Moorfields lacks, show that .502 is Stanford's model on Moorfields' notes.
"""
_COSTS = {
    "Llama-3-70B Q4": (43.17, (6.0, 2.58), (2.95, 1.33)),
    "Mixtral-8x7B Q4": (27.2, (1.79, 1.15), (2.03, 1.6)),
    "BlueBERT": (0.8, (0.00595, None), (0.00495, None)),
}
_HOSPITALS = ("Stanford", "Moorfields")


def scores(comparison: Comparison) -> Iterator[Table]:
    """Each method's best system beside the paper's Table 4, if the notes are the simulated ones about visual acuity."""
    dataset = comparison.runs[0].config.get("data.kind") or comparison.dataset
    if comparison.split != "test" or comparison.blind or dataset != "acuity":
        return
    systems = best_of_each_method(comparison)[0]
    budgets = Budgets(systems)
    rows = [
        labels(OURS, budgets.marked(method_name(system), system), site)
        + [
            system.mean_at("metrics", "test", system.model, site, scheme, "micro", "f1", site=site)
            for scheme in SCHEMES
        ]
        for site in comparison.sites
        for system in systems
        if site in system.runs
    ]
    ours = len(rows)
    for place, hospital in enumerate(_HOSPITALS):
        rows += [[*labels(PUBLISHED, method, hospital), *map(number, at[place])] for method, at in _ACUITY.items()]
    verdict = (
        "Micro F1 on each site's notes. Published rows are from the federated paper's Table 4, with the cross-site "
        "figures under the site that its text says they were tested at. Ours are not comparable with them: the "
        "paper's notes are real and private, and it seems to choose its best round on test, where we use validation."
    )
    yield Table(
        f"{comparison.slug}-published",
        f"Beside the published figures: {comparison.name}",
        sentences(verdict, comparison.seeds_note, comparison.caveats),
        columns("source", "system", "site", "strict F1", "partial F1"),
        rows,
        frozenset({ours}),
    )


def costs(comparison: Comparison) -> Iterator[Table]:
    """The paper's Table 3, where ours has an LLM to set beside it."""
    if not any(is_llm(run) for run in comparison.runs):
        return
    rows = [
        [
            *labels(PUBLISHED, model),
            number(memory, "g"),
            *(number(mean, "g") if sd is None else with_deviation(number(mean, "g"), sd, "g") for mean, sd in times),
        ]
        for model, (memory, *times) in _COSTS.items()
    ]
    yield Table(
        f"{comparison.slug}-published-cost",
        "Published cost of tagging",
        "From the federated paper's Table 3: two A100s at Stanford and three P100s at Moorfields. "
        "Not comparable with ours: the notes and the hardware differ, and our memory is that of the weights alone.",
        [*columns("source", "model", "GPU memory (GB)"), *columns(*_HOSPITALS, group="Seconds for a note")],
        rows,
    )
