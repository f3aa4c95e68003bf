"""The sites of a NER run."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import permutations
from pathlib import Path

from clinlab.acuity.simulator import VERSION, simulate_site
from clinlab.corpus.assembly import load_corpus, refuse_leak
from clinlab.corpus.dealing import deal
from clinlab.corpus.document import Corpus, Document
from clinlab.corpus.documents import Documents, as_documents
from clinlab.corpus.labels import count_labels, labels_alike
from clinlab.corpus.readers.mentions import WITHOUT_TEXT
from clinlab.corpus.sources import digest_input
from clinlab.pipelines.ner import data_diseases
from clinlab.pipelines.ner.data_settings import NerDataSettings
from clinlab.store.cache import StageCache
from clinlab.store.errors import ClinlabError, suggest
from clinlab.store.hashing import digest
from clinlab.store.records import SPLITS, Split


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
        site = simulate_site(name, data.simulator, tuple(splits))
        return replace(site, splits={split: documents[: data.limit] for split, documents in site.splits.items()})
    if data.kind == "disease_federation":
        return data_diseases.load_site(name, data, splits, cache)
    files, own = _files(name, data, splits, cache), data.sites[name]
    corpus = load_corpus(name, splits, data, format=own.format, labels=own.labels, hold_out=True, **files)
    if corpus.counts.get(WITHOUT_TEXT):
        raise ClinlabError(f"The site {name} has mentions without their notes. Set data.sites.{name}.texts.")
    if any("" in count_labels(documents) for documents in corpus.splits.values()):
        raise ClinlabError(
            f"The site {name} has spans without a label. Give each one a label, or a table a column of them."
        )
    return corpus


def _check_together(sites: list[Corpus]) -> None:
    for trained, tested in permutations(sites, 2):
        train, test = as_documents(trained.splits.get("train", [])), as_documents(tested.splits.get("test", []))
        refuse_leak(f"Train of {trained.name} and test of {tested.name}", train, test)
    if alike := labels_alike(label for site in sites for label in count_labels(site.splits.get("train", []))):
        raise ClinlabError(
            f"The sites spell a label in different ways: {'; '.join(alike)}. "
            "Give it one name with data.sites.NAME.labels={THEIRS:COMMON}."
        )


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
