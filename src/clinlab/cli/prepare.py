"""`clinlab prepare`."""

import argparse

from clinlab.cli.study import make_parser, to_request
from clinlab.core.plugins import STUDIES


def main(arguments: list[str]) -> int:
    first = argparse.ArgumentParser(
        prog="clinlab prepare",
        description="Fetch the data and models of a run or a sweep, so that the same arguments then need no network.",
    )
    first.add_argument("study", choices=list(STUDIES.kinds()))
    first.add_argument("arguments", nargs=argparse.REMAINDER, help="those of the run or the sweep")
    chosen = first.parse_args(arguments)
    options = make_parser(chosen.study, f"clinlab prepare {chosen.study}").parse_intermixed_args(chosen.arguments)
    options.multirun = True

    from clinlab.runs.preview import prepare

    print(prepare(to_request(chosen.study, options)))
    return 0
