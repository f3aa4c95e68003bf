"""From files to a corpus: splitting, the limit, and the checks that every run makes."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from clinlab.corpus.document import Corpus, Document
from clinlab.corpus.documents import Documents, as_documents
from clinlab.corpus.labels import Labels, count_labels, respell
from clinlab.corpus.readers.conll import DOCUMENT
from clinlab.corpus.reading import read_documents
from clinlab.corpus.settings import SplitSettings
from clinlab.corpus.sources import Readable
from clinlab.corpus.tables import plain_name
from clinlab.store.errors import ClinlabError, suggest
from clinlab.store.hashing import digest
from clinlab.store.records import SPLITS, Split

Key = Callable[[Document], str]

logger = logging.getLogger(__name__)


def load_corpus(
    name: str,
    splits: Collection[Split],
    settings: SplitSettings,
    *,
    train: Readable | None = None,
    validation: Readable | None = None,
    test: Readable | None = None,
    path: Readable | None = None,
    format: str | None = None,
    texts: Readable | None = None,
    labels: Labels | None = None,
    hold_out: bool = False,
) -> Corpus:
    """Read the wanted splits from their own files, or split the one at `path`. No other split's file is opened.

    With `hold_out`, a corpus that has no validation file gives up a share of train for it.
    """
    parts: dict[Split, Documents]
    if path is not None:
        parts = split_documents(read_documents(path, format, texts=texts, labels=labels), settings)
    else:
        files = zip(SPLITS, (train, validation, test), strict=True)
        parts = {
            split: read_documents(file, format, texts=texts, labels=labels)
            for split, file in files
            if file is not None and split in splits
        }
        for split, documents in parts.items():
            if not any(document.spans for document in documents):
                raise ClinlabError(
                    f"The {split} split of {name} is empty: {documents.origin} has no annotated span. "
                    "Check the path and the format; clinlab audit shows what is read."
                )
        if hold_out and validation is None and "train" in parts:
            parts |= split_documents(parts["train"], settings, into=("train", "validation"))
    corpus = assemble(name, {split: parts[split] for split in SPLITS if split in parts and split in splits}, settings)
    _warn_of_labels(name, [documents for split, documents in parts.items() if split != "test"], labels)
    return corpus


def assemble(name: str, parts: Mapping[Split, Sequence[Document]], settings: SplitSettings) -> Corpus:
    """Drop repeated documents, refuse a leak or an empty split, count other overlap, and apply the limit."""
    order = [split for split in SPLITS if split in parts]
    given = dict(zip(order, respell(as_documents(parts[split]) for split in order), strict=True))
    for split, documents in given.items():
        if not documents:
            raise ClinlabError(f"The {split} split of {name} is empty. Give it documents, or a larger share.")
    if "train" in given and "test" in given:
        refuse_leak(f"Train and test of {name}", given["train"], given["test"], settings.split_by)
    unique = {split: without_repeats(documents) for split, documents in given.items()}
    counts: Counter[str] = sum((documents.counts for documents in unique.values()), Counter())
    texts = {split: {text_key(document) for document in documents} for split, documents in unique.items()}
    for first, second in combinations(order, 2):
        counts[f"{second}_texts_in_{first}"] = len(texts[first] & texts[second])
    kept: dict[Split, list[Document]] = {
        split: documents.like(documents[: settings.limit], counts=False) for split, documents in unique.items()
    }
    unit = next((documents.unit for documents in given.values()), "documents")
    return Corpus(name, kept, dict(+counts), unit)


def split_documents(
    documents: Sequence[Document], settings: SplitSettings, key: Key | None = None, into: Sequence[Split] = SPLITS
) -> dict[Split, Documents]:
    """Deal whole groups of documents into splits, by `split_seed` and the groups' keys, whatever their order."""
    documents = as_documents(documents)
    keys = [key(document) for document in documents] if key else group_keys(documents, settings.split_by)
    groups = sorted(set(keys), key=lambda group: digest(settings.split_seed, group))
    shares = {"validation": settings.validation_share, "test": settings.test_share}
    split_of: dict[str, Split] = dict.fromkeys(groups, "train")
    for split in reversed(into[1:]):
        size = max(1, round(shares[split] * len(split_of)))
        split_of |= dict.fromkeys(groups[:size], split)
        groups = groups[size:]
    if not groups:
        raise ClinlabError(
            f"{documents.origin or 'The corpus'} has {len(split_of)} distinct {settings.split_by or documents.unit}, "
            f"so a split would be empty. {' and '.join(into)} need more; add some, or give a file for each split."
        )
    return {
        split: documents.like(
            (document for document, group in zip(documents, keys, strict=True) if split_of[group] == split),
            counts=split == "train",
        )
        for split in into
    }


def group_keys(documents: Documents, split_by: str | None = None) -> list[str]:
    """For each document, a key that it shares with all that must stay with it: its patient's, and its copies."""
    leaders: dict[str, str] = {}

    def leader(tie: str) -> str:
        while leaders.setdefault(tie, tie) != tie:
            leaders[tie] = leaders[leaders[tie]]
            tie = leaders[tie]
        return tie

    ties = [_ties(document, documents, split_by) for document in documents]
    for first, *others in ties:
        for other in others:
            low, high = sorted((leader(first), leader(other)))
            leaders[high] = low
    keys = [leader(first) for first, *_ in ties]
    # A lone -DOCSTART- at the top of a file marks no boundary.
    if documents.unit == "sentences" and not split_by and len(set(keys)) == 1:
        return [digest(text_key(document)) for document in documents]
    return keys


def text_key(document: Document) -> str:
    return " ".join(document.text.split())


def leaked(train: Documents, test: Documents) -> list[str]:
    """The ids of the documents that are in both, by their own id and their text."""
    if not (train.named and test.named):
        return []
    known = {(document.id, text_key(document)) for document in train}
    return [document.id for document in test if (document.id, text_key(document)) in known]


def without_repeats(documents: Documents) -> Documents:
    """Each document once, under an id of its own."""
    kept = documents.like([])
    versions: dict[str, dict[str, Document]] = defaultdict(dict)
    for document in documents:
        others = versions[document.id]
        if document.text not in others:
            others[document.text] = document
            if len(others) > 1:
                kept.counts["repeated_ids"] += 1
                document = replace(
                    document, id=f"{document.id}#{len(others)}", meta={DOCUMENT: document.id} | document.meta
                )
            kept.append(document)
        elif set(others[document.text].spans) == set(document.spans):
            kept.counts["duplicate_documents"] += 1
        else:
            raise ClinlabError(
                f"{documents.origin or 'The corpus'} has the document {document.id} twice, with different spans. "
                "Keep one annotator's version, or put all its spans in one record."
            )
    return kept


def field_of(document: Document, name: str) -> str | None:
    """A meta field, whatever the case and spacing of its name. It is case-folded, since P1 and p1 are one patient."""
    value = document.meta.get(name)
    if value is None:
        wanted = plain_name(name)
        value = next((each for key, each in document.meta.items() if plain_name(key) == wanted), "")
    return value.strip().casefold() or None


def _ties(document: Document, documents: Documents, split_by: str | None) -> list[str]:
    ties = []
    if split_by:
        value = field_of(document, split_by)
        if value is None:
            fields = suggest(split_by, document.meta) if document.meta else "It has no other fields."
            raise ClinlabError(
                f"data.split_by is {split_by}, and the document {document.id} of {documents.origin} has no value "
                f"for it. {fields}"
            )
        ties.append(f"key {value}")
    if documents.named or documents.unit == "mentions":
        ties.append(f"id {document.id if documents.named else document.id.rpartition('-')[2]}")
    if documents.unit == "sentences" and DOCUMENT in document.meta:
        ties.append(f"document {document.meta[DOCUMENT].rpartition('/')[2]}")
    # Copies of a text stay together, unless that would chain unrelated patients or papers through a stock sentence.
    if not ties or (documents.unit == "documents" and not split_by):
        ties.append(f"text {digest(text_key(document))}")
    return ties


def refuse_leak(subject: str, train: Documents, test: Documents, split_by: str | None = None) -> None:
    if ids := leaked(train, test):
        raise ClinlabError(
            f"{subject} share {len(ids):,} documents with the same id and text, such as {ids[0]}, "
            "so test scores would be too high. Remove them from one split, or give one file as path to be split."
        )
    if split_by:
        first, second = ({field_of(document, split_by) for document in part} - {None} for part in (train, test))
        if shared := first & second:
            logger.warning("%s share %d values of %s.", subject, len(shared), split_by)


def _warn_of_labels(name: str, parts: Iterable[Documents], labels: Labels | None) -> None:
    found = {label for documents in parts for label in count_labels(documents)}
    asked = set(labels.values() if isinstance(labels, Mapping) else labels or ())
    if found and (absent := asked - found):
        logger.warning("%s has no training span for the label %s. Check its spelling.", name, ", ".join(sorted(absent)))
