"""The cross-encoder of Borchert et al. (2024), which reads the context again with each candidate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from clinlab.linking.rerank.layout import Ids, Marker, Piece
from clinlab.linking.rerank.settings import RerankerSettings
from clinlab.terminology.concepts import Concept

if TYPE_CHECKING:
    from torch import Tensor
    from transformers import PreTrainedModel

    from clinlab.modeling.packing import Packed


@dataclass
class PairBatch:
    """Pairs of a context and a candidate, packed end to end."""

    packed: "Packed"
    starts: "Tensor"
    """(pairs,): the position of each pair's first token, in the order in which the pairs were given."""


class Pairwise:
    """Gives the backbone one sequence for each candidate: the context, and then the candidate."""

    kind = "pairwise"
    candidate_tokens = 512

    class Settings(RerankerSettings):
        """The paper's values."""

        k: int = Field(default=64, ge=2)
        deduplicate: bool = False
        epochs: PositiveInt = 20
        batch_size: PositiveInt = 1
        warmup_steps: NonNegativeInt = 100
        retrieval_weight: NonNegativeFloat = 0.0
        rank_regularization: NonNegativeFloat = 1.0
        dropout: bool = True
        train_embeddings: bool = True

    def describe(self, concept: Concept, alias: str) -> tuple[Piece, ...]:
        # Each synonym and its separator take at least two tokens, so any further ones would be cut anyway.
        synonyms = concept.synonyms[: self.candidate_tokens // 2]
        separated = [piece for synonym in synonyms for piece in (Marker.SEPARATOR, synonym)][1:]
        return (",".join(concept.types), Marker.TYPE, concept.name, Marker.TITLE, *separated)

    def cost(self, context: Ids, candidates: Sequence[Ids]) -> int:
        return sum(len(context) + len(candidate) for candidate in candidates)

    def collate(self, contexts: Sequence[Ids], candidates: Sequence[Sequence[Ids]]) -> PairBatch:
        import torch

        from clinlab.modeling.packing import Packed

        pairs = [(context, each) for context, own in zip(contexts, candidates, strict=True) for each in own]
        lengths = np.array([len(context) + len(candidate) for context, candidate in pairs])
        # Neighbouring pairs of the same length share one call to attention, so the pairs are sorted by length.
        order = np.argsort(lengths, kind="stable")
        starts = np.empty_like(lengths)
        starts[order] = np.cumsum(lengths[order]) - lengths[order]
        pairs = [pairs[number] for number in order]
        token_types = [[0] * len(context) + [1] * len(candidate) for context, candidate in pairs]
        packed = Packed.of([context + candidate for context, candidate in pairs], token_types)
        return PairBatch(packed, torch.from_numpy(starts))

    def read(self, encoder: "PreTrainedModel", batch: PairBatch) -> "Tensor":
        from clinlab.modeling.packing import hidden_states

        return hidden_states(encoder, batch.packed)[batch.starts]
