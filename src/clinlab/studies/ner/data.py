"""The sites of a NER run."""

import logging
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import combinations, product
from pathlib import Path

from clinlab.acuity.simulator import VERSION, simulate_site
from clinlab.core.cache import StageCache
from clinlab.core.errors import ClinlabError, suggest
from clinlab.core.hashing import digest
from clinlab.core.records import SPLITS, Split
from clinlab.corpus.assembly import check_taggable, leak_between, load_corpus
from clinlab.corpus.dealing import deal
from clinlab.corpus.document import Corpus, Document
from clinlab.corpus.documents import Documents, as_documents
from clinlab.corpus.labels import count_labels, mistyped_for, refuse_labels_alike
from clinlab.corpus.leaks import Texts
from clinlab.corpus.sources import digest_input
from clinlab.studies.ner import data_diseases
from clinlab.studies.ner.data_settings import NerDataSettings

logger = logging.getLogger(__name__)


def hash_inputs(
    data: NerDataSettings, splits: Collection[Split], cache: StageCache, only: str | None = None
) -> dict[str, str]:
    """Fetch the files that `load_sites` will read, and hash each."""
    if data.kind == "acuity":
        return {"data.simulator": digest(VERSION)}
    return {
        f"data.{site}.{key}": digest_input(path)
        for site in _sources(data, only)
        for key, path in _files(site, data, splits, cache).items()
    }


def load_sites(
    data: NerDataSettings, splits: Collection[Split], cache: StageCache, only: str | None = None
) -> list[Corpus]:
    """Every site, or just the one named `only`, with these splits. Nothing else is opened."""
    sites = [_load(site, data, splits, cache) for site in _sources(data, only)]
    if data.kind == "files":
        _check_together(sites)
    if data.deal.sites:
        return [site for site in deal(_pool(sites), data.deal, data) if only in (None, site.name)]
    return sites


def _sources(data: NerDataSettings, only: str | None) -> list[str]:
    if only is not None and only not in data.site_names:
        raise ClinlabError(f"There is no site {only}. {suggest(only, data.site_names)}")
    return data.source_names if only is None or data.deal.sites else [only]


def _files(name: str, data: NerDataSettings, splits: Collection[Split], cache: StageCache) -> dict[str, Path]:
    if data.kind == "disease_federation":
        return data_diseases.site_files(name, data, splits, cache)
    site = data.sites[name]
    if "test" in splits and not (site.test or site.path):
        raise ClinlabError(
            f"The site {name} has no test split. Set data.sites.{name}.test, or give its one file as "
            f"data.sites.{name}.path to have it split, or set evaluate=validation."
        )
    keys = ["path", "texts", *(split for split in SPLITS if split in splits)]
    return {key: getattr(site, key) for key in keys if getattr(site, key)}


def _load(name: str, data: NerDataSettings, splits: Collection[Split], cache: StageCache) -> Corpus:
    if data.kind == "acuity":
        return simulate_site(name, data.simulator, tuple(splits), data.limit)
    if data.kind == "disease_federation":
        return data_diseases.load_site(name, data, splits, cache)
    files, own = _files(name, data, splits, cache), data.sites[name]
    corpus = load_corpus(name, splits, data, format=own.format, labels=own.labels, for_tagger=True, **files)
    parts = {split: as_documents(documents) for split, documents in corpus.splits.items()}
    check_taggable(f"The site {name}", list(parts.values()), f"data.sites.{name}.texts")
    if "train" in parts:
        _check_train(name, parts["train"], data)
    return replace(corpus, new_labels=frozenset(new for old, new in (own.labels or {}).items() if new != old))


def _check_train(name: str, train: Documents, data: NerDataSettings) -> None:
    """Every word of a note without spans is learnt as no entity, and in a federation the other sites learn it too."""
    empty = sum(not document.spans for document in train)
    if empty == len(train):
        raise ClinlabError(
            f"The site {name} has no annotated span in its train split, so it would teach a tagger to find nothing. "
            f"Give it annotated notes{', raise data.limit' if data.limit else ''}, or leave the site out."
        )
    if empty and train.unit == "documents":
        logger.warning(
            "The site %s has %d of %d training notes without a span. They count as having no entity, so remove any "
            "that nobody has annotated yet.",
            *(name, empty, len(train)),
        )


def _check_together(sites: list[Corpus]) -> None:
    _refuse_shared_notes(sites)
    labels = {site.name: count_labels(site.splits.get("train", [])).keys() for site in sites}
    refuse_labels_alike(label for own in labels.values() for label in own)
    for site in sites:
        name, own = site.name, labels[site.name]
        others = {label for other, theirs in labels.items() if other != name for label in theirs}
        for label in sorted(site.new_labels - others):
            if meant := mistyped_for(label, others - own):
                raise ClinlabError(
                    f"data.sites.{name}.labels gives the name {label}, which no other site has. Did you mean {meant}?"
                )


def _refuse_shared_notes(sites: list[Corpus]) -> None:
    if len(sites) < 2:
        return
    texts = {site.name: {split: Texts(as_documents(each)) for split, each in site.splits.items()} for site in sites}
    for one, other in combinations(texts, 2):
        for first, second in product(texts[one].items(), texts[other].items()):
            if leak := leak_between(first, second):
                raise leak.error(f"{first[0].capitalize()} of {one} and {second[0]} of {other}")


def _pool(sites: list[Corpus]) -> Corpus:
    if len(sites) == 1:
        return sites[0]
    units = {site.unit for site in sites}
    unit = units.pop() if len(units) == 1 else "documents"
    named = all(as_documents(site.splits["train"]).named for site in sites)
    splits: dict[Split, list[Document]] = {}
    for site in sites:
        for split, documents in site.splits.items():
            pooled = splits.setdefault(split, Documents(unit=unit, named=named))
            pooled += (replace(document, id=f"{site.name}/{document.id}") for document in documents)
    counts = sum((Counter(site.counts) for site in sites), Counter[str]())
    return Corpus("+".join(site.name for site in sites), splits, dict(counts), unit)
