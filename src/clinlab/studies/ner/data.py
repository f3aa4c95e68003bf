"""The sites of a NER run."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from clinlab.core.cache import StageCache
from clinlab.core.errors import ClinlabError, suggest
from clinlab.core.records import Split
from clinlab.corpus.dealing import deal
from clinlab.corpus.document import Corpus, Document
from clinlab.corpus.documents import Documents, as_documents
from clinlab.studies.ner.data_settings import NER_DATASETS, NerDataSettings
from clinlab.studies.ner.datasets.base import NerDataset


def hash_inputs(
    data: NerDataSettings, splits: Collection[Split], cache: StageCache, only: str | None = None
) -> dict[str, str]:
    """Fetch the files that `load_sites` will read, and hash each."""
    dataset = _open(data, splits, cache)
    return {name: hash for site in _sources(data, only) for name, hash in dataset.hashes(site).items()}


def load_sites(
    data: NerDataSettings, splits: Collection[Split], cache: StageCache, only: str | None = None
) -> list[Corpus]:
    """Every site, or just the one named `only`, with these splits. Nothing else is opened."""
    dataset = _open(data, splits, cache)
    sites = [dataset.read(site) for site in _sources(data, only)]
    dataset.check(sites)
    if data.deal.sites:
        return [site for site in deal(_pool(sites), data.deal, data) if only in (None, site.name)]
    return sites


def _sources(data: NerDataSettings, only: str | None) -> list[str]:
    if only is not None and only not in data.site_names:
        raise ClinlabError(f"There is no site {only}. {suggest(only, data.site_names)}")
    return data.source_names if only is None or data.deal.sites else [only]


def _open(data: NerDataSettings, splits: Collection[Split], cache: StageCache) -> NerDataset:
    dataset: NerDataset = NER_DATASETS.load(data.kind)(data, splits, cache)
    return dataset


def _pool(sites: list[Corpus]) -> Corpus:
    """All sites' documents as one corpus, to be dealt into new sites."""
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
