"""Linking errors: how many each stage made and, on request, some examples."""

from collections.abc import Iterator

from clinlab.report.comparison import Comparison
from clinlab.report.examples import examples_table
from clinlab.report.system import ScoredSystem
from clinlab.report.table import Table, columns, sentences
from clinlab.scoring.linking import has_one_code, judge

_HEADINGS = {
    "misranked": "misranked",
    "missed": "missed by the candidates",
    "absent": "absent from the terminology",
    "no_code": "no gold code",
}


def counts(comparison: Comparison) -> Iterator[Table]:
    split = comparison.split
    rows = [
        comparison.key_cells(system)
        + [system.mean_at("metrics", split, "errors", kind, spec=",.0f") for kind in _HEADINGS]
        for system in comparison.systems
    ]
    if comparison.blind or all(row[-1].value is None for row in rows):
        return
    yield Table(
        f"{comparison.slug}-errors",
        f"Errors in the {split} set of {comparison.name}",
        sentences(
            "One-code mentions that were linked wrongly. A misranked code was among the candidates, but not first.",
            comparison.seeds_note,
            comparison.caveats,
        ),
        [*comparison.key_columns(), *columns(*_HEADINGS.values())],
        rows,
    )


def examples(comparison: Comparison) -> Iterator[Table]:
    return examples_table(comparison, ("document", "mention", "gold", "answer"), _find_errors)


def _find_errors(system: ScoredSystem) -> Iterator[tuple[str, ...]]:
    run = system.first_run
    for row in run.predictions(run.split):
        if has_one_code(row) and (verdict := judge(row)) != "correct":
            answer = row["ranked"][0] if row["ranked"] else ""
            yield _HEADINGS[verdict], row["document"], row.get("text", ""), row["gold"][0], answer
