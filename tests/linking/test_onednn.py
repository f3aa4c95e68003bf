"""These tests fail when a release of PyTorch changes the private operators that 8-bit encoding relies on."""

import pytest
import torch

from clinlab.linking.encoding import onednn

pytestmark = pytest.mark.skipif(not onednn.runs_int8(), reason="8-bit layers need an x86 CPU")


@pytest.mark.parametrize(
    ("library", "operator", "arguments"),
    [
        ("onednn", "qlinear_prepack", "weight x_shape"),
        ("quantized", "embedding_bag_byte_prepack", "weight"),
        (
            "onednn",
            "qlinear_pointwise",
            "qx x_scale x_zero_point qw w_scale w_zero_point bias output_scale output_zero_point output_dtype "
            "post_op_name post_op_args post_op_algorithm",
        ),
    ],
)
def test_the_operators_take_their_arguments_in_the_order_that_we_give_them(library, operator, arguments):
    schema = getattr(getattr(torch.ops, library), operator).default._schema

    assert [argument.name for argument in schema.arguments] == arguments.split()


def test_each_row_is_quantised_with_its_own_scale_and_minimum():
    rows, scale, minimum = onednn.quantise_rows(torch.tensor([[0.0, 51.0, 255.0, 0.0], [-1.0, 509.0, 9.0, 1.0]]))

    assert rows[:, :4].tolist() == [[0, 51, 255, 0], [0, 255, 5, 1]]
    assert (scale.flatten().tolist(), minimum.flatten().tolist()) == ([1, 2], [0, -1])


def test_bytes_are_multiplied_exactly_by_the_largest_weights():
    rows, _, _ = onednn.quantise_rows(torch.tensor([[255.0, 255.0, 0.0, 0.0]]))
    packed = onednn.pack_weights(torch.tensor([[63.0, 63.0, 1.0, 0.0], [-2.0, 1.0, 5.0, 0.0]]))

    products = onednn.multiply(rows, packed, torch.tensor([1.0, 0.5]), torch.zeros(2, dtype=torch.long))

    assert products.tolist() == [[255 * 126, -255 / 2]]
