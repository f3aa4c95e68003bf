"""The cross-encoder of Borchert et al. (2024): the context is read again with each candidate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from clinlab.linking.rerank.layout import Ids, Marker, Piece
from clinlab.modeling.packing import Packed, hidden_states
from clinlab.terminology.concepts import Concept


@dataclass
class Pairs:
    packed: Packed
    starts: Tensor
    """Where each pair's first token lies."""


class Pairwise:
    candidate_tokens = 512

    def describe(self, concept: Concept, alias: str) -> tuple[Piece, ...]:
        # Every synonym takes a token at least, so those past the limit would be cut anyway.
        synonyms = concept.synonyms[: self.candidate_tokens // 2]
        separated = [piece for synonym in synonyms for piece in (Marker.SEPARATOR, synonym)][1:]
        return (",".join(concept.types), Marker.TYPE, concept.name, Marker.TITLE, *separated)

    def cost(self, context: Ids, candidates: Sequence[Ids]) -> int:
        return sum(len(context) + len(candidate) for candidate in candidates)

    def collate(self, contexts: Sequence[Ids], candidates: Sequence[Sequence[Ids]]) -> Pairs:
        pairs = [(context, one) for context, several in zip(contexts, candidates, strict=True) for one in several]
        lengths = np.array([len(context) + len(one) for context, one in pairs])
        # Pairs of one length share a call to attention if they lie side by side.
        order = np.argsort(lengths, kind="stable")
        starts = np.empty_like(lengths)
        starts[order] = np.cumsum(lengths[order]) - lengths[order]
        pairs = [pairs[number] for number in order]
        types = [[0] * len(context) + [1] * len(one) for context, one in pairs]
        return Pairs(Packed.of([context + one for context, one in pairs], types), torch.from_numpy(starts))

    def read(self, encoder: PreTrainedModel, batch: Pairs) -> Tensor:
        return hidden_states(encoder, batch.packed)[batch.starts]
