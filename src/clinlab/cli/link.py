"""`clinlab link`."""

from clinlab.cli.study_arguments import run_study


def main(arguments: list[str]) -> int:
    return run_study("link", arguments)
