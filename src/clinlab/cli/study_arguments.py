"""The arguments that `clinlab link` and `clinlab ner` share: Hydra's flags and overrides."""

import argparse
from pathlib import Path

from clinlab.runs.studies import RunRequest, StudyName, built_in_options

_EXAMPLES = {
    "link": ["-m candidates=tfidf,dense,ensemble", "data=ncbi_disease encoder=minilm reranker=shared"],
    "ner": ["-m strategy=local,fedavg,stwt seed=0,1,2", "experiment=strategies data=disease_federation"],
}


def run_study(study: StudyName, arguments: list[str]) -> int:
    parser = make_parser(study, f"clinlab {study}")
    parser.add_argument("-c", "--cfg", choices=["job", "hydra", "all"], help="show the config and run nothing")
    parser.add_argument("-p", "--package", metavar="KEY", help="with --cfg, show this part alone")
    parser.add_argument("--resolve", action="store_true", help="with --cfg hydra, resolve interpolations")
    options = parser.parse_intermixed_args(arguments)
    request = to_request(study, options)
    if options.cfg:
        from clinlab.runs.composing import show_config

        print(show_config(request, options.cfg, options.package, resolve=options.resolve), end="")
        return 0
    from clinlab.runs.sweep import run

    run(request)
    return 0


def make_parser(study: StudyName, prog: str) -> argparse.ArgumentParser:
    groups = [f"  {group}: {', '.join(names)}" for group, names in built_in_options(study).items()]
    examples = [f"  {prog} {example}" for example in _EXAMPLES[study]]
    parser = argparse.ArgumentParser(
        prog=prog,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="\n".join(["groups:", *groups, "", "examples:", *examples, "", "--cfg job lists every key."]),
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="an option of a group, or a key's value")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over values with commas between them")
    parser.add_argument("-cd", "--config-dir", type=Path, metavar="DIR", help="a folder with options of your own")
    parser.add_argument(
        "-cp", "--config-path", "--from", type=Path, metavar="DIR", help="start from the config in a run's folder"
    )
    parser.add_argument("-cn", "--config-name", metavar="NAME", help="start from this config file")
    return parser


def to_request(study: StudyName, options: argparse.Namespace) -> RunRequest:
    return RunRequest(
        study, options.overrides, options.multirun, options.config_dir, options.config_path, options.config_name
    )
