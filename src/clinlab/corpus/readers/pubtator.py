"""PubTator: a title line, an abstract line, and a line for each mention."""

import re
from dataclasses import dataclass, field

from clinlab.core.errors import ClinlabError
from clinlab.corpus.alignment import RawDocument, RawSpan, align
from clinlab.corpus.codes import split_codes
from clinlab.corpus.document import Span
from clinlab.corpus.readers.base import Match, Reader, ReaderOutput
from clinlab.corpus.sources import SourceFile
from clinlab.corpus.text import split_lines

_FIRST_LINES = 50
_PASSAGE = re.compile(r"([^|\t]+)\|([ta])(?:\||$)")
_MENTION = re.compile(r"([^\t]+)\t *(\d{1,15}) *\t *(\d{1,15}) *\t([^\t]*)(?:\t([^\t]*))?(?:\t([^\t]*))?")
# Tools add scores and flags, so a relation has any width. Its type is a word, and not a mention's missing offset.
_RELATION = re.compile(r"([^\t]+)\t *(?!(?i:na|nan|none|null)\t)[^\W\d]{2}[^\t]*\t[^\t]+\t[^\t]")


class PubtatorReader(Reader):
    """Reads PubTator files. A document's text is its title, a space and its abstract."""

    kind = "pubtator"
    suffixes = (".pubtator", ".txt", ".tsv", ".tab")

    def recognise(self, file: SourceFile) -> Match:
        if file.suffix == ".pubtator":
            return Match.SUFFIX
        return Match.CERTAIN if any(map(_PASSAGE.match, split_lines(file.head())[:_FIRST_LINES])) else Match.NO

    def read_file(self, file: SourceFile) -> ReaderOutput:
        return map(_raw_document, _papers(file))


@dataclass
class _Paper:
    id: str
    title: str
    abstracts: list[str] = field(default_factory=list)
    raw_spans: list[RawSpan] = field(default_factory=list)
    relations: int = 0


def _papers(source: SourceFile) -> list[_Paper]:
    papers: list[_Paper] = []
    latest: dict[str, _Paper] = {}
    for number, line in enumerate(split_lines(source.read_text()), 1):
        where = f"{source}, line {number}"
        if passage := _PASSAGE.match(line):
            name, text = passage[1].strip(), line[passage.end() :]
            if passage[2] == "t":
                papers.append(_Paper(name, text))
                latest[name] = papers[-1]
            else:
                _titled(latest, name, where).abstracts.append(text)
        elif mention := _MENTION.match(line):
            name, start, end, quote, label, codes = mention.groups("")
            span = Span(int(start), int(end), label.strip(), split_codes(codes, where, "|+,;"))
            _titled(latest, name.strip(), where).raw_spans.append(RawSpan(span, quote, where))
        elif relation := _RELATION.match(line):
            _titled(latest, relation[1].strip(), where).relations += 1
        elif line.strip():
            raise ClinlabError(
                f"{where}: this is not PubTator, whose lines are ID|t|title, ID|a|abstract, or ID, start, end, text, "
                "type and code with tabs between. Correct the line, or set the key format."
            )
    return papers


def _raw_document(paper: _Paper) -> RawDocument:
    # Offsets may or may not count spaces at the end of a title; the quotes tell.
    raw_documents = [
        RawDocument(
            paper.id,
            " ".join([title, *paper.abstracts]),
            paper.raw_spans,
            counts={"other_annotations": paper.relations},
        )
        for title in dict.fromkeys([paper.title, paper.title.rstrip()])
    ]
    return raw_documents[0] if len(raw_documents) == 1 else min(raw_documents, key=lambda raw: align(raw).count(None))


def _titled(latest: dict[str, _Paper], name: str, where: str) -> _Paper:
    if name not in latest:
        raise ClinlabError(f"{where}: no title line with this id comes before it. Add ID|t|title, or correct the id.")
    return latest[name]
