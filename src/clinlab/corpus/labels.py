"""Choosing, renaming and respelling labels."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from clinlab.corpus.document import Document, Span
from clinlab.corpus.documents import Documents
from clinlab.store.errors import ClinlabError, suggest

Labels = Collection[str] | Mapping[str, str]
"""The labels to keep, or a mapping from them to new names."""


def count_labels(documents: Iterable[Document]) -> Counter[str]:
    return Counter(span.label for document in documents for span in document.spans)


def fold(label: str) -> str:
    """What is the same in all the ways that one label gets typed."""
    return unicodedata.normalize("NFKC", label).casefold().strip().rstrip(".")


def labels_alike(labels: Iterable[str]) -> list[str]:
    """Each set of labels that are one label typed in several ways, in words."""
    spellings = defaultdict(list)
    for label in sorted(set(labels)):
        spellings[fold(label)].append(label)
    return [" and ".join(group) for group in spellings.values() if len(group) > 1]


def relabel(documents: Documents, labels: Labels) -> Documents:
    """Keep, and perhaps rename, the spans with these labels, however they are typed. The rest are counted."""
    labels = [labels] if isinstance(labels, str) else labels
    names = dict(labels) if isinstance(labels, Mapping) else {label: label for label in labels}
    by_fold = {fold(label): name for label, name in names.items()}
    found = count_labels(documents)
    new = {label: names.get(label, by_fold[fold(label)]) for label in found if fold(label) in by_fold}
    if found and not new:
        raise ClinlabError(
            f"{documents.origin} has no span labelled {' or '.join(names) or 'as asked'}. "
            f"{suggest(next(iter(names), ''), found)} Correct the key labels."
        )
    result = _renamed(documents, new)
    result.counts += Counter(spans_of_other_labels=sum(count for label, count in found.items() if label not in new))
    return result


def respell(parts: Iterable[Documents]) -> Iterable[Documents]:
    """Give each label one spelling: the commonest in the first part that has it, so test never decides train's."""
    chosen: dict[str, str] = {}
    for documents in parts:
        found = count_labels(documents)
        new = {label: chosen.setdefault(fold(label), label) for label, _ in found.most_common()}
        if changed := sum(count for label, count in found.items() if new[label] != label):
            documents = _renamed(documents, new)
            documents.counts["respelled_labels"] += changed
        yield documents


def _renamed(documents: Documents, new: Mapping[str, str]) -> Documents:
    def kept(spans: Iterable[Span]) -> tuple[Span, ...]:
        return tuple(replace(span, label=new[span.label]) for span in spans if span.label in new)

    return documents.like(replace(document, spans=kept(document.spans)) for document in documents)
