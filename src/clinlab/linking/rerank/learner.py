"""How every kind of reranker is trained and validated."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from clinlab.linking.rerank.model import RerankerModel
from clinlab.linking.rerank.settings import RerankerSettings
from clinlab.linking.rerank.tokens import RerankerBatch, Tokenised
from clinlab.modeling.epochs import EpochTrainingModule
from clinlab.modeling.learner import parameter_groups
from clinlab.modeling.settings import OptimizerSettings

_HEAD_LR_FACTOR = 20.0


def ranking_loss(scores: Tensor, retrieval_scores: Tensor, batch: RerankerBatch, regularization: float) -> Tensor:
    """Softmax cross-entropy, plus the L2 distance of each mention's scores from those of retrieval.

    `scores` and `retrieval_scores` have the shape (mentions, answers), as `batch.present` and `batch.right` do.
    """
    likelihoods = scores.log_softmax(dim=1).masked_fill(~batch.present, 0)
    losses = -(likelihoods * batch.right).sum(dim=1) / batch.right.sum(dim=1)
    distances = (scores - retrieval_scores).masked_fill(~batch.present, 0).norm(dim=1)
    return (losses + regularization * distances).mean()


class RerankerLearner(EpochTrainingModule):
    """Trains a reranker's model, and remembers the weights that did best on validation."""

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
        """`validation` holds only mentions with a right answer on offer. `validation_mentions` counts all of them."""
        super().__init__(optimizer, settings.warmup_steps, seed)
        self.scorer, self.settings = scorer, settings
        self.training_rows, self.validation_rows, self.validation_mentions = train, validation, validation_mentions
        self.progress |= {"history": [], "kept": None, "weights": {}}
        self._tally = torch.zeros(2)
        """In this validation: how many more mentions are right than without reranking, and how many were scored."""
        if len(validation) and settings.retrieval_weight:
            # The untrained model gives the candidates' own order, whose accuracy is known without running it.
            self._record(epoch=0, gained=0, scored=0)

    def optimizer_groups(self) -> list[dict[str, Any]]:
        lr, weight_decay = self.optimizer_settings.lr, self.optimizer_settings.weight_decay
        # With a retrieval weight the head starts at zero. At the backbone's learning rate, it would need most of a
        # short run to grow.
        head_lr = lr * _HEAD_LR_FACTOR if self.settings.retrieval_weight else lr
        return parameter_groups(self, lr, weight_decay, self.scorer.head, head_lr)

    def train_dataloader(self) -> DataLoader[Any]:
        rows = self.epoch_random().permutation(len(self.training_rows))
        return self.loader(rows, self.settings.batch_size, self.training_rows.batch)

    def val_dataloader(self) -> DataLoader[Any]:
        return self.loader(np.arange(len(self.validation_rows)), self.settings.batch_size, self.validation_rows.batch)

    def training_step(self, loaded: tuple[RerankerBatch, bool], batch_idx: int) -> Tensor:
        batch, is_real = loaded
        retrieval_scores = (self.settings.retrieval_weight or 1.0) * self.scorer.head.retrieval(batch)
        loss = ranking_loss(self.scorer(batch), retrieval_scores, batch, self.settings.rank_regularization)
        self.log("reranker/loss", loss, prog_bar=True, batch_size=len(retrieval_scores))
        return loss * is_real

    def on_train_batch_end(self, *_: Any) -> None:
        # At trainer.max_steps, Lightning would stop without validating, and the last steps would be thrown away.
        self.trainer.should_stop |= self.global_step == self.trainer.max_steps

    def on_validation_epoch_start(self) -> None:
        self._tally = torch.zeros(2, device=self.device)

    def validation_step(self, loaded: tuple[RerankerBatch, bool], batch_idx: int) -> None:
        batch, is_real = loaded
        if is_real:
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
        """Load the weights that did best on validation, if there was any, and return a summary of the training."""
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
        """Add a validation to the history, and keep a copy of the weights if it is the best so far."""
        # A mention that trainer.limit_val_batches leaves out keeps its first candidate, so only the gain is counted.
        right = float(self.validation_rows.right[:, 0].sum()) + gained
        entry = {"epoch": epoch, "accuracy": right / self.validation_mentions, "scored": scored}
        self.progress["history"].append(entry)
        if self.progress["kept"] is None or entry["accuracy"] > self.progress["kept"]["accuracy"]:
            trained = {name: weight for name, weight in self.scorer.named_parameters() if weight.requires_grad}
            self.progress["kept"] = entry
            self.progress["weights"] = {name: w.detach().to("cpu", copy=True) for name, w in trained.items() if epoch}
