"""A study's data and scores as single calls, for a notebook."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from clinlab.core.cache import StageCache
from clinlab.core.errors import ClinlabError
from clinlab.core.records import LabelledSpan
from clinlab.corpus.document import Corpus, Document
from clinlab.corpus.gold_codes import settle_codes, without_placeholders

if TYPE_CHECKING:
    from clinlab.studies.extract.settings import ExtractSettings
    from clinlab.studies.link.linker import Linker
    from clinlab.studies.link.settings import LinkSettings
    from clinlab.studies.ner.settings import NerSettings
    from clinlab.terminology.concepts import Terminology


def link_data(settings: "LinkSettings | ExtractSettings") -> tuple[Corpus, "Terminology"]:
    """The corpus and the terminology that `clinlab link` or `clinlab extract` would read."""
    from clinlab.studies.link.data import load_link_data

    return load_link_data(settings.data, settings.kb, settings.splits, StageCache(settings.cache_dir))


def ner_data(settings: "NerSettings") -> dict[str, Corpus]:
    """The corpus of each site that `clinlab ner` would read."""
    from clinlab.studies.ner.data import load_sites

    return {site.name: site for site in load_sites(settings.data, settings.splits, StageCache(settings.cache_dir))}


def score_linker(linker: "Linker", gold: Iterable[Document], train: Iterable[Document] = ()) -> dict[str, Any]:
    """One split's metrics, as in a run's result.json. `train` tells seen mentions from unseen ones."""
    from clinlab.linking.normalise import normalise
    from clinlab.scoring.linking import score
    from clinlab.studies.link.links import as_rows

    seen = {normalise(document.quote(span)) for document in train for span in document.spans}
    (settled,), _ = settle_codes([list(gold)], linker.terminology.resolve)
    gold, _ = without_placeholders(settled, linker.terminology.resolve)
    return score(as_rows("test", linker.link(gold), linker.terminology, seen))


def score_spans(gold: Iterable[Document], predicted: Iterable[Document]) -> dict[str, Any]:
    """Strict and partial precision, recall and F1, given the same documents in the same order."""
    from clinlab.scoring.ner import count, measures

    gold, predicted = list(gold), list(predicted)
    if [document.text for document in gold] != [document.text for document in predicted]:
        raise ClinlabError("The gold and the predicted documents differ. Give the same texts in the same order.")
    return measures(count(map(_labelled, gold), map(_labelled, predicted)))


def _labelled(document: Document) -> list[LabelledSpan]:
    return [LabelledSpan(start=span.start, end=span.end, label=span.label) for span in document.spans]
