"""A table of example errors, for a study's `error_examples`. It is the only table that quotes the corpus."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from clinlab.report.comparison import Comparison
from clinlab.report.system import ScoredSystem
from clinlab.report.table import Cell, Table, columns, labels

EXAMPLES_OF_A_KIND = 10


def examples_table(
    comparison: Comparison, headings: Sequence[str], find_errors: Callable[[ScoredSystem], Iterable[Sequence[str]]]
) -> Iterator[Table]:
    """Some errors of the best system. `find_errors` gives each error's kind, and then a text for each heading."""
    with_predictions = [system for system in comparison.systems if system.first_run.has_predictions]
    if not with_predictions:
        return
    system = comparison.best_or_first(with_predictions)
    by_kind: dict[str, list[list[str]]] = defaultdict(list)
    for kind, *example in find_errors(system):
        by_kind[kind].append(example)
    rows: list[list[Cell]] = []
    breaks = set()
    for kind, found in sorted(by_kind.items()):
        breaks.add(len(rows))
        shown = min(len(found), EXAMPLES_OF_A_KIND)
        rows += [labels(kind, *found[place * len(found) // shown]) for place in range(shown)]
    if rows:
        yield Table(
            f"{comparison.slug}-examples",
            f"Examples of errors on {comparison.name}",
            f"Up to {EXAMPLES_OF_A_KIND} of each kind, spread evenly over the {comparison.split} set, from the run "
            f"{system.first_run.name}. This table quotes the corpus: share it only where the corpus may go.",
            columns("error", *headings),
            rows,
            frozenset(breaks - {0}),
        )
