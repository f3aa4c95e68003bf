"""`clinlab STUDY`, such as `clinlab link`: Hydra's flags and overrides, which all studies share."""

import argparse
from pathlib import Path

from clinlab.runs.catalogue import Catalogue
from clinlab.runs.request import RunRequest


def run_study(study: str, arguments: list[str]) -> int:
    parser = make_parser(study, f"clinlab {study}")
    parser.add_argument("-c", "--cfg", choices=["job", "hydra", "all"], help="show the config and run nothing")
    parser.add_argument("-p", "--package", metavar="KEY", help="with --cfg, show this part alone")
    parser.add_argument("--resolve", action="store_true", help="with --cfg hydra, resolve interpolations")
    options = parser.parse_intermixed_args(arguments)
    request = to_request(study, options)
    if options.cfg:
        from clinlab.runs.plan import show_config

        print(show_config(request, options.cfg, options.package, resolve=options.resolve), end="")
        return 0
    from clinlab.runs.sweep import run

    run(request)
    return 0


def make_parser(study: str, prog: str) -> argparse.ArgumentParser:
    catalogue = Catalogue(study)
    groups = [f"  {group}: {', '.join(sorted(options))}" for group, options in catalogue.options.items()]
    parser = argparse.ArgumentParser(
        prog=prog,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        description=catalogue.description if prog == f"clinlab {study}" else None,
        epilog="\n".join(["groups and their options:", *groups, "", "--cfg job lists every key with its value."]),
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="an option of a group, or a key's value")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over values with commas between them")
    parser.add_argument("-cd", "--config-dir", type=Path, metavar="DIR", help="a folder with options of your own")
    parser.add_argument(
        "-cp", "--config-path", "--from", type=Path, metavar="DIR", help="start from the config in a run's folder"
    )
    parser.add_argument("-cn", "--config-name", metavar="NAME", help="start from this config file")
    return parser


def to_request(study: str, options: argparse.Namespace) -> RunRequest:
    return RunRequest(
        study, options.overrides, options.multirun, options.config_dir, options.config_path, options.config_name
    )
