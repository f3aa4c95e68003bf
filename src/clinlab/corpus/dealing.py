"""Dividing one corpus among several sites, to see how a federation scales."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from clinlab.core.errors import ClinlabError
from clinlab.core.hashing import derive_seed, digest
from clinlab.corpus.document import Corpus, Document
from clinlab.corpus.documents import as_documents
from clinlab.corpus.labels import count_labels
from clinlab.corpus.settings import DealSettings, SplitSettings
from clinlab.corpus.splitting import group_keys, require_field, split_field


def deal(corpus: Corpus, settings: DealSettings, splitting: SplitSettings) -> list[Corpus]:
    """Divide each split in the same proportions, so that a site is scored on documents like those it trains on."""
    names = settings.names
    frequency = count_labels(corpus.splits["train"])
    field = split_field(corpus.splits["train"], splitting)
    sites = [Corpus(name, {}, dict(corpus.counts) if name == names[0] else {}, corpus.unit, field) for name in names]
    for split, documents in corpus.splits.items():
        require_field(as_documents(documents), splitting)
        keys = group_keys(as_documents(documents), field)
        groups = defaultdict(list)
        for key, document in zip(keys, documents, strict=True):
            groups[key].append(document)
        if len(groups) < len(names):
            raise ClinlabError(
                f"data.deal.sites is {len(names)}, but the {split} split has only {len(groups)} documents or patients "
                "to deal. Lower data.deal.sites, or raise data.limit."
            )
        order = sorted(groups, key=lambda key: digest("deal", splitting.split_seed, key))
        classes = {key: _rarest_label(groups[key], frequency) if settings.label_alpha else "" for key in order}
        site_of = _assign(classes, settings, splitting.split_seed)
        per_site: list[list[Document]] = [[] for _ in names]
        for key, document in zip(keys, documents, strict=True):
            per_site[site_of[key]].append(document)
        for site, assigned in zip(sites, per_site, strict=True):
            site.splits[split] = assigned
    return sites


def _rarest_label(documents: Sequence[Document], frequency: Counter[str]) -> str:
    return min(count_labels(documents), key=lambda label: (frequency[label], label), default="")


def _weights(label: str, settings: DealSettings, seed: int) -> list[float]:
    count = len(settings.names)
    sizes = [settings.size_ratio ** (-site / (count - 1)) for site in range(count)]
    if settings.label_alpha is None:
        return sizes
    # Gamma draws, once divided by their sum, are a draw from the Dirichlet distribution.
    draw = random.Random(derive_seed("deal", seed, label))
    return [size * max(draw.gammavariate(settings.label_alpha, 1), 1e-300) for size in sizes]


def _assign(classes: dict[str, str], settings: DealSettings, seed: int) -> dict[str, int]:
    """The site of each group. Every site gets at least one."""
    members = defaultdict(list)
    for key, label in classes.items():
        members[label].append(key)
    per_site: list[list[str]] = [[] for _ in settings.names]
    for label, keys in sorted(members.items()):
        weights = _weights(label, settings, seed)
        start, share = 0, 0.0
        for assigned, weight in zip(per_site, weights, strict=True):
            share += weight / sum(weights)
            end = round(share * len(keys))
            assigned += keys[start:end]
            start = end
    for assigned in per_site:
        if not assigned:
            assigned.append(max(per_site, key=len).pop())
    return {key: site for site, assigned in enumerate(per_site) for key in assigned}
