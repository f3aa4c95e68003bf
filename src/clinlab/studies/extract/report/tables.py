"""The extraction study's own tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from clinlab.corpus.document import NO_CODE, Assertion
from clinlab.report.comparison import Comparison
from clinlab.report.examples import examples_table
from clinlab.report.runs import Run
from clinlab.report.study import Measure
from clinlab.report.system import ScoredSystem
from clinlab.report.table import Cell, Table, columns, number, sentences
from clinlab.studies.extract.report.measures import ASSERTION_FLAGS, FURTHER

_MISSED, _SPURIOUS, _WRONG_CODE, _WRONG_OFFSETS = _ERRORS = ("missed", "spurious", "wrong code", "wrong offsets")


def further_scores(comparison: Comparison) -> Iterator[Table]:
    """The measures that only some corpora and terminologies allow."""
    yield from _f1_table(comparison, "further", "Further F1 scores", FURTHER, "")
    note = "The F1 of each flag on the gold spans, so finding and coding play no part."
    yield from _f1_table(comparison, "assertion", "Assertion", ASSERTION_FLAGS, note)


def _f1_table(comparison: Comparison, name: str, title: str, measures: Sequence[Measure], note: str) -> Iterator[Table]:
    split, systems = comparison.split, comparison.systems
    shown = [each for each in measures if any(system.score(each, split).value is not None for system in systems)]
    if shown:
        yield Table(
            f"{comparison.slug}-{name}",
            f"{title} on the {split} set of {comparison.name}",
            sentences(note, *(each.definition for each in shown), comparison.seeds_note, comparison.caveats),
            [*comparison.key_columns(), *columns(*(each.name for each in shown))],
            [[*comparison.key_cells(system), *(system.score(each, split) for each in shown)] for system in systems],
            main=True,
        )


def example_findings(comparison: Comparison) -> Iterator[Table]:
    """What was found in clinlab's own example notes. No other corpus is ever quoted without being asked for."""
    run = comparison.runs[0]
    if run.config.get("data.kind") != "example_notes" or not run.has_predictions:
        return
    rows = [
        [
            Cell(text)
            for text in (row["document"], span["text"], "|".join(span["codes"]), span["name"] or "", _flags(span))
        ]
        for row in run.predictions(comparison.split)
        for span in row["spans"]
    ]
    heads = columns("note", "mention", "code", "concept", "assertion")
    caption = sentences(f"From the run {run.name}.", comparison.caveats)
    yield Table(f"{comparison.slug}-findings", "Findings in the example notes", caption, heads, rows, main=True)


def _flags(span: Any) -> str:
    stated = span.get("assertion")
    flags = [flag.replace("_", " ") for flag in Assertion.FLAGS if stated and stated[flag]]
    return ", ".join(flags) or ("present" if stated else "")


def error_counts(comparison: Comparison) -> Iterator[Table]:
    systems = [system for system in comparison.systems if not (system.counts_only or system.is_blind())]
    rows = []
    for system in systems:
        runs = system.runs[""]
        counts = [Counter(error[0] for error in _errors(run)) for run in runs]
        means = [number(fmean(each[kind] for each in counts), ",.0f", [run.name for run in runs]) for kind in _ERRORS]
        rows.append([*comparison.key_cells(system), *means])
    if rows:
        caption = (
            "A gold mention that was not found exactly has the wrong offsets if an overlapping span has its code, the "
            "wrong code if only other spans overlap it, and is otherwise missed. A spurious span overlaps no gold one."
        )
        yield Table(
            f"{comparison.slug}-errors",
            f"Errors in the {comparison.split} set of {comparison.name}",
            sentences(caption, comparison.seeds_note, comparison.caveats),
            [*comparison.key_columns(), *columns(*_ERRORS)],
            rows,
        )


def error_examples(comparison: Comparison) -> Iterator[Table]:
    def of_first_run(system: ScoredSystem) -> Iterator[tuple[str, ...]]:
        return iter(()) if system.is_blind() else _errors(system.first_run)

    return examples_table(comparison, ("document", "gold", "answer"), of_first_run)


def _errors(run: Run) -> Iterator[tuple[str, ...]]:
    """The kind of each error, its note, and the gold and the predicted spans as text."""
    for row in run.predictions(run.split):
        found = [span for span in row["spans"] if span["codes"]]
        for gold in row["gold"]:
            codes, near = set(gold["codes"]) - {NO_CODE}, _overlapping(gold, found)
            same_code = [span for span in near if codes.intersection(span["codes"])]
            if codes and not any((span["start"], span["end"]) == (gold["start"], gold["end"]) for span in same_code):
                kind = _WRONG_OFFSETS if same_code else _WRONG_CODE if near else _MISSED
                yield kind, row["document"], _shown(gold), "; ".join(map(_shown, same_code or near))
        for span in found:
            if not _overlapping(span, row["gold"]):
                yield _SPURIOUS, row["document"], "", _shown(span)


def _overlapping(span: Any, others: Sequence[Any]) -> list[Any]:
    return [other for other in others if other["start"] < span["end"] and span["start"] < other["end"]]


def _shown(span: Any) -> str:
    return f"{span['text']} ({span['name'] or '|'.join(span['codes'])})"
