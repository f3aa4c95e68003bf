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
    place = "cpu" if states.device.type == "mps" else states.device  # Apple's GPUs have no segment_reduce.
    sums = torch.segment_reduce(states.to(place), "sum", lengths=lengths.to(place), unsafe=True)
    return normalize(sums.to(states.device))
