import os
import signal
from dataclasses import replace

import numpy as np
import pytest
import torch
from lightning.pytorch.loggers import CSVLogger

from clinlab.core.cache import StageCache
from clinlab.core.errors import ClinlabError
from clinlab.linking.rerank.fitting import fit_reranker
from clinlab.linking.rerank.learner import RerankerLearner
from clinlab.linking.rerank.reranker import Reranker
from clinlab.linking.rerank.settings import RerankerSettings
from clinlab.modeling.fitting import TrainingContext
from clinlab.modeling.settings import ModelSettings, OptimizerSettings, TrainerSettings

PAPER = {"kind": "pairwise", "retrieval_weight": 0, "rank_regularization": 1, "dropout": True, "train_embeddings": True}


@pytest.fixture
def fit(tiny_bert, toy):
    def run(train=None, validation=None, fitting=None, lr=3e-3, **changes):
        settings = RerankerSettings(**{"kind": "shared", "batch_size": 2, "warmup_steps": 0, **changes})
        backbone, optimizer = ModelSettings(name=str(tiny_bert)), OptimizerSettings(lr=lr)
        train = train or toy.misranked(12)
        return fit_reranker(
            settings, backbone, optimizer, toy.terminology, train, validation, fitting or TrainingContext()
        )

    return run


def best(reranker, toy, retrieved):
    return reranker.rerank(*retrieved, toy.terminology).candidates.concepts[:, 0].tolist()


@pytest.mark.parametrize("changes", [{}, PAPER | {"rank_regularization": 0.1}])
def test_a_reranker_learns_to_correct_the_order(fit, toy, changes):
    reranker = fit(validation=toy.misranked(3), **changes)

    assert best(reranker, toy, toy.misranked(2)) == [0, 0]
    assert reranker.details["validation_accuracy"] == 1


@pytest.mark.parametrize("nil", [False, True])
def test_a_reranker_chooses_among_exact_matches_and_never_overrules_them(fit, toy, nil):
    mentions, found = toy.misranked(3)
    exact = np.array([[False, False, False], [True, False, False], [True, True, False]])
    uncodable = [toy.mention("hot", "NO_CODE", document=f"d{number}") for number in range(12)]
    reranker = fit(train=(uncodable, toy.misranked(12)[1]) if nil else None, nil=nil)

    reranked = reranker.rerank(mentions, replace(found, exact=exact), toy.terminology)

    assert reranked.candidates.concepts[1].tolist() == [1, 0, 2]
    assert reranked.candidates.scores[1].tolist() == [1, 0, 0]
    assert reranked.nil[1:].tolist() == [0, 0]
    if nil:
        assert reranked.nil[0] > reranked.candidates.scores[0, 0]
    else:
        assert reranked.candidates.concepts[:, 0].tolist() == [0, 1, 0]


def test_validation_keeps_the_order_of_the_candidates_if_training_does_harm(fit, toy):
    mentions = [toy.mention("hot", "C1"), toy.mention("hot", "C5", after=""), toy.mention("hot, sore", "C0", "C1")]
    validation = mentions, toy.candidates(*[[1, 0, 2]] * 3)

    reranker = fit(validation=validation)

    assert [entry["accuracy"] for entry in reranker.details["history"]] == [0.5, 0, 0]
    assert reranker.details["kept_epoch"] == 0
    assert best(reranker, toy, validation) == [1, 1, 1]


def test_the_best_epoch_is_kept_and_not_the_last(fit, toy, monkeypatch):
    def ruin_second_epoch(learner):
        if learner.current_epoch == 1:
            learner.scorer.head.output.weight.data.zero_()

    monkeypatch.setattr(RerankerLearner, "on_validation_start", ruin_second_epoch)

    reranker = fit(validation=toy.misranked(3))

    assert [entry["accuracy"] for entry in reranker.details["history"]] == [0, 1, 0]
    assert best(reranker, toy, toy.misranked(1)) == [0]


@pytest.mark.parametrize("limit", [{"max_steps": 5}, {"limit_val_batches": 1}, {"limit_val_batches": 0}])
def test_a_trainers_limits_do_not_throw_the_training_away(fit, toy, limit):
    mentions, _ = toy.misranked(6)
    validation = mentions, toy.candidates(*[[1, 0, 2]] * 2, *[[0, 1, 2]] * 4)

    reranker = fit(validation=validation, fitting=TrainingContext(trainer=TrainerSettings(**limit)))

    assert best(reranker, toy, validation) == [0] * 6


def test_nil_is_learnt_from_mentions_without_a_right_candidate_only_when_it_is_on(fit, toy):
    mentions = [toy.mention("odd", "NO_CODE", document=str(number)) for number in range(8)]
    train = mentions, toy.candidates(*[[1, 0]] * 8)

    with_nil = fit(train, nil=True).rerank(*train, toy.terminology)
    without = fit(train)

    assert (with_nil.nil > with_nil.candidates.scores[:, 0]).all()
    assert not without.rerank(*train, toy.terminology).nil.any()
    assert without.details["counts"]["train"]["no_right_candidate"] == 8
    assert without.details["counts"]["train"]["trained_on"] == 0


def test_training_runs_once_for_each_seed(fit):
    cache = StageCache()

    for seed, bar in [(0, True), (0, False), (1, True)]:
        fit(fitting=TrainingContext(cache, TrainerSettings(enable_progress_bar=bar, max_epochs=1), seed))

    assert cache.computed == ["reranker", "reranker"]


def test_a_fit_that_is_terminated_fails_and_then_resumes_to_the_same_weights(fit, toy, tmp_path, monkeypatch):
    arguments = {"validation": None, "epochs": 3, **PAPER}
    whole = fit(fitting=TrainingContext(StageCache(tmp_path)), **arguments)
    steps = []

    def terminate_once(learner, *_):
        steps.append(learner.global_step)
        if len(steps) == 8:
            os.kill(os.getpid(), signal.SIGTERM)

    monkeypatch.setattr(RerankerLearner, "on_train_batch_end", terminate_once)

    with pytest.raises(SystemExit) as stopped:
        fit(**arguments)
    resumed = fit(**arguments)

    assert stopped.value.code == 128 + signal.SIGTERM
    assert steps == [*range(1, 9), *range(7, 19)]
    torch.testing.assert_close(resumed.scorer.state_dict(), whole.scorer.state_dict(), atol=0, rtol=0)
    assert not list(StageCache().root.rglob("*.ckpt"))


def test_two_processes_score_every_mention_once_and_their_curves_reach_the_tracker(fit, toy, tmp_path, monkeypatch):
    monkeypatch.setattr("lightning.pytorch.trainer.connectors.accelerator_connector._IS_INTERACTIVE", True)
    tracker = CSVLogger(tmp_path)
    trainer = TrainerSettings(accelerator="cpu", devices=2, strategy="ddp", log_every_n_steps=1)
    fitting = TrainingContext(trainer=trainer, logger=lambda: tracker)

    reranker = fit(toy.misranked(11), toy.misranked(5), fitting, batch_size=1)

    assert [(entry["scored"], entry["accuracy"]) for entry in reranker.details["history"][1:]] == [(5, 1), (5, 1)]
    assert best(reranker, toy, toy.misranked(7)) == [0] * 7
    logged = [name for row in tracker.experiment.metrics for name in row]
    assert (logged.count("reranker/loss"), logged.count("reranker/validation_accuracy")) == (12, 2)
    assert fitting.stopwatch.seconds["train"] > 0


def test_a_saved_reranker_gives_the_same_scores_and_holds_no_pickle_or_path(fit, toy, tmp_path, tiny_bert):
    reranker, folder = fit(nil=True), tmp_path / "saved"

    reranker.save(folder)

    before, after = (one.rerank(*toy.misranked(2), toy.terminology) for one in (reranker, Reranker.load(folder)))
    assert (before.candidates.scores == after.candidates.scores).all()
    assert {file.suffix for file in folder.iterdir()} == {".json", ".safetensors"}
    assert not any(str(tiny_bert.parent) in file.read_text() for file in folder.glob("*.json"))


def test_problems_name_their_fix(fit, toy):
    with pytest.raises(ClinlabError, match=r"Give data\.train"):
        fit(([toy.mention("hot")], toy.candidates([0, 1])))
    with pytest.raises(ClinlabError, match=r"trainer\.strategy=ddp"):
        fit(fitting=TrainingContext(trainer=TrainerSettings(strategy="fsdp")))
    with pytest.raises(ClinlabError, match=r"lower optimizer\.lr"):
        fit(lr=1e30)
