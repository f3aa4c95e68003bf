"""The NER study at one real site, and the count-only result that a federation ends in."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from clinlab.core.cache import StageCache
from clinlab.core.files import join_files
from clinlab.core.hashing import digest, digest_path
from clinlab.core.records import MODEL, PREDICTIONS, Outcome
from clinlab.corpus.statistics import describe
from clinlab.federation.participant import FederationSpec
from clinlab.federation.rounds import Federation
from clinlab.federation.site_roles import LocalSite
from clinlab.modeling.hub import locate
from clinlab.ner.site import strict_f1
from clinlab.ner.tokenizer import TaggerTokenizer
from clinlab.scoring.ner import EARLIER_SCORING, SCORING
from clinlab.studies.base import RunContext
from clinlab.studies.ner.data import hash_inputs, load_sites
from clinlab.studies.ner.labels import choose_labels, keep_labels
from clinlab.studies.ner.outcome import metrics_of, protocol
from clinlab.studies.ner.settings import NerSettings
from clinlab.studies.ner.sites import open_site
from clinlab.studies.ner.study import run_llm


def make_spec(settings: NerSettings, experiment: Mapping[str, Any]) -> FederationSpec:
    sites = settings.data.site_names
    return FederationSpec(settings, sites, settings.seed, strict_f1, {"the list of sites": sites, **experiment})


def open_host(
    settings: NerSettings,
    name: str,
    folder: Path,
    scratch: Path,
    publish: Callable[[Federation], None],
    greeting: Mapping[str, Any] | None = None,
) -> LocalSite:
    """The site, from its own files alone. At the end it leaves its model and predictions in `folder`.

    `greeting` is what the site said of its data when the federation began, if it has.
    """
    cache, backbone = StageCache(settings.cache_dir), locate(settings.backbone)
    # Simulated notes are every site's to read, so their labels need not be given.
    simulated = load_sites(settings.data, ["train"], cache) if settings.data.kind == "acuity" else []
    wanted = choose_labels(simulated, settings.labels) if simulated else settings.labels
    site = open_site(settings, name, cache, wanted, scratch)
    labels = choose_labels([site.corpus], wanted, every_site=False)
    about: dict[str, Any] = {
        "inputs": hash_inputs(settings.data, settings.splits, cache, only=name) | {"backbone": backbone.key},
        "statistics": describe(site.corpus),
        "protocol": protocol(settings, [site.corpus]),
    }
    weight_files = sorted(file for file in backbone.folder.iterdir() if file.suffix in (".safetensors", ".bin"))
    terms = {
        "labels": labels,
        "backbone": digest([digest_path(file) for file in weight_files]),
        "tokenizer": TaggerTokenizer(backbone.folder, labels, settings.tagger).key,
    }

    def close(federation: Federation, model: str) -> None:
        join_files(
            folder / PREDICTIONS, filter(Path.exists, map(site.predictions, federation.model_sites)), private=True
        )
        site.save(federation.chosen(model, name), folder / MODEL)
        publish(federation)

    def prepare(federation: Federation) -> None:
        site.scoring = _scoring(federation)

    # A later release may count more of what its readers leave out, which changes no document.
    left_out = {"counts": (greeting or about)["statistics"]["counts"]}
    own = {"the site's data": digest(about["inputs"], about["statistics"] | left_out)}
    return LocalSite(site, site.initial_weights(), terms, about, own, close, prepare)


def _scoring(federation: Federation) -> str:
    """A federation that any site began under the earlier rule ends under it, so that all its counts mean the same."""
    rules = {greeting.about["protocol"]["scoring"] for greeting in federation.progress.greetings.values()}
    return EARLIER_SCORING if EARLIER_SCORING in rules else SCORING


def federated_outcome(settings: NerSettings, federation: Federation) -> tuple[dict[str, str], Outcome]:
    """The inputs' hashes and the outcome, from nothing but what the sites have sent."""
    progress = federation.progress
    about = {site: progress.greetings[site].about for site in federation.sites}
    protocols = [each["protocol"] for each in about.values()]
    site_data, unit = ({site: about[site]["protocol"][key][site] for site in about} for key in ("site_data", "unit"))
    precision = " and ".join(sorted({each["precision"] for each in protocols}))
    merged = {"site_data": site_data, "test_data": digest(site_data), "unit": unit, "precision": precision}
    merged["scoring"] = _scoring(federation)
    details: dict[str, Any] = {
        "sites": {site: each["statistics"] for site, each in about.items()},
        "counts": progress.counts,
        "selected": federation.selected(),
        "stopped": progress.stopped,
    }
    if settings.federated:
        details["participation"] = federation.participation()
    inputs = {key: hash for each in about.values() for key, hash in each["inputs"].items()}
    metrics = metrics_of(progress.counts)
    return inputs, Outcome(metrics=metrics, seconds={}, protocol=protocols[0] | merged, details=details)


def run_llm_alone(settings: NerSettings, name: str, folder: Path) -> tuple[dict[str, str], Outcome]:
    """`strategy=llm` at one site. Nothing is trained, so nothing travels but the result."""
    from clinlab.studies.ner import llm

    cache = StageCache(settings.cache_dir)
    inputs = hash_inputs(settings.data, settings.splits, cache, only=name) | llm.inputs(settings)
    [corpus] = load_sites(settings.data, settings.splits, cache, only=name)
    labels = choose_labels([corpus], settings.labels, every_site=False)
    outcome = run_llm(settings, cache, [keep_labels(corpus, settings.labels)], labels, RunContext(folder))
    # The result leaves the site, and ids may not. The site's log has them.
    del outcome["details"]["filtered_documents"]
    return inputs, outcome
