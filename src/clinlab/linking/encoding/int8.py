"""Linear layers that multiply in 8-bit integers, on x86 CPUs."""

import torch
from torch import Tensor, nn

from clinlab.linking.encoding import onednn

_LARGEST_WEIGHT = 63
"""Weights get seven bits. A CPU without VNNI instructions adds two products in 16 bits, which eight would overflow."""


class Int8Linear(nn.Module):
    """Replaces a linear layer. Each token has its own scale, so its result does not depend on the rest of the batch."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight = linear.weight.detach()
        self.scales = (weight.abs().amax(dim=1) / _LARGEST_WEIGHT).clamp(min=torch.finfo(weight.dtype).eps)
        levels = (weight / self.scales[:, None]).round()
        self.packed = onednn.pack_weights(levels)
        self.weight_sums = levels.sum(dim=1) * self.scales
        self.zero_points = torch.zeros(len(weight), dtype=torch.long)
        self.bias = torch.zeros(len(weight)) if linear.bias is None else linear.bias.detach()

    def forward(self, states: Tensor) -> Tensor:
        rows, scale, minimum = onednn.quantise_rows(states.flatten(0, -2))
        products = onednn.multiply(rows, self.packed, self.scales, self.zero_points)
        # A state is byte * scale + minimum, so the output is bias + products * scale + minimum * sum of the weights.
        torch.addcmul(self.bias, products, scale, out=products).addcmul_(minimum, self.weight_sums)
        output: Tensor = products.unflatten(0, states.shape[:-1])
        return output


def quantise(model: nn.Module) -> None:
    """Replace every linear layer of the model with an `Int8Linear`."""
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.Linear):
                setattr(parent, name, Int8Linear(child))
