"""The attention of the shared-context reranker.

The tokens are divided into blocks of a fixed size. A block holds part of a context, or a few whole candidates, or the
end of a context followed by candidates. It attends to its context and to itself. The cost is therefore linear in the
number of candidates, and no mask over all pairs of tokens is built.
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
from clinlab.linking.rerank.layout import Ids
from clinlab.modeling.dropout import attention
from clinlab.modeling.packing import can_pack, run_packed

_CONTEXT, _PADDING = -1, -2


@dataclass
class BlockBatch:
    """The tokens of some contexts and their candidates, end to end, with what each token may attend to."""

    ids: Tensor
    positions: Tensor
    owners: Tensor
    """(tokens,): the number of each token's candidate, or _CONTEXT."""
    sizes: Tensor
    """(candidates,): the number of tokens in each candidate."""
    queries: Tensor
    """(blocks, block size): the tokens that attend."""
    keys: Tensor
    """(blocks, longest context + block size): the tokens that they may attend to."""
    mask: Tensor
    """(blocks, 1, queries, keys): True where attention is allowed."""
    places: Tensor
    """(tokens,): the position of each token in the flattened `queries`."""


def make_batch(contexts: Sequence[Ids], candidates: Sequence[Sequence[Ids]], block_size: int) -> BlockBatch:
    """Lay out each context followed by its candidates, and divide the tokens into blocks."""
    ids: Ids = []
    positions: list[int] = []
    owners: list[int] = []
    sizes: list[int] = []
    # Each block is (the start of its context, the end of its context, its own start, its own end).
    blocks: list[tuple[int, int, int, int]] = []
    for context, own_candidates in zip(contexts, candidates, strict=True):
        span = context_start, context_end = len(ids), len(ids) + len(context)
        ids += chain(context, *own_candidates)
        positions += range(len(context))
        owners += [_CONTEXT] * len(context)
        for start in range(context_start, context_end, block_size):
            blocks.append((*span, start, min(start + block_size, context_end)))
        for candidate in own_candidates:
            start, end = len(owners), len(owners) + len(candidate)
            fits_in_the_last_block = end - blocks[-1][2] <= block_size
            if fits_in_the_last_block:
                start = blocks.pop()[2]
            blocks.append((*span, start, end))
            positions += range(len(context), len(context) + len(candidate))
            owners += [len(sizes)] * len(candidate)
            sizes.append(len(candidate))
    plan = _attention_plan(np.array(blocks), np.array(owners), block_size)
    return BlockBatch(*map(torch.from_numpy, [*map(np.array, (ids, positions, owners, sizes)), *plan]))


def candidate_vectors(encoder: PreTrainedModel, batch: BlockBatch) -> Tensor:
    """(candidates, hidden size): the mean of each candidate's token states."""
    if not can_pack(encoder):
        raise ClinlabError(
            "reranker=shared needs a BERT, RoBERTa or ModernBERT backbone, and this one is "
            f"{encoder.config.model_type}. Choose another backbone, or reranker=pairwise."
        )
    in_candidate = batch.owners != _CONTEXT
    states = run_packed(encoder, batch.ids, batch.positions, in_candidate.long(), partial(_attend, batch))
    # The contexts' tokens are summed into row 0, which is dropped.
    sums = states.new_zeros(len(batch.sizes) + 1, states.shape[1]).index_add(0, batch.owners + 1, states)
    return sums[1:] / batch.sizes[:, None]


def _attention_plan(
    blocks: NDArray[np.integer], owners: NDArray[np.integer], block_size: int
) -> tuple[NDArray[np.generic], ...]:
    """The `queries`, `keys`, `mask` and `places` of a BlockBatch."""
    context_starts, context_ends, starts, ends = blocks.T
    context, in_context = _padded_ranges(context_starts, context_ends, (context_ends - context_starts).max())
    queries, is_token = _padded_ranges(starts, ends, block_size)
    owner = np.where(is_token, owners[queries], _PADDING)
    same_candidate = (owner[:, :, None] == owner[:, None, :]) & (owner >= 0)[:, None, :]
    mask = np.concatenate([np.repeat(in_context[:, None, :], block_size, axis=1), same_candidate], axis=2)
    return queries, np.hstack([context, queries]), mask[:, None], np.flatnonzero(is_token)


def _padded_ranges(
    starts: NDArray[np.integer], ends: NDArray[np.integer], width: int
) -> tuple[NDArray[np.integer], NDArray[np.bool_]]:
    """Each range as a row of `width` numbers, padded with its last number, and a mask that is False for padding."""
    numbers = starts[:, None] + np.arange(width)
    return np.minimum(numbers, ends[:, None] - 1), numbers < ends[:, None]


def _attend(batch: BlockBatch, query: Tensor, key: Tensor, value: Tensor, dropout: float, reach: int | None) -> Tensor:
    """Attention for one layer. With `reach`, a token sees only those within that many positions."""

    def gather(states: Tensor, tokens: Tensor) -> Tensor:
        return states.index_select(0, tokens.flatten()).unflatten(0, tokens.shape).transpose(1, 2)

    q, k, v = gather(query, batch.queries), gather(key, batch.keys), gather(value, batch.keys)
    masked = ~batch.mask
    if reach is not None:
        distances = batch.positions[batch.queries][:, None, :, None] - batch.positions[batch.keys][:, None, None, :]
        masked = masked | (distances.abs() > reach)
    # A row of padding may now see no token. It is left unmasked, or its softmax and the gradients would be NaN.
    bias = q.new_zeros(masked.shape).masked_fill_(masked & ~masked.all(dim=-1, keepdim=True), -torch.inf)
    output = attention(q, k, v, dropout, bias)
    return output.transpose(1, 2).flatten(0, 1).index_select(0, batch.places)
