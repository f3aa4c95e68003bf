"""Parsing the XML file of a classification."""

import re
from typing import Any

from clinlab.core.errors import ClinlabError
from clinlab.corpus.sources import SourceFile

Element = Any
_HEAD_BYTES = 2**14


def has_root(file: SourceFile, name: str) -> bool:
    """Whether a file is XML with this root element, to judge by its beginning."""
    head = file.head(_HEAD_BYTES)
    return head.lstrip().startswith("<") and bool(re.search(rf"<{re.escape(name)}[\s>]", head))


def parse_xml(file: SourceFile, root_name: str) -> Element:
    """The root element, with no namespaces in the tags. No DTD or outside entity is ever opened or fetched."""
    from lxml import etree

    parser = etree.XMLParser(
        resolve_entities="internal", load_dtd=False, no_network=True, remove_comments=True, remove_pis=True
    )
    try:
        root = etree.fromstring(file.read().lstrip(b" \t\r\n"), parser)
    except etree.XMLSyntaxError as error:
        raise ClinlabError(
            f"{file}, line {error.lineno}: this is not well-formed XML in the encoding that it declares, or it uses "
            "an entity from another file. Use the file from the release as it is; it may have been cut short."
        ) from None
    for element in root.iter("{*}*"):
        if element.tag.startswith("{"):
            element.tag = etree.QName(element).localname
    if root.tag != root_name:
        raise ClinlabError(f"{file} does not begin with the element {root_name}. Check kb.path and kb.format.")
    return root
