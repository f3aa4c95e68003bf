"""The corpus and the terminology of a linking run."""

import logging
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from clinlab.core.cache import StageCache
from clinlab.core.errors import ClinlabError
from clinlab.core.hashing import digest
from clinlab.core.records import SPLITS, Split
from clinlab.corpus.assembly import assemble, load_corpus, refuse_leaks
from clinlab.corpus.document import NO_CODE, Corpus, Document
from clinlab.corpus.documents import Documents, as_documents
from clinlab.corpus.gold_codes import BLIND, SETTLED, settle_codes, without_placeholders
from clinlab.corpus.labels import relabel
from clinlab.corpus.notes import read_notes
from clinlab.corpus.omissions import describe_omissions
from clinlab.corpus.reading import read_documents
from clinlab.corpus.sources import digest_input
from clinlab.corpus.splitting import split_documents
from clinlab.corpus.text import read_lines
from clinlab.linking.extraction import extract_mentions
from clinlab.linking.mentions import Mention
from clinlab.studies.link.data_files import VALIDATION_LIST, CorpusFiles, corpus_files, terminology_file
from clinlab.studies.link.data_hpo import load_lay_terms
from clinlab.studies.link.data_settings import LinkDataSettings
from clinlab.terminology.concepts import Terminology
from clinlab.terminology.reading import hash_terminology, load_terminology
from clinlab.terminology.settings import TerminologySettings

logger = logging.getLogger(__name__)

_latest: dict[str, tuple[Corpus, Terminology]] = {}
"""What was loaded last, under the hash of all that shaped it: the points of a sweep mostly read the same."""
_latest_mentions: dict[bool, dict[Split, list[Mention]]] = {}
"""Its mentions, with abbreviations written out and without."""


def hash_inputs(
    data: LinkDataSettings, kb: TerminologySettings, splits: Collection[Split], cache: StageCache
) -> dict[str, str]:
    """Fetch the files that a run reads, and hash each."""
    return _hashes(data, corpus_files(data, splits, cache), _located(kb, data, cache))


def load_link_data(
    data: LinkDataSettings, kb: TerminologySettings, splits: Collection[Split], cache: StageCache
) -> tuple[Corpus, Terminology]:
    """The wanted splits, with their codes as written, and the terminology that resolves them."""
    files, kb = corpus_files(data, splits, cache), _located(kb, data, cache)
    hashes = _hashes(data, files, kb)
    key = digest(hashes, data, kb, sorted(splits), str(cache.root))
    if key not in _latest:
        _latest.clear()
        _latest_mentions.clear()
        if data.kind == "hpo_lay":
            lay = load_lay_terms(files.annotations["ontology"], hashes["ontology"], cache)
            documents = lay.documents() if data.labels is None else relabel(lay.documents(), data.labels)
            corpus = _assemble(data, split_documents(documents, data, key=lambda document: document.id), splits)
            terminology = lay.removed_from(load_terminology(kb, cache))
        else:
            corpus = _symptemist(data, files, splits) if data.kind == "symptemist" else _corpus(data, files, splits)
            terminology = load_terminology(kb, cache)
        _latest[key] = _checked_against(_with_settled_codes(corpus, terminology), terminology), terminology
    return _latest[key]


def mentions_of(corpus: Corpus, terminology: Terminology, *, abbreviations: bool) -> dict[Split, list[Mention]]:
    """Each split's mentions. Finding definitions would take most of a cached point's time, so they are kept too."""
    kept = _latest_mentions if any(corpus is latest for latest, _ in _latest.values()) else {}
    if abbreviations not in kept:
        kept[abbreviations] = {
            split: extract_mentions(documents, terminology, split, abbreviations=abbreviations)
            for split, documents in corpus.splits.items()
        }
    return {split: list(mentions) for split, mentions in kept[abbreviations].items()}


def scored_splits(corpus: Corpus) -> list[Split]:
    """The splits that a run predicts on. There must be one."""
    splits = [split for split in SPLITS[1:] if split in corpus.splits]
    if not splits:
        raise ClinlabError("evaluate=validation needs a validation split. Give data.validation, or data.path.")
    return splits


def _located(kb: TerminologySettings, data: LinkDataSettings, cache: StageCache) -> TerminologySettings:
    return kb.model_copy(update={"path": terminology_file(kb, data, cache)})


def _hashes(data: LinkDataSettings, files: CorpusFiles, kb: TerminologySettings) -> dict[str, str]:
    hashes = {name: digest_input(path) for name, path in files.annotations.items()}
    for name, path in files.texts.items():
        # Hashing a publisher's archive whole is quicker than unpacking it to hash a part.
        whole = path if data.kind == "files" else next(place for place in (path, *path.parents) if place.exists())
        hashes[f"{name}_texts"] = digest_input(whole if whole.is_file() else path)
    return hashes | hash_terminology(kb)


def _corpus(data: LinkDataSettings, files: CorpusFiles, splits: Collection[Split]) -> Corpus:
    return load_corpus(
        data.kind,
        splits,
        data,
        train=files.annotations.get("train"),
        validation=files.annotations.get("validation"),
        test=files.annotations.get("test"),
        path=data.path,
        format="pubtator" if data.kind == "ncbi_disease" else data.format,
        texts=data.texts,
        labels=data.labels,
    )


def _symptemist(data: LinkDataSettings, files: CorpusFiles, splits: Collection[Split]) -> Corpus:
    parts = {
        split: _every_report(files.annotations[split], files.texts[split], data.labels)
        for split in SPLITS
        if split in files.texts
    }
    refuse_leaks(data.kind, parts)
    held_out = _listed_documents(files.annotations[VALIDATION_LIST])
    if not held_out & {document.id for document in parts["train"]}:
        raise ClinlabError(
            f"{files.annotations[VALIDATION_LIST]} names no document of {files.annotations['train']}. "
            "It must list the validation documents, one on each line."
        )
    parts["validation"] = parts["train"].keep(lambda document: document.id in held_out, counts=False)
    parts["train"] = parts["train"].keep(lambda document: document.id not in held_out)
    return _assemble(data, parts, splits)


def _every_report(table: Path, texts: Path, labels: list[str] | None) -> Documents:
    """The documents of a table of mentions, and after them those that have none, which the corpus counts too."""
    documents = read_documents(table, "table", texts=texts, labels=labels)
    annotated = {document.id.casefold() for document in documents}
    others = [note for note in read_notes(texts) if note.id.casefold() not in annotated]
    return documents.like([*documents, *sorted(others, key=lambda note: note.id)])


def _listed_documents(path: Path) -> set[str]:
    return {line.strip().removesuffix(".txt") for _, line in read_lines(path)}


def _assemble(data: LinkDataSettings, parts: dict[Split, Documents], splits: Collection[Split]) -> Corpus:
    return assemble(data.kind, {split: parts[split] for split in SPLITS if split in splits}, data)


def _with_settled_codes(corpus: Corpus, terminology: Terminology) -> Corpus:
    settled, counts = settle_codes(list(corpus.splits.values()), terminology.resolve)
    for _, sentence in describe_omissions(counts, SETTLED):
        logger.info("%s", sentence)
    splits: dict[Split, list[Document]] = {}
    for (split, documents), coded in zip(corpus.splits.items(), settled, strict=True):
        kept, blind = without_placeholders(coded, terminology.resolve)
        for _, sentence in describe_omissions(blind, BLIND):
            logger.warning("%s: %s", split, sentence)
        splits[split] = as_documents(documents).like(kept)
        counts += blind
    return replace(corpus, splits=splits, counts=corpus.counts | counts)


def _checked_against(corpus: Corpus, terminology: Terminology) -> Corpus:
    """Count the gold codes that several concepts claim, and say when scores will not mean what they seem to."""
    spans = (span for documents in corpus.splits.values() for document in documents for span in document.spans)
    codes = Counter(code for span in spans for code in span.codes if code != NO_CODE)
    claimants = {code: len(terminology.claimants(code)) for code in codes}
    missing = sum(count for code, count in codes.items() if not claimants[code])
    if terminology.stand_in:
        logger.warning("%s is a stand-in: scores on it cannot be compared with published ones.", terminology.name)
    elif missing > codes.total() / 2:
        logger.warning(
            "%s lacks %d of the corpus's %d gold codes. Check kb.path.", terminology.name, missing, codes.total()
        )
    ambiguous = sum(count for code, count in codes.items() if claimants[code] > 1)
    return replace(corpus, counts=corpus.counts | ({"codes_of_several_concepts": ambiguous} if ambiguous else {}))
