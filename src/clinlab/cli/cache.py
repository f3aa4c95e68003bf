"""`clinlab cache`."""

import argparse
import shutil
import time
from collections import defaultdict
from pathlib import Path

from rich import filesize
from rich.console import Console
from rich.table import Table

from clinlab.core.cache import Entry, StageCache, folder_size
from clinlab.core.errors import ClinlabError, suggest
from clinlab.core.settings import default_cache_dir, user_path

_DAY = 86_400
_KEPT_UNLESS_NAMED = {"downloads": "downloaded corpora", "answers": "LLM answers"}


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="clinlab cache", description="Show what the cache holds, or prune it.")
    parser.add_argument("action", nargs="?", choices=["show", "prune"], default="show")
    parser.add_argument("--cache-dir", type=Path, default=default_cache_dir(), metavar="DIR")
    parser.add_argument("--stage", action="append", default=[], metavar="NAME", help="prune this stage alone")
    parser.add_argument("--older-than", type=float, default=0, metavar="DAYS", help="prune what lay unused this long")
    for area, content in _KEPT_UNLESS_NAMED.items():
        parser.add_argument(f"--{area}", action="store_true", help=f"delete all {content}, and no stage")
    options = parser.parse_args(arguments)
    cache = StageCache(user_path(options.cache_dir))
    if options.action == "prune":
        areas = [area for area in _KEPT_UNLESS_NAMED if getattr(options, area)]
        if areas and (options.stage or options.older_than):
            raise ClinlabError(f"--{areas[0]} deletes all of them, so it cannot go with --stage or --older-than.")
        freed = _delete_areas(cache, areas) if areas else _prune_stages(cache, options.stage, options.older_than)
        print(f"Freed {filesize.decimal(freed)}.")
    _show(cache)
    return 0


def _delete_areas(cache: StageCache, areas: list[str]) -> int:
    freed = sum(folder_size(cache.area(area)) for area in areas)
    for area in areas:
        shutil.rmtree(cache.area(area))
    return freed


def _prune_stages(cache: StageCache, stages: list[str], days: float) -> int:
    entries = list(cache.entries())
    held = {entry.stage for entry in entries}
    for stage in set(stages) - held:
        raise ClinlabError(f"The cache has no stage {stage}. {suggest(stage, held)}")
    cutoff = time.time() - days * _DAY
    chosen = [entry for entry in entries if entry.stage in (stages or held) and entry.last_used <= cutoff]
    return sum(entry.size for entry in chosen if cache.remove(entry))


def _show(cache: StageCache) -> None:
    by_stage: dict[str, list[Entry]] = defaultdict(list)
    for entry in cache.entries():
        by_stage[entry.stage].append(entry)
    table = Table("Holds", "Entries", "Size", "Last used")
    for stage, entries in by_stage.items():
        used = time.strftime("%Y-%m-%d", time.localtime(max(entry.last_used for entry in entries)))
        table.add_row(stage, str(len(entries)), filesize.decimal(sum(entry.size for entry in entries)), used)
    for area, content in _KEPT_UNLESS_NAMED.items():
        table.add_row(content, "", filesize.decimal(folder_size(cache.root / area)), "")
    print(f"The cache is {cache.root}.")
    Console(markup=False).print(table)
