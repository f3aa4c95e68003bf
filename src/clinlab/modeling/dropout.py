"""Dropout and attention that are faster on a CPU than PyTorch's own."""

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

_LEVELS = 2**16


def dropout(values: Tensor, rate: float) -> Tensor:
    """Dropout with `rate` rounded to a multiple of 1/65,536.

    Drawing random numbers is the slow part on a CPU, so each 64-bit number is used as four 16-bit ones.
    """
    dropped = round(rate * _LEVELS)
    if values.device.type != "cpu" or not 0 < dropped < _LEVELS:
        return torch.dropout(values, rate, train=True)
    bits = torch.empty(-(-values.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
    draws = bits.view(torch.int16)[: values.numel()].view(values.shape)
    # The mask is `draws >= lowest_kept`. Clamping and subtracting gives it several times faster than comparing.
    lowest_kept = dropped - _LEVELS // 2
    mask = draws.clamp_(lowest_kept - 1, lowest_kept).sub_(lowest_kept - 1).to(values.dtype)
    return (values * mask).mul_(_LEVELS / (_LEVELS - dropped))


def attention(query: Tensor, key: Tensor, value: Tensor, rate: float, bias: Tensor | None = None) -> Tensor:
    """Attention with dropout at `rate`, on tensors of (..., tokens, head size). A `bias` of -inf hides a key."""
    if query.device.type != "cpu":
        return scaled_dot_product_attention(query, key, value, bias, dropout_p=rate)
    # In bf16, a CPU compiles kernels for every new length, and then runs them no faster than those for fp32.
    with torch.autocast("cpu", enabled=False):
        q, k, v = query.float(), key.float(), value.float()
        bias = None if bias is None else bias.float()
        if rate:
            # PyTorch's fused kernel has no dropout on a CPU.
            logits = (q * q.shape[-1] ** -0.5) @ k.mT
            output = dropout((logits if bias is None else logits.add_(bias)).softmax(dim=-1), rate) @ v
        else:
            output = scaled_dot_product_attention(q, k, v, bias)
    return output.to(query.dtype)


class FastDropout(torch.nn.Dropout):
    """A dropout layer that uses this module's `dropout`."""

    def forward(self, values: Tensor) -> Tensor:
        return dropout(values, self.p) if self.training else values


def use_quick_dropout(model: torch.nn.Module) -> None:
    """Replace a model's dropout layers with FastDropout. They have no weights, so its saved files do not change."""
    for name, layer in list(model.named_modules()):
        if type(layer) is torch.nn.Dropout:
            model.set_submodule(name, FastDropout(layer.p).train(layer.training))
