"""`clinlab quickstart`."""

import argparse

from clinlab.core.settings import user_path
from clinlab.runs.studies import RunRequest


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="clinlab quickstart",
        description="Link lay terms to the Human Phenotype Ontology, then federate two sites of simulated notes.",
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="keys for both studies, such as output_dir")
    given = parser.parse_args(arguments).overrides
    folders = [item.partition("=")[2] for item in given if item.startswith("output_dir=")]
    others = [item for item in given if not item.startswith("output_dir=")]
    root = user_path(folders[-1] if folders else "outputs/quickstart")

    from clinlab.report.build import write_report
    from clinlab.runs.sweep import run

    folders_run = [
        *run(RunRequest("link", ["candidates=tfidf,dense,ensemble", *others, f"output_dir={root / 'link'}"], True)),
        *run(RunRequest("ner", ["experiment=quickstart", *others, f"output_dir={root / 'ner'}"], True)),
    ]
    if folders_run:
        write_report(folders_run, root / "report")
        print(f"Both studies' tables and figures are in {root / 'report'}.")
    return 0
