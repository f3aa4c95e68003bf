"""CoNLL: a token and its tag on each line, in IOB1, IOB2, IOBES or BILOU, and an empty line after each sentence."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate

from clinlab.corpus.alignment import Draft, Mark
from clinlab.corpus.document import Span
from clinlab.corpus.sources import Readable, Source, walk
from clinlab.corpus.tables import plain_name
from clinlab.corpus.text import read_text, split_lines
from clinlab.store.errors import ClinlabError

TAG = re.compile(r"[Oo]|([BIESLUbieslu])(?:[-_](\S.*))?")
DOCUMENT = "document"
"""The meta field that holds the document that a sentence or a mention comes from."""
_UNTYPED = "ENTITY"
_TAG_COLUMNS = {"tag", "tags", "label", "labels", "ner", "nertag", "nertags", "bio", "iob"}
_SUFFIXES = (".conll", ".iob", ".iob2", ".iobes", ".bio", ".tsv", ".txt")


def read_conll(path: Readable) -> Iterator[Draft]:
    for source in walk(path, _SUFFIXES):
        yield from _read_file(source)


def from_tags(tokens: Sequence[str], tags: Sequence[str], where: str) -> Draft:
    """The tokens joined by spaces, with a span for each entity. An I- tag that continues nothing opens one."""
    starts = list(accumulate((len(token) + 1 for token in tokens), initial=0))
    entities: list[tuple[str, list[int]]] = []
    unfinished = None
    for place, tag in enumerate(tags):
        if tag == "O":
            unfinished = None
            continue
        parts = TAG.fullmatch(tag.strip())
        if not parts:
            raise ClinlabError(
                f"{where}: the tag of token {place + 1} is not O, B-TYPE, I-TYPE or the like. Correct it."
            )
        prefix, label = (parts[1] or "O").upper(), parts[2] or _UNTYPED
        if prefix in "IEL" and unfinished == label.casefold():
            entities[-1][1].append(place)
        elif prefix != "O":
            entities.append((label, [place]))
        unfinished = label.casefold() if prefix in "BI" else None
    marks = []
    for label, places in entities:
        words = [place for place in places if tokens[place].strip()] or places
        marks.append(Mark(Span(starts[words[0]], starts[words[-1] + 1] - 1, label), where=where))
    return Draft(None, " ".join(tokens), marks, unit="sentences")


def _read_file(source: Source) -> Iterator[Draft]:
    tokens: list[str] = []
    tags: list[str] = []
    meta: dict[str, str] = {}
    begun = False
    for number, line in enumerate([*split_lines(read_text(source)), ""], 1):
        cells = line.rstrip().split("\t") if "\t" in line.rstrip() else line.split()
        if cells and cells[0] != "-DOCSTART-":
            if TAG.fullmatch(cells[-1].strip()) and len(cells) > 1:
                tokens.append(cells[0].strip())
                tags.append(cells[-1])
                begun = True
            elif not _is_heading(cells, begun, within_sentence=bool(tokens)):
                raise ClinlabError(
                    f"{source}, line {number}: a CoNLL line has a token first and a tag (O, B-TYPE, I-TYPE, E-TYPE or "
                    "S-TYPE) last, with tabs or spaces between. Correct the line, or set the key format."
                )
            continue
        if tokens:
            draft = from_tags(tokens, tags, f"{source}, line {number - len(tokens)}")
            draft.meta = dict(meta)
            yield draft
            tokens, tags = [], []
        if cells:
            meta = {DOCUMENT: f"{source.relative}:{number}"}


def _is_heading(cells: list[str], begun: bool, *, within_sentence: bool) -> bool:
    """A comment above a sentence, or the names of the columns above the first."""
    is_comment = cells[0].startswith("#") and not within_sentence
    return is_comment or (not begun and plain_name(cells[-1]) in _TAG_COLUMNS)
