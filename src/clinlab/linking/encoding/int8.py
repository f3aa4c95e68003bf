"""Linear layers that multiply in 8-bit integers, on x86 CPUs."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

_LARGEST_WEIGHT = 63
"""Seven bits: without VNNI, a CPU adds two products in 16 bits, which full bytes would overflow."""
_TAIL = 8
"""The bytes at the end of a quantised row, which hold its scale and its minimum."""


def runs_int8() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx2")) and torch.backends.mkldnn.is_available()


class Int8Linear(nn.Module):
    """Each token has its own scale. One for the whole batch, as in torch.ao, would make a string's vector depend on
    its neighbours, and lose ten times as much.
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight = linear.weight.detach()
        self.scales = (weight.abs().amax(dim=1) / _LARGEST_WEIGHT).clamp(min=torch.finfo(weight.dtype).eps)
        steps = (weight / self.scales[:, None]).round()
        # Zero weights for the tail spare copying the rows without it.
        self.packed = torch.ops.onednn.qlinear_prepack(pad(steps, (0, _TAIL)).to(torch.int8), None)
        self.sums = steps.sum(dim=1) * self.scales
        self.zero_points = torch.zeros(len(weight), dtype=torch.long)
        self.bias = torch.zeros(len(weight)) if linear.bias is None else linear.bias.detach()

    def forward(self, states: Tensor) -> Tensor:
        rows = torch.ops.quantized.embedding_bag_byte_prepack(states.flatten(0, -2).contiguous())
        scale, minimum = rows[:, -_TAIL:].view(torch.float32).split(1, dim=1)
        products = torch.ops.onednn.qlinear_pointwise(
            rows, 1.0, 0, self.packed, self.scales, self.zero_points, None, 1.0, 0, torch.float32, "none", [], ""
        )
        torch.addcmul(self.bias, products, scale, out=products).addcmul_(minimum, self.sums)
        output: Tensor = products.unflatten(0, states.shape[:-1])
        return output


def quantise(model: nn.Module) -> None:
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.Linear):
                setattr(parent, name, Int8Linear(child))
