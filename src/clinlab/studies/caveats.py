"""What a report's captions must say about a run's data, in every study to which it applies."""

from clinlab.report.runs import Run


def simulated_notes(run: Run) -> str | None:
    return "The notes are simulated." if run.get("protocol", "simulated") else None


def stand_in_terminology(run: Run) -> str | None:
    stand_in = run.get("details", "terminology", "stand_in")
    return "The terminology is a stand-in for the official one." if stand_in else None
