"""The finders that go past matching. The notes are simulated, and the models are tiny and trained here."""

import json
import shutil
from dataclasses import replace

import pytest

from clinlab.core.cache import StageCache
from clinlab.core.effects import inactive_keys
from clinlab.core.errors import ClinlabError
from clinlab.corpus.document import NO_CODE, Document, Span
from clinlab.studies.extract.extractor import Extractor
from clinlab.studies.extract.settings import ExtractSettings
from clinlab.terminology.concepts import Concept, Terminology

TERMS = Terminology(
    [
        Concept("R05", "Cough"),
        Concept("R06", "Dyspnoea", ("Shortness of breath",)),
        Concept("R50", "Fever", ("Pyrexia",)),
        Concept("R52", "Pain"),
        Concept("R07", "Chest pain"),
        Concept("R21", "Rash"),
    ]
)
# This site writes "puffed" and "flu signs", never codes a rash, and has no code for "zzz".
CODED = {"cough": ("R05",), "puffed": ("R06",), "pyrexia": ("R50",), "flu signs": ("R05", "R50"), "zzz": (NO_CODE,)}


def note(name, *words):
    text, spans = f"{name}:", []
    for word in words:
        text += " has "
        if word in CODED:
            spans.append(Span(len(text), len(text) + len(word), "Symptom", CODED[word]))
        text += f"{word}."
    return Document(name, text, tuple(spans))


def notes(prefix, count):
    words = [*CODED, "rash", "dog"]
    return [note(f"{prefix}{n}", words[n % 7], words[(n // 7 + n + 1) % 7]) for n in range(count)]


TRAIN, VALIDATION = notes("t", 42), notes("v", 28)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return StageCache(tmp_path_factory.mktemp("finders"))


@pytest.fixture(scope="module")
def fit(tiny_bert, cache):
    def fitted(train=TRAIN, validation=VALIDATION, *, candidates=None, seed=0, **finder):
        settings = ExtractSettings(
            kb={"kind": "hpo"},
            finder=finder,
            assertion={"kind": "none"},
            candidates={"kind": "tfidf", **(candidates or {})},
            backbone={"name": str(tiny_bert)},
            optimizer={"lr": 5e-3},
            trainer={"precision": "32-true"},
            rounds=1,
            steps_per_round=100,
            batch_size=8,
            seed=seed,
        )
        return Extractor(settings, cache).fit(TERMS, train, validation)

    return fitted


@pytest.fixture(scope="module")
def hybrid(fit):
    return fit(kind="hybrid")


def found(extractor, text):
    [document] = extractor.predict(text)
    return [(document.quote(span), span.codes) for span in document.spans]


def everything(extractor, documents):
    return [[(s, s.confidence) for s in document.spans] for document in extractor.predict(documents)]


def test_the_hybrid_follows_the_sites_wording_and_leaves_out_what_it_never_codes(hybrid):
    assert found(hybrid, "n1: has puffed. has rash.") == [("puffed", ("R06",))]
    assert {span.label for document in hybrid.predict(VALIDATION) for span in document.spans} == {"Symptom"}


def test_the_hybrid_learns_a_wording_with_two_codes_which_the_chain_cannot(hybrid, fit):
    assert found(hybrid, "n1: has flu signs.") == [("flu signs", ("R05", "R50"))]
    [(text, codes)] = found(fit(kind="chain"), "n1: has flu signs.")
    assert text == "flu signs" and len(codes) < 2


def test_the_hybrid_abstains_on_a_mention_that_no_concept_fits(hybrid):
    [document] = hybrid.predict("n1: has zzz. has cough.")

    doubted, sure = document.spans
    assert (document.quote(doubted), doubted.codes, sure.codes) == ("zzz", (), ("R05",))
    assert 0 <= doubted.confidence < hybrid.finder.threshold <= sure.confidence <= 1


def test_a_threshold_of_one_keeps_the_spans_and_gives_no_codes(fit):
    assert found(fit(kind="hybrid", threshold=1), "n1: has cough.") == [("cough", ())]


@pytest.mark.parametrize("kind", ["chain", "hybrid"])
def test_a_loaded_model_gives_the_same_spans_and_each_has_a_confidence(fit, kind, tmp_path):
    extractor = fit(kind=kind)
    extractor.save(tmp_path / "saved")
    shutil.move(tmp_path / "saved", tmp_path / "moved")
    texts = [*VALIDATION[:7], "", " \n", "😷 has cough.\r\nhas pyrexia."]

    before = everything(extractor, texts)

    assert everything(Extractor.load(tmp_path / "moved"), texts) == before
    assert any(before) and all(0 <= confidence <= 1 for spans in before for _, confidence in spans)
    assert {file.suffix for file in tmp_path.rglob("*") if file.is_file()} <= {".json", ".jsonl", ".safetensors"}


def test_a_notes_spans_depend_neither_on_other_notes_nor_on_its_own_gold(hybrid):
    alone = [next(hybrid.predict(replace(document, spans=()))).spans for document in VALIDATION[:5]]

    assert [document.spans for document in hybrid.predict(VALIDATION)][:5] == alone


def test_given_spans_are_coded_by_the_linker(hybrid):
    [document] = hybrid.predict(Document("a", "Very feverish", (Span(5, 13, "Mine"),)), keep_spans=True)

    assert document.spans == (Span(5, 13, "Mine", ("R50",)),) and document.spans[0].confidence > 0


def test_other_ways_to_combine_the_parts_do_not_train_the_tagger_again(hybrid, fit, cache):
    trained = cache.computed.count("tagger")

    fit(kind="hybrid", with_matcher=False, precedents=False, min_tagged=0.5)

    assert cache.computed.count("tagger") == trained


def test_without_validation_a_part_of_train_calibrates_and_its_wordings_are_still_learnt(fit):
    finder = fit(validation=(), kind="hybrid").finder

    assert (finder.details["held_out_of_train"], finder.details["calibration_notes"]) == (True, 4)
    assert finder.precedents.codings("Puffed") == {("R06",): sum("puffed" in each.text for each in TRAIN)}


def test_validation_wordings_are_learnt_only_on_request_and_after_calibration(hybrid, fit):
    wider = fit(kind="hybrid", candidates={"validation_aliases": True}).finder

    counts = [finder.precedents.codings("puffed")["R06",] for finder in (hybrid.finder, wider)]
    assert counts == [sum("puffed" in each.text for each in seen) for seen in (TRAIN, TRAIN + VALIDATION)]
    assert wider.judge == hybrid.finder.judge


def test_the_details_name_the_kind_and_the_seed_and_quote_no_note(hybrid):
    details = hybrid.finder.details

    assert (details["kind"], details["seed"]) == ("hybrid", 0) and "puffed" not in json.dumps(details)


@pytest.mark.parametrize("train", [(), [Document("m", "cough", (Span(0, 5, "", ("R05",)),))]])
def test_a_tagger_is_not_trained_without_annotated_notes(fit, train):
    with pytest.raises(ClinlabError, match=r"finder=hybrid trains a tagger.*data\.train"):
        fit(train, kind="hybrid")


@pytest.mark.parametrize(("kind", "models"), [("matcher", set()), ("hybrid", {"encoder", "backbone"})])
def test_a_finder_needs_only_the_models_that_it_uses(kind, models):
    settings = ExtractSettings(kb={"kind": "hpo"}, finder={"kind": kind})

    assert settings.models.keys() == models
    assert ("seed" in inactive_keys(settings)) == ("backbone" not in models)
