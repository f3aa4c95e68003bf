"""Gold codes that need a terminology to be read: codes in several vocabularies, codes in comments, placeholders."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from clinlab.corpus.document import NO_CODE, Document, Span

Resolve = Callable[[str], str | None]
"""From a gold code to a terminology's id, or None if it lacks the code."""
SETTLED = {
    "codes_from_comments": "spans take their codes from their annotator's comment.",
    "comments_without_codes": "spans without a code have a comment that does not begin with a code of the terminology.",
    "codes_of_other_vocabularies": "spans have ids in several vocabularies, and keep those that the terminology has.",
}
BLIND = {"placeholder_codes": "spans have a placeholder and none has a code, so they get predictions and no score."}
_SEPARATOR = re.compile(r"[|+,;]")
_FILLER = re.compile(
    r"(?:\w+:)?(?:\W+|0[0.]*|[A-Z]0{6,}|[X.]+|-[\d.]+|9{3,}|O|unk(?:nown)?|no[_ ]?map|un(?:mapped|coded|assigned)"
    r"|missing|blind(?:ed)?|hidden|masked|withheld|dummy|placeholder|pending|tba|code|none|null)",
    re.IGNORECASE,
)
_NO_CODE = {"no_code", "nocode", "cui-less", "nil"}


def settle_codes(parts: Sequence[Sequence[Document]], resolve: Resolve) -> tuple[list[list[Document]], Counter[str]]:
    """The parts of one corpus with the codes that are to be scored, and a count for each key of SETTLED."""
    resolve = cache(resolve)
    comments = {span.comment for part in parts for document in part for span in document.spans if span.comment}
    in_comments = _codes_in(comments, resolve)
    counts: Counter[str] = Counter()

    def settle(span: Span) -> Span:
        codes = _of_the_terminology(span, resolve)
        counts["codes_of_other_vocabularies"] += codes != span.codes
        commented = in_comments.get(span.comment)
        if commented and (not codes or (not any(map(resolve, codes)) and any(map(resolve, commented)))):
            codes = commented
            counts["codes_from_comments"] += 1
        counts["comments_without_codes"] += bool(span.comment) and not codes
        return replace(span, codes=codes)

    def settled(document: Document) -> Document:
        if not any(span.comment or span.codes_by_vocabulary for span in document.spans):
            return document
        return replace(document, spans=tuple(map(settle, document.spans)))

    return [list(map(settled, part)) for part in parts], +counts


def without_placeholders(documents: Sequence[Document], resolve: Resolve) -> tuple[list[Document], Counter[str]]:
    """Remove a split's codes if all are placeholders, as in a blind test file where every code is -1.

    Beside real codes, NO_CODE is a person's finding that no concept fits. A value that names nothing, such as 0, X
    or "unknown", is a placeholder too, unless the terminology has it.
    """
    coded = [span for document in documents for span in document.spans if span.codes]
    others = {code for span in coded for code in span.codes} - {NO_CODE}
    if not coded or any(resolve(code) or not _FILLER.fullmatch(code) for code in others):
        return list(documents), Counter()
    blank = [
        replace(each, spans=tuple(replace(span, codes=(), codes_by_vocabulary=(), comment="") for span in each.spans))
        for each in documents
    ]
    return blank, Counter(placeholder_codes=len(coded))


def _of_the_terminology(span: Span, resolve: Resolve) -> tuple[str, ...]:
    """The ids of the vocabularies that the terminology knows for this span, once for each concept."""
    if not span.codes_by_vocabulary:
        return span.codes
    known = [codes for codes in span.codes_by_vocabulary if any(map(resolve, codes))] or span.codes_by_vocabulary[:1]
    by_concept: dict[str, str] = {}
    for code in (code for codes in known for code in codes):
        by_concept.setdefault(resolve(code) or code, code)
    return tuple(by_concept.values())


def _codes_in(comments: set[str], resolve: Resolve) -> dict[str, tuple[str, ...]]:
    """The codes of each comment that begins with one, as "C1", "C1+C2", "C1 fever" and "C1; Fever | C2; Cough" do."""
    words = {comment: [_possible_code(part, resolve) for part in _SEPARATOR.split(comment)] for comment in comments}
    known = {word for found in words.values() for word in found if word and resolve(word)}
    # If most code-shaped words are in the terminology, the others are gold codes too. Dropping them would raise scores.
    shapes = {_shape(code) for code in known if any(map(str.isdigit, code))}
    alike = {word for found in words.values() for word in found if _shape(word) in shapes}
    codes = known | alike if len(known) * 2 > len(alike) else known
    if known:
        codes |= {NO_CODE}
    return {
        comment: tuple(dict.fromkeys(word for word in found if word in codes))
        for comment, found in words.items()
        if found[0] in codes
    }


def _possible_code(part: str, resolve: Resolve) -> str:
    """A part of a comment if it is a code, or else its first word, or its second after a heading such as "ICD:"."""
    part = part.strip()
    if part.lower() in _NO_CODE:
        return NO_CODE
    if not part or resolve(part):
        return part
    first, *rest = part.split(maxsplit=2)
    word = rest[0] if rest and first.endswith(":") and not resolve(first[:-1]) else first.removesuffix(":")
    # A terminology may have a code that is also a word, and a sentence may begin with it.
    return word if any(map(str.isdigit, word)) and len(word) > 1 else ""


def _shape(code: str) -> str:
    """A code's pattern of letters and digits, which a vocabulary's codes share. Long numbers count as alike."""
    return re.sub(r"9{6,}", "999999", re.sub(r"\d", "9", re.sub(r"[^\W\d_]", "A", code)))
