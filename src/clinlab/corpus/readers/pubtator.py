"""PubTator: a title line, an abstract line, and a line for each mention."""

import re
from collections.abc import Iterator
from dataclasses import replace

from clinlab.corpus.alignment import Draft, Mark, align
from clinlab.corpus.codes import split_codes
from clinlab.corpus.document import Span
from clinlab.corpus.sources import Readable, Source, walk
from clinlab.corpus.text import read_text, split_lines
from clinlab.store.errors import ClinlabError

PASSAGE = re.compile(r"([^|\t]+)\|([ta])(?:\||$)")
_MENTION = re.compile(r"([^\t]+)\t *(\d{1,15}) *\t *(\d{1,15}) *\t([^\t]*)\t([^\t]*)(?:\t([^\t]*))?")
_RELATION = re.compile(r"[^\t]+\t[A-Za-z][^\t]*\t[^\t]+\t[^\t]+(?:\t(?:Novel|No|None))?")


def read_pubtator(path: Readable) -> Iterator[Draft]:
    for source in walk(path, (".pubtator", ".txt", ".tsv")):
        yield from _read_file(source)


def _read_file(source: Source) -> list[Draft]:
    drafts: list[Draft] = []
    latest: dict[str, Draft] = {}
    trimmed: list[tuple[Draft, str]] = []
    for number, line in enumerate(split_lines(read_text(source)), 1):
        where = f"{source}, line {number}"
        if passage := PASSAGE.match(line):
            name, text = passage[1].strip(), line[passage.end() :]
            if passage[2] == "t":
                drafts.append(Draft(name, text))
                latest[name] = drafts[-1]
            else:
                draft = _titled(latest, name, where)
                if draft.text != draft.text.rstrip():
                    trimmed.append((draft, f"{draft.text.rstrip()} {text}"))
                draft.text += f" {text}"
        elif mention := _MENTION.match(line):
            name, start, end, quote, label, codes = mention.groups("")
            span = Span(int(start), int(end), label.strip(), split_codes(codes, where, "|+,;"))
            _titled(latest, name.strip(), where).marks.append(Mark(span, quote, where))
        elif line.strip() and not _RELATION.fullmatch(line.strip()):
            raise ClinlabError(
                f"{where}: this is not PubTator, whose lines are ID|t|title, ID|a|abstract, or ID, start, end, text, "
                "type and code with tabs between. Correct the line, or set the key format."
            )
    # Offsets may or may not count spaces at the end of a title; the quotes tell.
    for draft, text in trimmed:
        if align(replace(draft, text=text)).count(None) < align(draft).count(None):
            draft.text = text
    return drafts


def _titled(latest: dict[str, Draft], name: str, where: str) -> Draft:
    if name not in latest:
        raise ClinlabError(f"{where}: no title line with this id comes before it. Add ID|t|title, or correct the id.")
    return latest[name]
