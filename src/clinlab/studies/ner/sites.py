"""Building sites from a config: all of a simulation's, or the one of a real site's process."""

from collections.abc import Callable, Sequence
from pathlib import Path

from clinlab.core.cache import StageCache
from clinlab.core.records import RoundRecord
from clinlab.federation.rounds import Federation
from clinlab.federation.simulation import simulate
from clinlab.modeling.hub import locate
from clinlab.ner.learner import TrainingPlan
from clinlab.ner.network import new_network
from clinlab.ner.runtime import TaggerRuntime
from clinlab.ner.site import PooledSite, SharedTagger, TaggerSite, strict_f1
from clinlab.ner.tokenizer import TaggerTokenizer
from clinlab.studies.ner.data import load_sites
from clinlab.studies.ner.labels import choose_labels, keep_labels
from clinlab.studies.ner.settings import NerSettings


def open_shared_tagger(settings: NerSettings, labels: Sequence[str], cache: StageCache) -> SharedTagger:
    """Load the backbone, and give it a new tagging head for these labels."""
    folder, tagger = locate(settings.backbone).folder, settings.tagger
    if not settings.federated:
        tagger = tagger.model_copy(update={"finetune_rounds": 0})
    network = new_network(folder, labels, tagger, settings.lora, settings.seed)
    runtime = TaggerRuntime(network, TaggerTokenizer(folder, labels, tagger), settings.trainer)
    optimizer = settings.optimizer.for_width(network.config.hidden_size)
    from_union = not settings.strategy.trains or settings.strategy.build().draws_from_union
    length = settings.rounds, settings.steps_per_round, settings.batch_size
    plan = TrainingPlan(settings.seed, *length, optimizer, tagger, from_union)
    return SharedTagger(runtime, runtime.weights(), plan, cache)


def open_site(
    settings: NerSettings, name: str, cache: StageCache, labels: Sequence[str] | None = None, folder: Path | None = None
) -> TaggerSite:
    """Open one site from its own files. `labels` are those of the whole federation. Predictions go in `folder`."""
    [corpus] = load_sites(settings.data, settings.splits, cache, only=name)
    wanted = labels or settings.labels
    shared = open_shared_tagger(settings, choose_labels([corpus], wanted, every_site=False), cache)
    return TaggerSite(keep_labels(corpus, settings.labels), shared, folder)


def train_sites(
    settings: NerSettings,
    sites: Sequence[TaggerSite],
    shared: SharedTagger,
    folder: Path | None = None,
    on_records: Callable[[list[RoundRecord]], None] | None = None,
) -> Federation:
    """Run the strategy over sites in this process, going on from the last round saved in `folder`."""
    name = settings.strategy.build().pooled_site
    pooled = PooledSite(name, sites, shared) if name else None
    return simulate(
        settings,
        sites,
        shared.initial,
        seed=settings.seed,
        score=strict_f1,
        folder=folder,
        pooled=pooled,
        on_records=on_records,
    )
