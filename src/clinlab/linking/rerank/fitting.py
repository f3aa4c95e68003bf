"""Training a reranker, as a cached stage."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from clinlab.core.errors import ClinlabError
from clinlab.core.hashing import derive_seed
from clinlab.linking.mentions import NO_CANDIDATE, Candidates, Mention
from clinlab.linking.rerank.examples import RerankerExamples, prepare
from clinlab.linking.rerank.learner import RerankerLearner
from clinlab.linking.rerank.model import RerankerModel
from clinlab.linking.rerank.reranker import Reranker
from clinlab.linking.rerank.settings import RERANKERS, RerankerSettings
from clinlab.modeling.fitting import TrainingContext
from clinlab.modeling.hub import locate
from clinlab.modeling.settings import ModelSettings, OptimizerSettings
from clinlab.terminology.concepts import Terminology

STAGE, VERSION = "reranker", 1
Retrieved = tuple[Sequence[Mention], Candidates]

log = logging.getLogger(__name__)


def fit_reranker(
    settings: RerankerSettings,
    backbone: ModelSettings,
    optimizer: OptimizerSettings,
    terminology: Terminology,
    train: Retrieved,
    validation: Retrieved | None,
    fitting: TrainingContext,
) -> Reranker:
    """Train a reranker, or load it from the cache.

    The candidates of `train` must have been found without the aliases and counts of each mention's own document.
    """
    if not any(mention.gold for mention in train[0]):
        raise ClinlabError(
            f"reranker={settings.kind} learns from training mentions with codes, and there are none. "
            "Give data.train, or set reranker=none."
        )
    validation = validation or ([], train[1][:0])
    train_examples, train_counts = _answerable(train, terminology, settings)
    validation_examples, validation_counts = _answerable(validation, terminology, settings)
    # With a single answer to choose from, there is nothing to learn.
    train_examples = train_examples[(train_examples.concepts != NO_CANDIDATE).sum(axis=1) + settings.nil > 1]
    counts = {"train": train_counts | {"trained_on": len(train_examples)}, "validation": validation_counts}
    details: dict[str, Any] = {
        "counts": counts,
        "kept_epoch": 0,
        "validation_accuracy": None,
        "history": [],
    }
    if not len(train_examples):
        log.warning("No training mention has a right candidate and a wrong one, so the reranker changes nothing.")
        return Reranker(settings, None, details, fitting.trainer)
    if not len(validation_examples):
        log.warning("No validation mention has a right candidate, so the reranker keeps its last checkpoint.")
    files = locate(backbone)
    settings = settings.model_copy(update={"epochs": fitting.trainer.max_epochs or settings.epochs})
    validation_mentions = sum(len(mention.gold) == 1 for mention in validation[0])
    key = [
        settings,
        files.key,
        optimizer,
        fitting.key,
        terminology.key,
        train_examples.content(),
        validation_examples.content(),
        counts,
    ]
    key.append(RERANKERS.source(settings.kind))

    def build(folder: Path) -> None:
        torch.manual_seed(derive_seed(fitting.seed, STAGE))
        scorer = RerankerModel.from_backbone(files.folder, settings)
        rows = scorer.tokenise(train_examples, terminology), scorer.tokenise(validation_examples, terminology)
        learner = RerankerLearner(scorer, settings, optimizer, fitting.seed, *rows, validation_mentions)
        fitting.fit(
            learner,
            settings.epochs,
            fitting.cache.workspace(STAGE, VERSION, key),
            validate=bool(len(validation_examples)),
        )
        for name, seconds in learner.seconds.items():
            fitting.stopwatch.seconds[name] += seconds
        outcome = details | learner.conclude()
        Reranker(settings, scorer if outcome["kept_epoch"] else None, outcome).save(folder)

    return Reranker.load(fitting.cache.stage(STAGE, VERSION, key, build), fitting.trainer)


def _answerable(
    retrieved: Retrieved, terminology: Terminology, settings: RerankerSettings
) -> tuple[RerankerExamples, dict[str, int]]:
    """The examples for which the model can give a right answer, and counts of all the mentions."""
    examples, _, counts = prepare(*retrieved, terminology, settings)
    answers = examples.right if settings.nil else examples.right[:, :-1]
    return examples[answers.sum(axis=1) > 0], counts
