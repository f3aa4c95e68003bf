"""`clinlab report`."""

import argparse
from pathlib import Path

from clinlab.core.errors import ClinlabError

_DIFFERENCES_SHOWN = 5


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="clinlab report", description="Make every table and figure that the runs under some folders support."
    )
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR", help="a run, or a folder with runs under it")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="where to write (default: DIR/report; for several, outputs/report)"
    )
    parser.add_argument(
        "--check", action="store_true", help="first recompute every figure from the predictions; fail on a difference"
    )
    parser.add_argument(
        "--examples", action="store_true", help="quote mistaken mentions; the files are then readable by you alone"
    )
    given = parser.parse_intermixed_args(arguments)

    from clinlab.report.build import print_report, write_report

    if given.check:
        _check(given.folders)
    first, *others = given.folders
    beside = first.parent if first.is_file() else first
    out = given.out or (Path("outputs") if others else beside) / "report"
    print_report(write_report(given.folders, out, examples=given.examples))
    return 0


def _check(folders: list[Path]) -> None:
    """Fail if any run's figures differ from those that its predictions give."""
    from clinlab.report.runs import find_runs
    from clinlab.report.table import plain

    runs = find_runs(folders)
    wrong = {run: found for run in runs if (found := list(run.report.check(run)))}
    if wrong:
        lines = [f"{len(wrong)} of {len(runs)} runs failed the check. Restore their files, or run them again."]
        for run, found in wrong.items():
            lines += [plain(str(run.folder)), *(f"  {difference}" for difference in found[:_DIFFERENCES_SHOWN])]
            if len(found) > _DIFFERENCES_SHOWN:
                lines.append(f"  and {len(found) - _DIFFERENCES_SHOWN} more")
        raise ClinlabError("\n".join(lines))
    counts_only = [run for run in runs if not run.has_predictions]
    print(f"Runs whose figures were recomputed from their predictions, and agree: {len(runs) - len(counts_only)}.")
    for run in counts_only:
        print(f"Not recomputable: {plain(str(run.folder))} has counts only. Its figures agree with its counts.")
