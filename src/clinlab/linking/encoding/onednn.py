"""The only calls of PyTorch's private operators, which multiply matrices in 8-bit integers on x86 CPUs.

PyTorch's public way, `torch.ao.quantization.quantize_dynamic`, uses one scale for a whole batch. A string's vector
would then depend on the other strings in its batch, and the error would be ten times as large. These operators allow
a scale for each token. They may change in any release, so pyproject.toml has an upper bound for torch, and
tests/linking/test_onednn.py fails if their signatures or results change.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

_TRAILER_BYTES = 8
"""A quantised row ends in its scale and its minimum, which are two numbers in fp32."""


def runs_int8() -> bool:
    """Whether this CPU and this build of PyTorch can run the operators."""
    return bool(torch.cpu.get_capabilities().get("avx2")) and torch.backends.mkldnn.is_available()


def pack_weights(levels: Tensor) -> Tensor:
    """Prepare (outputs, inputs) whole numbers for `multiply`."""
    # With weights of zero for the trailer, the quantised rows can be multiplied without copying them to remove it.
    packed: Tensor = torch.ops.onednn.qlinear_prepack(pad(levels, (0, _TRAILER_BYTES)).to(torch.int8), None)
    return packed


def quantise_rows(values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For (rows, inputs) values: bytes for `multiply`, and each row's scale and minimum as (rows, 1).

    A value is about its byte * scale + minimum. The number of inputs must be a multiple of 4.
    """
    rows = torch.ops.quantized.embedding_bag_byte_prepack(values.contiguous())
    scale, minimum = rows[:, -_TRAILER_BYTES:].view(torch.float32).split(1, dim=1)
    return rows, scale, minimum


def multiply(rows: Tensor, packed: Tensor, weight_scales: Tensor, zero_points: Tensor) -> Tensor:
    """The (rows, outputs) products, in fp32, of the rows' bytes with the weights. Each output has its own scale."""
    # The rows and the result have a scale of 1 and a zero point of 0. There is no bias and no activation.
    products: Tensor = torch.ops.onednn.qlinear_pointwise(
        rows, 1.0, 0, packed, weight_scales, zero_points, None, 1.0, 0, torch.float32, "none", [], ""
    )
    return products
