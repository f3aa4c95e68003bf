"""The shared-context reranker: one pass reads the context once, and every candidate beside it.

The context sees only itself. A candidate sees the context and itself, and starts at the position where the context
ends, so its score does not depend on the other candidates. Attention runs over blocks of a few whole candidates, which
keeps its cost linear in their number: a mask over all pairs of tokens is never built.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import PreTrainedModel

from clinlab.core.errors import ClinlabError
from clinlab.linking.normalise import normalise
from clinlab.linking.rerank.layout import Ids, Marker, Piece
from clinlab.modeling.dropout import attention
from clinlab.modeling.packing import can_pack, run_packed
from clinlab.terminology.concepts import Concept

BLOCK = 48
_CONTEXT, _PADDING = -1, -2


@dataclass
class Blocks:
    ids: Tensor
    positions: Tensor
    owners: Tensor
    """For each token, the number of its candidate, or _CONTEXT."""
    sizes: Tensor
    """Each candidate's tokens."""
    queries: Tensor
    """(blocks, BLOCK): the tokens that attend."""
    keys: Tensor
    """(blocks, longest context + BLOCK): the tokens that they may attend to."""
    mask: Tensor
    """(blocks, 1, queries, keys)."""
    places: Tensor
    """Where each token stands in `queries`, flattened."""


class SharedContext:
    candidate_tokens = BLOCK

    def describe(self, concept: Concept, alias: str) -> tuple[Piece, ...]:
        if normalise(alias) == normalise(concept.name):
            return (concept.name,)
        # The name goes first: it tells concepts apart even where a long alias is cut.
        return (concept.name, Marker.TITLE, alias)

    def cost(self, context: Ids, candidates: Sequence[Ids]) -> int:
        return len(context) + sum(map(len, candidates))

    def collate(self, contexts: Sequence[Ids], candidates: Sequence[Sequence[Ids]]) -> Blocks:
        ids: Ids = []
        positions: list[int] = []
        owners: list[int] = []
        blocks: list[tuple[int, int, int, int]] = []
        sizes: list[int] = []
        for context, several in zip(contexts, candidates, strict=True):
            first, last = len(ids), len(ids) + len(context)
            ids += chain(context, *several)
            positions += range(len(context))
            owners += [_CONTEXT] * len(context)
            blocks += [(first, last, start, min(start + BLOCK, last)) for start in range(first, last, BLOCK)]
            for candidate in several:
                start, end = len(owners), len(owners) + len(candidate)
                if end - blocks[-1][2] <= BLOCK:
                    start = blocks.pop()[2]
                blocks.append((first, last, start, end))
                positions += range(len(context), len(context) + len(candidate))
                owners += [len(sizes)] * len(candidate)
                sizes.append(len(candidate))
        arrays = [*map(np.array, (ids, positions, owners, sizes)), *_attention_plan(np.array(blocks), np.array(owners))]
        return Blocks(*map(torch.from_numpy, arrays))

    def read(self, encoder: PreTrainedModel, batch: Blocks) -> Tensor:
        if not can_pack(encoder):
            raise ClinlabError(
                "reranker=shared needs a BERT, RoBERTa or ModernBERT backbone, and this one is "
                f"{encoder.config.model_type}. Choose another backbone, or reranker=pairwise."
            )
        in_candidate = batch.owners != _CONTEXT
        states = run_packed(encoder, batch.ids, batch.positions, in_candidate.long(), partial(_attend, batch))
        # The context's tokens add up in row 0, which is dropped.
        sums = states.new_zeros(len(batch.sizes) + 1, states.shape[1]).index_add(0, batch.owners + 1, states)
        return sums[1:] / batch.sizes[:, None]


def _attention_plan(blocks: NDArray[np.integer], owners: NDArray[np.integer]) -> tuple[NDArray[np.generic], ...]:
    """Queries, keys, mask and places, from each block's (context start, context end, start, end)."""
    context, in_context = _ranges(blocks[:, 0], blocks[:, 1], (blocks[:, 1] - blocks[:, 0]).max())
    queries, real = _ranges(blocks[:, 2], blocks[:, 3], BLOCK)
    owner = np.where(real, owners[queries], _PADDING)
    own = (owner[:, :, None] == owner[:, None, :]) & (owner >= 0)[:, None, :]
    mask = np.concatenate([np.repeat(in_context[:, None, :], BLOCK, axis=1), own], axis=2)
    return queries, np.hstack([context, queries]), mask[:, None], np.flatnonzero(real)


def _ranges(
    starts: NDArray[np.integer], ends: NDArray[np.integer], width: int
) -> tuple[NDArray[np.integer], NDArray[np.bool_]]:
    """Ranges as rows of one width, and where in them the range has not ended."""
    places = starts[:, None] + np.arange(width)
    return np.minimum(places, ends[:, None] - 1), places < ends[:, None]


def _attend(batch: Blocks, query: Tensor, key: Tensor, value: Tensor, dropout: float, reach: int | None) -> Tensor:
    def gather(states: Tensor, tokens: Tensor) -> Tensor:
        return states.index_select(0, tokens.flatten()).unflatten(0, tokens.shape).transpose(1, 2)

    q, k, v = gather(query, batch.queries), gather(key, batch.keys), gather(value, batch.keys)
    hidden = ~batch.mask
    if reach is not None:
        distances = batch.positions[batch.queries][:, None, :, None] - batch.positions[batch.keys][:, None, None, :]
        hidden = hidden | (distances.abs() > reach)
    # A row of padding may now see nothing. With -inf throughout, its softmax would be NaN, and so would the gradients.
    bias = q.new_zeros(hidden.shape).masked_fill_(hidden & ~hidden.all(dim=-1, keepdim=True), -torch.inf)
    output = attention(q, k, v, dropout, bias)
    return output.transpose(1, 2).flatten(0, 1).index_select(0, batch.places)
