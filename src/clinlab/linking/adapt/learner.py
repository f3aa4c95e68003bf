"""Self-alignment: names of one concept are drawn together, and pushed away from the nearest names of others.

After SapBERT (Liu et al., 2021), which aligns a terminology's synonyms, and BioSyn (Sung et al., 2020), which finds
hard negatives anew in each epoch and maximises the likelihood of all synonyms together.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from clinlab.linking.adapt.names import Integers, Names
from clinlab.linking.adapt.settings import AdaptationSettings
from clinlab.linking.retrieve.encoder import Encoder
from clinlab.modeling.batching import batches_by_length
from clinlab.modeling.learner import Rows, TrainingModule, without_dropout
from clinlab.modeling.packing import Packed
from clinlab.modeling.settings import OptimizerSettings

_WARMUP_STEPS = 10
_CPU_BATCH_TOKENS, _GPU_BATCH_TOKENS = 2048, 65_536


@dataclass
class ContrastiveBatch:
    strings: Packed
    """Each distinct string of the batch, once."""
    queries: Tensor
    """The places among them of the anchors and of their synonyms."""
    synonymous: Tensor
    """(queries, strings): whether the string names the query's concept."""


def alignment_loss(vectors: Tensor, queries: Tensor, synonymous: Tensor, temperature: float) -> Tensor:
    """The negative log-likelihood that a query, choosing among the other strings, takes a synonym."""
    with torch.autocast(vectors.device.type, enabled=False):
        logits = (vectors[queries] @ vectors.T / temperature).scatter(1, queries[:, None], -torch.inf)
    return (logits.logsumexp(dim=1) - logits.masked_fill(~synonymous, -torch.inf).logsumexp(dim=1)).mean()


class Aligner(TrainingModule):
    lr_key = "encoder.adaptation.lr"

    def __init__(self, encoder: Encoder, names: Names, settings: AdaptationSettings, synonyms: int, seed: int) -> None:
        super().__init__(OptimizerSettings(lr=settings.lr), _WARMUP_STEPS, seed)
        self.encoder = without_dropout(encoder)
        self.names, self.settings, self.synonyms = names, settings, synonyms
        self.tokens = encoder.tokenise(names.strings)
        self.lengths = np.array([len(ids) for ids in self.tokens])
        # A short run hardly moves the word embeddings, and updating them would be much of its cost.
        encoder.model.get_input_embeddings().requires_grad_(False)
        if getattr(encoder.model, "pooler", None) is not None:
            encoder.model.pooler.requires_grad_(False)

    def train_dataloader(self) -> DataLoader[Any]:
        random = self.epoch_random()
        anchors = self.names.draw_anchors(self.synonyms, random)
        columns = [anchors[:, 0], self.names.draw_synonyms(anchors, random)]
        if self.settings.negatives:
            count = self.settings.negatives
            columns.append(self.names.draw_negatives(anchors, self._vectors(), count, random, self.device))
        lesson = partial(self._lesson, np.column_stack(columns), anchors[:, 1])
        return self.deal(np.arange(len(anchors)), self.settings.batch_size, lesson)

    def training_step(self, dealt: tuple[ContrastiveBatch, bool], batch_idx: int) -> Tensor:
        lesson, counts = dealt
        vectors = self.encoder(lesson.strings)
        loss = alignment_loss(vectors, lesson.queries, lesson.synonymous, self.settings.temperature)
        self.log("adaptation/loss", loss, prog_bar=True, batch_size=len(lesson.queries))
        return loss * counts

    def _lesson(self, table: Integers, concepts: Integers, rows: Rows) -> ContrastiveBatch:
        """`table` has a row for each anchor: itself, a synonym and its negatives."""
        distinct, places = np.unique(table[rows], return_inverse=True)
        order = np.argsort(self.lengths[distinct], kind="stable")
        queries = np.argsort(order)[places[:, :2].ravel()]
        synonymous = self.names.name(distinct[order], concepts[rows, None]).repeat(2, axis=0)
        return ContrastiveBatch(self._packed(distinct[order]), torch.from_numpy(queries), torch.from_numpy(synonymous))

    def _packed(self, strings: Integers) -> Packed:
        return Packed.of([self.tokens[string] for string in strings])

    @torch.no_grad()
    def _vectors(self) -> Any:
        vectors = np.empty((len(self.tokens), self.encoder.pooling.width), np.float32)
        size = _CPU_BATCH_TOKENS if self.device.type == "cpu" else _GPU_BATCH_TOKENS
        with self.trainer.precision_plugin.forward_context():
            for strings in batches_by_length(self.lengths, size):
                batch = self.transfer_batch_to_device(self._packed(strings), self.device, 0)
                vectors[strings] = self.encoder(batch).cpu().numpy()
        return vectors
