"""BioC, as XML or JSON."""

from collections.abc import Iterator
from typing import Any

from lxml import etree

from clinlab.corpus.alignment import Draft, Mark, align, enclose
from clinlab.corpus.codes import split_codes
from clinlab.corpus.readers.passages import lay_out
from clinlab.corpus.sources import Readable, Source, walk
from clinlab.corpus.tables import plain_name
from clinlab.corpus.text import read_records, read_text
from clinlab.store.errors import ClinlabError

_CODES = ("identifier", "conceptid", "mesh", "omim", "cui", "code", "ncbigene", "ncbitaxonomy")
_Node = dict[str, Any]


def read_bioc(path: Readable) -> Iterator[Draft]:
    for source in walk(path, (".xml", ".json", ".bioc")):
        where = str(source)
        try:
            if source.suffix == ".xml" or read_text(source).lstrip().startswith("<"):
                documents = _xml_documents(read_text(source).lstrip(), source)
            else:
                documents = _json_documents([record for _, record in read_records(source)])
            for number, document in enumerate(documents, 1):
                where = f"{source}, document {number}"
                yield _draft(document, where)
        except (TypeError, KeyError, ValueError, AttributeError):
            raise ClinlabError(
                f"{where}: this is not BioC, where documents have passages with an offset and a text, and annotations "
                "have locations with an offset and a length. Export it again, or set the key format."
            ) from None


def _json_documents(content: Any) -> list[_Node]:
    if isinstance(content, list):
        return [document for part in content for document in _json_documents(part)]
    return [content] if "passages" in content else content.get("PubTator3") or content["documents"]


def _xml_documents(text: str, source: Source) -> list[_Node]:
    # The text is decoded already, whatever its declaration says. No DTD or outside entity is ever fetched.
    parser = etree.XMLParser(encoding="utf-8", resolve_entities="internal", remove_comments=True, no_network=True)
    try:
        root = etree.fromstring(text.encode(), parser)
    except etree.XMLSyntaxError as error:
        raise ClinlabError(f"{source}, line {error.lineno}: this is not well-formed XML. Export it again.") from None
    return [_as_json(document) for document in root.iter("{*}document")]


def _as_json(element: Any) -> _Node:
    """An element in the shape that BioC JSON gives it."""
    node: _Node = {**element.attrib, "infons": {}}
    for child in element.iterchildren("{*}*"):
        tag = etree.QName(child).localname
        if tag == "infon":
            node["infons"][child.get("key")] = child.text or ""
        elif tag in ("passage", "sentence", "annotation", "location"):
            node.setdefault(f"{tag}s", []).append(_as_json(child))
        else:
            node[tag] = "".join(child.itertext())
    return node


def _draft(document: _Node, where: str) -> Draft:
    passages = document["passages"]
    leaves = [
        leaf for passage in passages for leaf in ([passage] if passage.get("text") else passage.get("sentences") or ())
    ]
    text = lay_out([(int(leaf["offset"]), leaf.get("text") or "") for leaf in leaves], where)
    marks = [_mark(annotation, where) for annotation in document.get("annotations") or ()]
    for passage in passages:
        for part in [passage, *(passage.get("sentences") or ())]:
            own = [_mark(annotation, where) for annotation in part.get("annotations") or ()]
            marks += _within(part, own, text)
    meta = {key: str(value) for key, value in (document.get("infons") or {}).items()}
    return Draft(str(document.get("id") or "").strip() or None, text, marks, meta)


def _within(part: _Node, marks: list[Mark], text: str) -> list[Mark]:
    """A passage's annotations in characters of the whole text. BioC counts bytes, many of its writers characters."""
    own, offset = part.get("text"), int(part["offset"])
    if not own or not marks:
        return marks
    place = text.find(own, offset)
    # Offsets count from the document's start, though some tools count from the passage's.
    tries = [align(Draft(None, own, [_shifted(mark, -origin) for mark in marks])) for origin in (offset, 0)]
    spans = max(tries, key=lambda spans: sum(map(bool, spans)))
    return [
        _shifted(Mark(span, mark.quote, mark.where), place) if span else mark
        for span, mark in zip(spans, marks, strict=True)
    ]


def _shifted(mark: Mark, by: int) -> Mark:
    span = mark.span
    pieces = [(start + by, end + by) for start, end in span.fragments or [(span.start, span.end)]]
    return Mark(enclose(pieces, span.label, span.codes), mark.quote, mark.where)


def _mark(annotation: _Node, where: str) -> Mark:
    infons = {plain_name(key): value for key, value in (annotation.get("infons") or {}).items()}
    pieces = [(int(at["offset"]), int(at["offset"]) + int(at["length"])) for at in annotation["locations"]]
    codes = next((str(infons[key]) for key in _CODES if infons.get(key)), "")
    span = enclose(pieces, str(infons.get("type") or "").strip(), split_codes(codes, where, "|+,;"))
    quote = annotation.get("text")
    return Mark(span, str(quote) if quote else None, where)
