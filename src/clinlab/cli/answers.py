"""`clinlab answers`: carry LLM answers from one machine to another."""

import argparse
from pathlib import Path
from typing import Any

from clinlab.store.cache import StageCache
from clinlab.store.errors import ClinlabError
from clinlab.store.records import read_result, run_folders
from clinlab.store.settings import default_cache_dir


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="clinlab answers", description="Carry LLM answers to another machine.")
    commands = parser.add_subparsers(dest="command", required=True)
    export = commands.add_parser("export", help="write the answers that some runs used, for llm=recorded or import")
    export.add_argument("runs", nargs="+", type=Path, metavar="DIR", help="a run's or a sweep's folder")
    export.add_argument("--out", type=Path, default=Path("answers.jsonl"), help="default: %(default)s")
    add = commands.add_parser("import", help="add exported answers to this machine's store")
    add.add_argument("files", nargs="+", type=Path, metavar="FILE")
    for command in (export, add):
        command.add_argument("--cache-dir", type=Path, help="the cache_dir that holds the store")
    options = parser.parse_args(arguments)
    if options.command == "export":
        _export(options.runs, options.out, options.cache_dir)
    else:
        _import(options.files, options.cache_dir or default_cache_dir())
    return 0


def _export(folders: list[Path], out: Path, cache_dir: Path | None) -> None:
    from clinlab.llm.answers import AnswerStore
    from clinlab.llm.recorded import Source, write_export

    if out.suffix.lower() != ".jsonl":
        raise ClinlabError(f"An export is a JSONL file. Give --out a name such as {out.stem or 'answers'}.jsonl.")
    if out.exists():
        raise ClinlabError(f"{out} exists, and may hold other answers. Delete it, or give --out another name.")
    sources = []
    entries: dict[str, Any] = {}
    for run in sorted({run for folder in folders for run in run_folders(folder)}):
        result = read_result(run)
        used = result["details"].get("answers", {})
        if not used.get("receipt"):
            continue
        root = cache_dir or Path(result["config"].get("cache_dir") or default_cache_dir())
        found = AnswerStore(StageCache(root).area("answers")).redeem(used["receipt"]) if root.is_dir() else None
        if found is None:
            raise ClinlabError(f"{root} lacks the answers of {run}. Give --cache-dir the cache that the run used.")
        sources.append(Source.model_validate(used))
        entries |= {(entry.model, entry.prompt): entry for entry in found}
    if not entries:
        raise ClinlabError(
            f"No finished run under {', '.join(map(str, folders))} asked an LLM. "
            "Check the path; the answers of llm=recorded are in its llm.path already."
        )
    write_export(out, dict.fromkeys(sources), entries.values())
    print(f"Wrote {len(entries):,} answers to {out}. They quote the corpus: share them only as you would share it.")


def _import(files: list[Path], cache_dir: Path) -> None:
    from clinlab.llm.answers import AnswerStore
    from clinlab.llm.recorded import read_export

    entries = [entry for file in files for entry in read_export(file)[1]]
    store = AnswerStore(StageCache(cache_dir).area("answers"))
    added = store.add(entries)
    print(f"Added {added:,} answers to {store.path}; it had the other {len(entries) - added:,}.")
