"""Checks that the sites of one run fit together."""

from collections.abc import Sequence
from itertools import combinations, product

from clinlab.core.errors import ClinlabError
from clinlab.corpus.assembly import leak_between
from clinlab.corpus.document import Corpus
from clinlab.corpus.documents import as_documents
from clinlab.corpus.labels import count_labels, mistyped_for, refuse_labels_alike
from clinlab.corpus.leaks import Texts


def check_together(sites: Sequence[Corpus]) -> None:
    """Refuse sites that share notes, and labels that look like another site's with a typing mistake."""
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


def _refuse_shared_notes(sites: Sequence[Corpus]) -> None:
    if len(sites) < 2:
        return
    texts = {site.name: {split: Texts(as_documents(each)) for split, each in site.splits.items()} for site in sites}
    for one, other in combinations(texts, 2):
        for first, second in product(texts[one].items(), texts[other].items()):
            if leak := leak_between(first, second):
                raise leak.error(f"{first[0].capitalize()} of {one} and {second[0]} of {other}")
