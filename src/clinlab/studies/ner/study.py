"""The NER study: taggers under a strategy, or an LLM, scored at every site."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from clinlab.core.cache import StageCache
from clinlab.core.files import write_jsonl
from clinlab.core.records import PREDICTIONS, Outcome, Split
from clinlab.core.timing import Stopwatch
from clinlab.corpus.document import Corpus
from clinlab.llm.usage import UsageEstimate
from clinlab.modeling.hub import locate
from clinlab.ner.rows import PredictionCounter
from clinlab.studies.base import RunContext
from clinlab.studies.ner.data import hash_inputs, load_sites
from clinlab.studies.ner.labels import choose_labels, keep_labels
from clinlab.studies.ner.outcome import make_outcome
from clinlab.studies.ner.settings import NerSettings

LLM = "llm"


class NerStudy:
    kind = "ner"
    Settings = NerSettings

    @classmethod
    def report(cls) -> Any:
        from clinlab.studies.ner.report import NerReport

        return NerReport()

    def __init__(self, settings: NerSettings, cache: StageCache) -> None:
        self.settings, self.cache = settings, cache

    def inputs(self) -> dict[str, str]:
        settings = self.settings
        data = hash_inputs(settings.data, settings.splits, self.cache)
        if settings.strategy.trains:
            return data | {"backbone": locate(settings.backbone).key}
        from clinlab.studies.ner import llm

        return data | llm.inputs(settings)

    def estimate(self) -> UsageEstimate:
        if self.settings.strategy.trains:
            return UsageEstimate()
        from clinlab.studies.ner import llm

        return llm.estimate(self.settings, self.cache, *self._load())

    def run(self, run: RunContext) -> Outcome:
        sites, labels = self._load()
        if not self.settings.strategy.trains:
            return run_llm(self.settings, self.cache, sites, labels, run)
        # Imported late, so that a finished point or a bad file does not wait for torch.
        from clinlab.studies.ner.training import run_taggers

        return run_taggers(self.settings, self.cache, sites, labels, run)

    def _load(self) -> tuple[list[Corpus], list[str]]:
        settings = self.settings
        sites = load_sites(settings.data, settings.splits, self.cache)
        labels = choose_labels(sites, settings.labels)
        return [keep_labels(site, settings.labels) for site in sites], labels


def run_llm(
    settings: NerSettings, cache: StageCache, sites: Sequence[Corpus], labels: Sequence[str], run: RunContext
) -> Outcome:
    from clinlab.studies.ner import llm

    stopwatch = Stopwatch()
    with stopwatch("evaluate"):
        tagged, details = llm.tag_with_llm(settings, cache, sites, labels, run.state)
    scorers = {site.name: PredictionCounter(LLM, site.name, labels) for site in sites}
    rows = chain.from_iterable(scorers[site].rows(split, found) for (site, split), found in tagged.items())
    write_jsonl(run.folder / PREDICTIONS, rows, private=True)
    counts: dict[Split, Any] = {}
    for site, split in tagged:
        counts.setdefault(split, {LLM: {}})[LLM][site] = scorers[site].counts[split]
    return make_outcome(settings, sites, counts, stopwatch.seconds, details)
