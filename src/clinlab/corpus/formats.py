"""Telling a corpus's format from its files' names and, where formats share a suffix, from their first lines."""

import re
from itertools import islice

from clinlab.corpus.readers.conll import TAG
from clinlab.corpus.readers.pubtator import PASSAGE
from clinlab.corpus.settings import READERS
from clinlab.corpus.sources import Readable, Source, walk
from clinlab.corpus.text import read_lines
from clinlab.store.errors import ClinlabError

_BY_SUFFIX = {
    **dict.fromkeys([".conll", ".iob", ".iob2", ".iobes", ".bio"], "conll"),
    **dict.fromkeys([".jsonl", ".ndjson"], "jsonl"),
    **dict.fromkeys([".csv", ".xlsx", ".xlsm", ".xls"], "table"),
    ".pubtator": "pubtator",
    ".ann": "brat",
    ".xml": "bioc",
}
_SHARED = (".json", ".tsv", ".tab", ".txt")
_FIRST_LINES = 50


def format_of(path: Readable) -> str:
    firsts: dict[str, Source] = {}
    for source in walk(path, [*_BY_SUFFIX, *_SHARED]):
        if source.suffix == ".ann":
            return "brat"
        firsts.setdefault(source.suffix, source)
    formats = {_BY_SUFFIX.get(suffix) or _by_first_lines(source) for suffix, source in firsts.items()}
    found = [format for format in formats if format]
    if len(found) != 1:
        raise ClinlabError(
            f"The name of {path} does not settle its format. Set the key format (or --format) to one of: "
            f"{', '.join(READERS.built_in)}."
        )
    return found[0]


def _by_first_lines(source: Source) -> str | None:
    if source.suffix not in _SHARED:
        return None
    lines = [line for _, line in islice(read_lines(source), _FIRST_LINES) if line.strip()]
    if source.suffix == ".json":
        return (
            "bioc"
            if any(re.search(r'"passages"\s*:', line) and '"entities"' not in line for line in lines)
            else "jsonl"
        )
    if any(PASSAGE.match(line) for line in lines):
        return "pubtator"
    tags = [tag for line in lines if TAG.fullmatch(tag := line.split()[-1])]
    # A note's lines may end in a letter that is also a tag: "hepatitis B", "6/12 L".
    if len(tags) > len(lines) / 2 and (source.suffix != ".txt" or (len(tags) > 1 and "O" in tags)):
        return "conll"
    return "table" if source.suffix != ".txt" else None
