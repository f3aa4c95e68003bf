"""What is in a corpus, and what is wrong with it. Documents are named by id, and no text is quoted."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import combinations
from pathlib import PurePath
from typing import Any, Literal, TypedDict, get_args

from clinlab.corpus.alignment import cuts_word
from clinlab.corpus.assembly import field_of, leaked, text_key
from clinlab.corpus.document import NO_CODE, Document
from clinlab.corpus.documents import Documents
from clinlab.corpus.labels import labels_alike
from clinlab.corpus.reading import describe_mismatches, is_misread, spans_in_file
from clinlab.corpus.statistics import mention_lengths, spread, summarise
from clinlab.store.errors import suggest

Resolve = Callable[[str], str | None]
"""From a gold code to a terminology's id, or None if it lacks the code."""
Severity = Literal["error", "warning", "note"]
_EXAMPLES = 5
_VALIDATION = re.compile(r"(?!.*(train|test)).*(develop|validation|(?<![a-z])(dev|devel|val|valid)(set)?(?![a-z]))")
_SHAPES = {
    "duplicate_spans": "duplicate spans.",
    "overlapping_spans": "spans begin within another.",
    "discontinuous_spans": "spans are discontinuous.",
    "cut_words": "spans begin or end inside a word.",
}
_LENGTH_BINS = {"1": 1, "2": 2, "3-4": 4, "5-8": 8, "9-16": 16}


class Finding(TypedDict):
    severity: Severity
    """An error is what a run would refuse."""
    kind: str
    parts: list[str]
    count: int
    message: str
    examples: list[str]
    """Ids of documents, places in files, or codes."""


def finding(severity: Severity, kind: str, parts: list[str], message: str, cases: list[str]) -> Finding:
    examples = list(dict.fromkeys(cases))[:_EXAMPLES]
    return Finding(severity=severity, kind=kind, parts=parts, count=len(cases), message=message, examples=examples)


def audit(
    parts: Mapping[str, Documents], resolve: Resolve | None = None, split_by: str | None = None
) -> dict[str, Any]:
    """Audit the named splits or sites, each as `read_leniently` gives it. `spans` counts those left out too."""
    findings = [found for name, documents in parts.items() for found in _within(name, documents, resolve)]
    findings += [_without_key(name, documents, split_by) for name, documents in parts.items()] if split_by else []
    findings += [found for pair in combinations(parts.items(), 2) for found in _between(dict(pair), split_by)]
    everything = [document for documents in parts.values() for document in documents]
    if alike := labels_alike({span.label for document in everything for span in document.spans}):
        message = f"These labels look like one, and a run joins them within a corpus: {'; '.join(alike)}."
        findings.append(finding("warning", "similar_labels", list(parts), message, alike))
    return {
        **_figures(list(parts.values()), resolve),
        "parts": {
            name: {"unit": documents.unit, **_figures([documents], resolve)} for name, documents in parts.items()
        },
        "findings": sorted(
            filter(lambda found: found["count"], findings),
            key=lambda found: get_args(Severity).index(found["severity"]),
        ),
    }


def _figures(parts: list[Documents], resolve: Resolve | None) -> dict[str, Any]:
    documents = [document for part in parts for document in part]
    bins = Counter(
        next((name for name, most in _LENGTH_BINS.items() if length <= most), "17+")
        for length in mention_lengths(documents)
    )
    return {
        **summarise(documents),
        "spans": sum(map(spans_in_file, parts)),
        "offset_mismatches": sum(len(part.mismatches) for part in parts),
        "mention_lengths": {name: bins[name] for name in [*_LENGTH_BINS, "17+"]},
        "document_length": spread([len(document.text.split()) for document in documents]),
        "codes": _coverage(documents, resolve),
    }


def _coverage(documents: list[Document], resolve: Resolve | None) -> dict[str, Any]:
    coded = [span.codes for document in documents for span in document.spans if span.codes]
    real = [codes for codes in coded if NO_CODE not in codes]
    distinct = {code for codes in real for code in codes}
    figures: dict[str, Any] = {"mentions": len(coded), "no_code": len(coded) - len(real), "distinct": len(distinct)}
    if resolve:
        known = {code for code in distinct if resolve(code)}
        figures["mentions_in_terminology"] = sum(map(known.issuperset, real))
        figures["distinct_in_terminology"] = len(known)
        figures["share_in_terminology"] = len(known) / len(distinct) if distinct else None
    return figures


def _within(name: str, documents: Documents, resolve: Resolve | None) -> Iterator[Finding]:
    def found(severity: Severity, kind: str, what: str, cases: list[str]) -> Finding:
        return finding(severity, kind, [name], f"{name}: {len(cases):,} {what}", cases)

    if not spans_in_file(documents):
        yield finding("error", "empty", [name], f"{name} has no annotated span. Check the path and the format.", [name])
    if documents.mismatches:
        misread = is_misread(documents)
        message = describe_mismatches(documents) + (
            " A run refuses the file." if misread else " A run leaves them out."
        )
        yield finding("error" if misread else "warning", "offset_mismatches", [name], message, documents.mismatches)
    cases = _repeats(documents)
    yield found(
        "error", "conflicting_documents", "documents come again with other spans. Keep one version.", cases["spans"]
    )
    yield found("warning", "duplicate_documents", "duplicate documents; a run keeps one of each.", cases["all"])
    yield found("warning", "repeated_ids", "ids come again with another text; a run numbers them.", cases["id"])
    yield found("note", "duplicate_texts", f"{documents.unit} have the text of an earlier one.", cases["text"])
    shapes = [(document.id, shape) for document in documents for shape in _shapes(document)]
    for kind, what in _SHAPES.items():
        yield found("note", kind, what, [document for document, shape in shapes if shape == kind])
    if resolve:
        codes = Counter(code for document in documents for span in document.spans for code in span.codes)
        unknown = [code for code, _ in codes.most_common() if code != NO_CODE and not resolve(code)]
        yield found("warning", "unknown_codes", "gold codes are not in the terminology, and score as wrong.", unknown)


def _without_key(name: str, documents: Documents, split_by: str) -> Finding:
    """Without this, a mistyped field would pass for one whose values no two parts share."""
    cases = [document.id for document in documents if field_of(document, split_by) is None]
    message = f"{name}: {len(cases):,} {documents.unit} have no {split_by}, so their overlap cannot be checked."
    fields = {field for document in documents for field in document.meta}
    if fields and split_by not in fields and len(cases) == len(documents):
        message += f" {suggest(split_by, fields)}"
    return finding("warning", "missing_keys", [name], message, cases)


def _repeats(documents: Documents) -> dict[str, list[str]]:
    """The documents that repeat an earlier one in `all`, in all but their `spans`, in `id` alone or in `text` alone."""
    cases: dict[str, list[str]] = {"all": [], "spans": [], "id": [], "text": []}
    earlier: dict[tuple[str, str], Document] = {}
    ids, texts = set(), set()
    for document in documents:
        first = earlier.setdefault((document.id, document.text), document)
        if first is not document:
            cases["all" if set(first.spans) == set(document.spans) else "spans"].append(document.id)
        elif document.id in ids:
            cases["id"].append(document.id)
        elif text_key(document) in texts:
            cases["text"].append(document.id)
        ids.add(document.id)
        texts.add(text_key(document))
    return cases


def _shapes(document: Document) -> Iterator[str]:
    seen = set()
    reach = 0
    for span in document.spans:
        if span in seen:
            yield "duplicate_spans"
        elif span.start < reach:
            yield "overlapping_spans"
        if span.fragments:
            yield "discontinuous_spans"
        if cuts_word(document.text, span):
            yield "cut_words"
        seen.add(span)
        reach = max(reach, span.end)


def _between(pair: dict[str, Documents], split_by: str | None) -> Iterator[Finding]:
    names, (first, second) = list(pair), pair.values()
    both = " and ".join(names)
    ids = leaked(first, second)
    message = f"{both} overlap: {len(ids):,} documents have the same id and text. A run refuses that in train and test."
    refused = not any(_VALIDATION.match(PurePath(name).name.lower()) for name in names)
    yield finding("error" if refused else "warning", "leaked_documents", names, message, ids)
    texts, whole = {text_key(document) for document in first}, set(ids)
    shared = {text_key(one): one.id for one in second if one.id not in whole and text_key(one) in texts}
    message = f"{both} overlap: {len(shared):,} texts are in both."
    yield finding("warning", "shared_texts", names, message, list(shared.values()))
    if split_by:
        keys = {field_of(document, split_by) for document in first} - {None}
        cases = [document.id for document in second if field_of(document, split_by) in keys]
        message = f"{both} overlap: {len(cases):,} documents of {names[1]} have a {split_by} that {names[0]} has too."
        yield finding("warning", "shared_keys", names, message, cases)
