"""From annotated documents to mentions, and from mentions to examples."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import accumulate

from clinlab.corpus.document import Document
from clinlab.linking.abbreviations import Abbreviations
from clinlab.linking.aliases import Example
from clinlab.linking.mentions import Mention
from clinlab.store.records import Split
from clinlab.terminology.concepts import Terminology


def extract_mentions(
    documents: Iterable[Document], terminology: Terminology, split: Split = "test", *, abbreviations: bool = True
) -> list[Mention]:
    """A mention for each span, in order."""

    @cache
    def resolve(code: str) -> str:
        return terminology.resolve(code) or code

    return [mention for document in documents for mention in _of_document(document, split, resolve, abbreviations)]


def examples_of(mentions: Iterable[Mention]) -> list[Example]:
    """The mentions that have one code."""
    return [Example(each.query, each.gold[0], each.group or "") for each in mentions if len(each.gold) == 1]


def _of_document(document: Document, split: Split, resolve: Callable[[str], str], expand: bool) -> Iterator[Mention]:
    group = document.id if split == "train" else None
    texts = document.text.split("\f")
    starts = [0, *accumulate(len(text) + 1 for text in texts)]
    passages = [bisect_right(starts, span.start) - 1 for span in document.spans]
    queries = [document.quote(span) for span in document.spans]
    if expand:
        by_end: dict[int, dict[int, str]] = defaultdict(dict)
        for span, passage, text in zip(document.spans, passages, queries, strict=True):
            by_end[passage][span.end - starts[passage]] = text
        found = {passage: Abbreviations(texts[passage], mentions) for passage, mentions in by_end.items()}
        queries = [found[passage].expand(text) for passage, text in zip(passages, queries, strict=True)]
    for span, passage, query in zip(document.spans, passages, queries, strict=True):
        yield Mention(document, span, query, tuple(dict.fromkeys(map(resolve, span.codes))), group, passage)
