"""`clinlab quickstart`."""

import argparse

from clinlab.core.plugins import STUDIES
from clinlab.core.settings import user_path
from clinlab.runs.catalogue import Catalogue
from clinlab.runs.request import RunRequest


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="clinlab quickstart",
        description="Run experiment=quickstart of each study. It needs no data of your own, and takes a few minutes.",
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="keys for every study, such as output_dir")
    given = parser.parse_args(arguments).overrides
    folders = [item.partition("=")[2] for item in given if item.startswith("output_dir=")]
    others = [item for item in given if not item.startswith("output_dir=")]
    root = user_path(folders[-1] if folders else "outputs/quickstart")

    from clinlab.report.build import write_report
    from clinlab.runs.sweep import run

    folders_run = []
    for study in STUDIES.built_in:
        if "quickstart" in Catalogue(study).options.get("experiment", ()):
            overrides = ["experiment=quickstart", *others, f"output_dir={root / study}"]
            folders_run += run(RunRequest(study, overrides, multirun=True))
    if folders_run:
        write_report(folders_run, root / "report")
        print(f"The tables and figures of all studies are in {root / 'report'}.")
    return 0
