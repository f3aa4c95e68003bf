"""CoNLL: a token and its tag on each line, in IOB1, IOB2, IOBES or BILOU, and an empty line after each sentence."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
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
_TOKEN_COLUMNS = {"token", "tokens", "word", "words", "form"}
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


@dataclass
class _Sentence:
    line: int
    document: str | None
    rows: list[list[str]] = field(default_factory=list)


def _read_file(source: Source) -> Iterator[Draft]:
    header, sentences = _sentences(source)
    column = _token_column(header, sentences)
    for sentence in sentences:
        tokens = [_unquoted(row[min(column, len(row) - 2)].strip()) for row in sentence.rows]
        draft = from_tags(tokens, [row[-1] for row in sentence.rows], f"{source}, line {sentence.line}")
        draft.meta = {DOCUMENT: sentence.document} if sentence.document else {}
        yield draft


def _sentences(source: Source) -> tuple[list[str], list[_Sentence]]:
    """The names of the columns, if the file gives them, and its sentences."""
    header: list[str] = []
    sentences: list[_Sentence] = []
    document, documents, within = None, 0, False
    for number, line in enumerate(map(str.rstrip, split_lines(read_text(source))), 1):
        cells = line.split("\t") if "\t" in line else line.split()
        if not cells or (line.startswith("# ") and not within and len(cells) > 4):
            within = False
        elif cells[0] == "-DOCSTART-":
            documents += 1
            document, within = f"{source.relative}:{documents}", False
        elif len(cells) > 1 and TAG.fullmatch(cells[-1].strip()):
            if not within:
                sentences.append(_Sentence(number, document))
            sentences[-1].rows.append(cells)
            within = True
        elif not sentences and plain_name(cells[-1]) in _TAG_COLUMNS:
            header = [plain_name(cell) for cell in cells]
        elif within or not line.startswith("#"):
            raise ClinlabError(
                f"{source}, line {number}: a CoNLL line has a token first and a tag (O, B-TYPE, I-TYPE, E-TYPE or "
                "S-TYPE) last, with tabs or spaces between. Correct the line, or set the key format."
            )
    return header, sentences


def _token_column(header: list[str], sentences: list[_Sentence]) -> int:
    """The first column, unless the header names another or the first only numbers the tokens or sentences."""
    if named := [place for place, name in enumerate(header) if name in _TOKEN_COLUMNS]:
        return named[0]
    return int(all(len(row) > 2 and row[0].strip().isdecimal() for sentence in sentences for row in sentence.rows))


def _unquoted(token: str) -> str:
    """A token that Excel wrapped because it holds a comma or a quote mark."""
    wrapped = token.startswith('"') and re.fullmatch(r'"((?:[^"]|"")+)"', token)
    return wrapped[1].replace('""', '"') if wrapped and re.search('[",;]', wrapped[1]) else token
