"""The NER study: taggers under a strategy, or an LLM, scored at every site."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from clinlab.corpus.document import Corpus
from clinlab.llm.usage import Estimate
from clinlab.modeling.hub import locate
from clinlab.ner.rows import Scorer
from clinlab.pipelines.ner.data import hash_inputs, load_sites
from clinlab.pipelines.ner.labels import choose_labels, keep_labels
from clinlab.pipelines.ner.outcome import make_outcome
from clinlab.pipelines.ner.settings import NerSettings
from clinlab.pipelines.study import Run
from clinlab.store.cache import StageCache
from clinlab.store.files import write_jsonl
from clinlab.store.records import PREDICTIONS, Outcome, Split
from clinlab.store.timing import Stopwatch

LLM = "llm"


class NerStudy:
    def __init__(self, settings: NerSettings, cache: StageCache) -> None:
        self.settings, self.cache = settings, cache

    def inputs(self) -> dict[str, str]:
        settings = self.settings
        data = hash_inputs(settings.data, settings.splits, self.cache)
        if settings.strategy.trains:
            return data | {"backbone": locate(settings.backbone).key}
        from clinlab.pipelines.ner import llm

        return data | llm.inputs(settings)

    def estimate(self) -> Estimate:
        if self.settings.strategy.trains:
            return Estimate()
        from clinlab.pipelines.ner import llm

        return llm.estimate(self.settings, self.cache, *self._load())

    def run(self, run: Run) -> Outcome:
        sites, labels = self._load()
        if not self.settings.strategy.trains:
            return run_llm(self.settings, self.cache, sites, labels, run)
        # Imported late, so that a finished point or a bad file does not wait for torch.
        from clinlab.pipelines.ner.training import run_taggers

        return run_taggers(self.settings, self.cache, sites, labels, run)

    def _load(self) -> tuple[list[Corpus], list[str]]:
        settings = self.settings
        sites = load_sites(settings.data, settings.splits, self.cache)
        labels = choose_labels(sites, settings.labels)
        return [keep_labels(site, settings.labels) for site in sites], labels


def run_llm(
    settings: NerSettings, cache: StageCache, sites: Sequence[Corpus], labels: Sequence[str], run: Run
) -> Outcome:
    from clinlab.pipelines.ner import llm

    stopwatch = Stopwatch()
    with stopwatch("evaluate"):
        tagged, details = llm.tag_with_llm(settings, cache, sites, labels, run.state)
    scorers = {site.name: Scorer(LLM, site.name, labels) for site in sites}
    rows = chain.from_iterable(scorers[site].rows(split, found) for (site, split), found in tagged.items())
    write_jsonl(run.folder / PREDICTIONS, rows, private=True)
    counts: dict[Split, Any] = {}
    for site, split in tagged:
        counts.setdefault(split, {LLM: {}})[LLM][site] = scorers[site].counts[split]
    return make_outcome(settings, sites, counts, stopwatch.seconds, details)
