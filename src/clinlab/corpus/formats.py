"""Telling a corpus's format from its files' names and, where formats share a suffix, from their first lines."""

import re
from collections import Counter
from itertools import islice

from clinlab.core.errors import ClinlabError
from clinlab.corpus.readers.conll import CONLL_SUFFIXES, cells_of
from clinlab.corpus.readers.pubtator import PASSAGE
from clinlab.corpus.readers.tags import TAG
from clinlab.corpus.settings import READERS
from clinlab.corpus.sources import Readable, SourceFile, walk
from clinlab.corpus.text import read_lines
from clinlab.corpus.unsupported import UNSUPPORTED_SUFFIXES, refuse_unsupported, refuse_unsupported_file

_BY_SUFFIX = {
    **dict.fromkeys(CONLL_SUFFIXES, "conll"),
    **dict.fromkeys([".jsonl", ".ndjson"], "jsonl"),
    **dict.fromkeys([".csv", ".xlsx", ".xlsm", ".xls"], "table"),
    ".pubtator": "pubtator",
    ".ann": "brat",
    ".xml": "bioc",
    ".bioc": "bioc",
}
_SHARED = (".json", ".tsv", ".tab", ".txt")
_FIRST_LINES = 50


class PlainTextError(ClinlabError):
    """The path holds text files in no format of annotations. That is an error unless notes alone will do."""


def format_of(path: Readable) -> str:
    firsts: dict[str, SourceFile] = {}
    for source in walk(path, [*_BY_SUFFIX, *_SHARED, *UNSUPPORTED_SUFFIXES]):
        if source.suffix == ".ann":
            return "brat"
        firsts.setdefault(source.suffix, source)
    for source in firsts.values():
        refuse_unsupported_file(source)
    found = {_BY_SUFFIX.get(suffix) or _by_first_lines(source) for suffix, source in firsts.items()}
    formats = list(filter(None, found))
    if len(formats) == 1:
        return formats[0]
    if not firsts:
        refuse_unsupported(path)
    raise (PlainTextError if not formats and ".txt" in firsts else ClinlabError)(
        f"The name of {path} does not settle its format. Set the key format (or --format) to one of: "
        f"{', '.join(READERS.built_in)}."
    )


def _by_first_lines(source: SourceFile) -> str | None:
    if source.suffix not in _SHARED:
        return None
    first = [line for _, line in islice(read_lines(source), _FIRST_LINES)]
    lines = [line for line in first if line.strip()]
    if source.suffix == ".json":
        # BigBio has passages too, with "offsets".
        is_bioc = all(any(re.search(rf'"{key}"\s*:', line) for line in lines) for key in ("passages", "offset"))
        return "bioc" if is_bioc else "jsonl"
    if any(PASSAGE.match(line) for line in lines):
        return "pubtator"
    rows = [cells_of(line) for line in lines if not line.startswith("# ")]
    if _has_tags(rows, source.suffix) or (len(lines) < len(first) and _has_numbered_tags(rows)):
        return "conll"
    return "table" if source.suffix != ".txt" else None


def _has_tags(rows: list[list[str]], suffix: str) -> bool:
    """Whether the last column is mostly tags, or another one is and has both O and B- among them."""
    last = [row[-1] for row in rows if TAG.fullmatch(row[-1])]
    # A note's lines may end in a letter that is also a tag: "hepatitis B", "6/12 L".
    if len(last) > len(rows) / 2 and (suffix != ".txt" or (len(last) > 1 and "O" in last)):
        return True
    starts = Counter((at, cell[:2]) for row in rows for at, cell in enumerate(row) if TAG.fullmatch(cell))
    columns = Counter(at for at, _ in starts.elements())
    return any(count > len(rows) / 2 and starts[at, "O"] and starts[at, "B-"] for at, count in columns.items())


def _has_numbered_tags(rows: list[list[str]]) -> bool:
    """Whether each line is one word and a small number, which is mostly 0. The reader then says what is wrong."""
    tags = [row[1] for row in rows if len(row) == 2 and " " not in row[0] and re.fullmatch(r"\d\d?", row[1])]
    return len(tags) == len(rows) > 2 and tags.count("0") * 2 >= len(tags)
