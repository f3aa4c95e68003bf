"""How a report shows extraction runs."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

from clinlab.core.records import SPLITS
from clinlab.report.check import disagreements
from clinlab.report.comparison import Comparison
from clinlab.report.page import Item
from clinlab.report.runs import Run
from clinlab.report.study import StudyReport
from clinlab.report.table import sentences
from clinlab.scoring.extraction import score_rows
from clinlab.studies.caveats import simulated_notes, stand_in_terminology
from clinlab.studies.extract.report import tables
from clinlab.studies.extract.report.measures import DOCUMENT_F1, DOCUMENT_PRECISION, DOCUMENT_RECALL, MENTION_F1


class ExtractReport(StudyReport):
    """Compares extraction runs by the codes that they find in each note, and by their mentions."""

    title = "Extraction"
    headline = DOCUMENT_F1
    other_measures = (DOCUMENT_PRECISION, DOCUMENT_RECALL, MENTION_F1)
    tie_breaker = MENTION_F1
    prediction_fields = ("gold", "spans", "counts")
    data_keys = ("data", "kb")
    detail_tables: ClassVar[Mapping[str, str]] = {"finder": "What the finder learnt"}

    def check(self, run: Run) -> Iterable[str]:
        """Add up the notes' counts again, and compare every metric."""
        if not run.has_predictions:
            return super().check(run)
        splits = [split for split in SPLITS if run.get("metrics", split)]
        scored: dict[str, Any] = {split: score_rows(list(run.predictions(split))) for split in splits}
        return disagreements("metrics", run.result["metrics"], scored)

    def seed_key(self, run: Run) -> str | None:
        return None if run.get("details", "finder", "seed") is None else "seed"

    def unscored_note(self, comparison: Comparison) -> str | None:
        return f"The {comparison.split} set has no codes, so its findings are not scored." if comparison.blind else None

    def caveat(self, run: Run) -> str | None:
        return sentences(simulated_notes(run), stand_in_terminology(run)) or None

    def results(self, comparison: Comparison) -> Iterator[Item]:
        yield from tables.further_scores(comparison)
        yield from tables.example_findings(comparison)

    def error_analysis(self, comparison: Comparison) -> Iterable[Item]:
        return tables.error_counts(comparison)

    def error_examples(self, comparison: Comparison) -> Iterable[Item]:
        return tables.error_examples(comparison)

    def protocol_facts(self, run: Run) -> dict[str, Any]:
        return {"terminology": run.get("details", "terminology") or {}}
