"""Each strategy is what its name says."""

import pytest

from clinlab.corpus.document import Document, Span
from clinlab.corpus.writing import write_documents
from clinlab.federation import simulation
from clinlab.ner.runtime import TaggerRuntime
from clinlab.runs.composing import compose_settings
from clinlab.studies.ner.tagger import Tagger

SHORT = ["steps_per_round=1", "data.limit=6", "data.simulator.sections=0", "logger=none", "output_dir=run"]


def test_cwt_has_the_budget_of_the_other_strategies():
    assert compose_settings("ner", ["strategy=cwt"]).strategy.patience is None


def test_fedprox_is_fedavg_with_a_proximal_term():
    settings = compose_settings("ner", ["ablation=with_fedprox"])

    assert (settings.strategy.kind, settings.tagger.proximal) == ("fedavg", 0.01)


@pytest.mark.parametrize(("overrides", "from_the_small_site"), [([], 8), (["strategy.draw=per_site"], 40)])
def test_pooled_training_draws_from_the_union_of_the_sites(
    clinlab, tiny_bert, tmp_path, monkeypatch, overrides, from_the_small_site
):
    for site, word, count in (("large", "flu", 72), ("small", "asthma", 8)):
        for split, notes in (("train", count), ("validation", 2), ("test", 2)):
            documents = [
                Document(f"{split}{n}", f"{word} {site} {split} {n}", (Span(0, len(word), "X"),)) for n in range(notes)
            ]
            write_documents(documents, tmp_path / f"{site}-{split}.jsonl")
            overrides = [*overrides, f"data.sites.{site}.{split}={site}-{split}.jsonl"]
    tagged_tokens, fit = [], TaggerRuntime.fit

    def noting(runtime, batches, local_fit):
        tagged_tokens.extend(example.tags.astype(bool).sum() for batch in batches for example in batch)
        fit(runtime, batches, local_fit)

    monkeypatch.setattr(TaggerRuntime, "fit", noting)

    clinlab(
        "ner",
        "data=files",
        "strategy=pooled",
        "rounds=1",
        "steps_per_round=5",
        f"backbone.name={tiny_bert}",
        "logger=none",
        *overrides,
    )

    assert (len(tagged_tokens), tagged_tokens.count(len("asthma"))) == (80, from_the_small_site)


@pytest.mark.parametrize(
    ("overrides", "seconds_apart", "saves"),
    [([], 60, [1]), ([], 0, [1, 2, 3, 4]), (["checkpoint_every=2"], 60, [2, 4])],
)
def test_a_simulation_saves_by_the_clock_unless_told_otherwise(
    clinlab, tiny_bert, monkeypatch, overrides, seconds_apart, saves
):
    saved = []
    monkeypatch.setattr(simulation, "_save", lambda federation, _: saved.append(federation.progress.round))
    monkeypatch.setattr(simulation, "LEAST_SECONDS_APART", seconds_apart)

    clinlab("ner", *SHORT, "rounds=4", f"backbone.name={tiny_bert}", *overrides)

    assert saved == saves


def test_modernbert_trains_and_predicts(tiny_modernbert, tmp_path):
    notes = [Document(str(number), "no chest pain", (Span(3, 13, "Finding"),)) for number in range(8)]
    overrides = ["rounds=1", "steps_per_round=30", "optimizer.lr=3e-3", "tagger.adversarial=0.01"]
    Tagger(compose_settings("ner", [*overrides, f"backbone.name={tiny_modernbert}"])).fit(notes).save(
        tmp_path / "model"
    )

    assert next(Tagger.load(tmp_path / "model").predict("no chest pain")).spans == notes[0].spans
