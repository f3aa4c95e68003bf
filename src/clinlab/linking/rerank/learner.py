"""The training loop of every kind of reranker."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from clinlab.linking.rerank.model import RerankerModel
from clinlab.linking.rerank.settings import RerankerSettings
from clinlab.linking.rerank.tokens import RerankerBatch, Tokenised
from clinlab.modeling.learner import TrainingModule
from clinlab.modeling.settings import OptimizerSettings

_HEAD_SPEED = 20.0


def ranking_loss(scores: Tensor, anchors: Tensor, batch: RerankerBatch, regularization: float) -> Tensor:
    """Softmax cross-entropy, plus the L2 distance of each mention's scores from their anchors."""
    likelihoods = scores.log_softmax(dim=1).masked_fill(~batch.present, 0)
    losses = -(likelihoods * batch.right).sum(dim=1) / batch.right.sum(dim=1)
    distances = (scores - anchors).masked_fill(~batch.present, 0).norm(dim=1)
    return (losses + regularization * distances).mean()


class RerankerLearner(TrainingModule):
    def __init__(
        self,
        scorer: RerankerModel,
        settings: RerankerSettings,
        optimizer: OptimizerSettings,
        seed: int,
        train: Tokenised,
        validation: Tokenised,
        validation_mentions: int,
    ) -> None:
        """`validation` holds the rows that can be got right; `validation_mentions` counts the others too."""
        super().__init__(optimizer, settings.warmup_steps, seed)
        self.scorer, self.settings = scorer, settings
        self.training_rows, self.validation_rows, self.validation_mentions = train, validation, validation_mentions
        self.progress |= {"history": [], "kept": None, "weights": {}}
        self._tally = torch.zeros(2)
        if len(validation) and settings.retrieval_weight:
            # The untrained model gives the candidates' own order, whose accuracy is known without running it.
            self._record(epoch=0, gained=0, scored=0)

    def speed(self, name: str) -> float:
        # A head that starts at zero would take most of a short run to grow at the backbone's rate.
        return _HEAD_SPEED if name.startswith("scorer.head") and self.settings.retrieval_weight else 1.0

    def train_dataloader(self) -> DataLoader[Any]:
        rows = self.epoch_random().permutation(len(self.training_rows))
        return self.deal(rows, self.settings.batch_size, self.training_rows.batch)

    def val_dataloader(self) -> DataLoader[Any]:
        return self.deal(np.arange(len(self.validation_rows)), self.settings.batch_size, self.validation_rows.batch)

    def training_step(self, dealt: tuple[RerankerBatch, bool], batch_idx: int) -> Tensor:
        batch, counts = dealt
        anchors = (self.settings.retrieval_weight or 1.0) * self.scorer.head.retrieval(batch)
        loss = ranking_loss(self.scorer(batch), anchors, batch, self.settings.rank_regularization)
        self.log("reranker/loss", loss, prog_bar=True, batch_size=len(anchors))
        return loss * counts

    def on_train_batch_end(self, *_: Any) -> None:
        # At trainer.max_steps, Lightning would stop without validating, and the last steps would be thrown away.
        self.trainer.should_stop |= self.global_step == self.trainer.max_steps

    def on_validation_epoch_start(self) -> None:
        self._tally = torch.zeros(2, device=self.device)

    def validation_step(self, dealt: tuple[RerankerBatch, bool], batch_idx: int) -> None:
        batch, counts = dealt
        if counts:
            chosen = self.scorer(batch).argmax(dim=1, keepdim=True)
            self._tally[0] += batch.right.gather(1, chosen).sum() - batch.right[:, 0].sum()
            self._tally[1] += len(batch.right)

    def on_validation_epoch_end(self) -> None:
        gained, scored = self.trainer.strategy.reduce(self._tally, reduce_op="sum").tolist()
        if not self.trainer.sanity_checking:
            self._record(self.progress["epochs"] + 1, gained, int(scored))
            accuracy = self.progress["history"][-1]["accuracy"]
            self.log("reranker/validation_accuracy", accuracy, prog_bar=True, sync_dist=True)

    def conclude(self) -> dict[str, Any]:
        """Go back to the weights that did best on validation, if there was any, and say how training went."""
        kept, history = self.progress["kept"], self.progress["history"]
        if not any(entry["scored"] for entry in history):
            kept = {"epoch": self.progress["epochs"], "accuracy": None}
        self.scorer.load_state_dict(self.progress["weights"], strict=False)
        return {
            "kept_epoch": kept["epoch"],
            "validation_accuracy": kept["accuracy"],
            "history": history,
            "training_seconds": self.seconds["train"],
        }

    def _record(self, epoch: int, gained: float, scored: int) -> None:
        # Counted as a gain, so that mentions which trainer.limit_val_batches leaves out keep their first candidate.
        right = float(self.validation_rows.right[:, 0].sum()) + gained
        entry = {"epoch": epoch, "accuracy": right / self.validation_mentions, "scored": scored}
        self.progress["history"].append(entry)
        if self.progress["kept"] is None or entry["accuracy"] > self.progress["kept"]["accuracy"]:
            trained = {name: weight for name, weight in self.scorer.named_parameters() if weight.requires_grad}
            self.progress["kept"] = entry
            self.progress["weights"] = {name: w.detach().to("cpu", copy=True) for name, w in trained.items() if epoch}
