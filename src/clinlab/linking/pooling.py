"""From token states to one vector for each string."""

import torch
from torch import Tensor
from torch.nn.functional import normalize
from transformers import PreTrainedModel

from clinlab.modeling.packing import Packed, hidden_states


def embed(model: PreTrainedModel, batch: Packed, pooling: str) -> Tensor:
    """A unit vector in fp32 for each sequence: its first token's state, or the mean of all."""
    states = hidden_states(model, batch).float()
    lengths = torch.tensor(batch.lengths, device=states.device)
    if pooling == "first":
        return normalize(states[lengths.cumsum(0) - lengths])
    return normalize(torch.segment_reduce(states, "sum", lengths=lengths, unsafe=True))
