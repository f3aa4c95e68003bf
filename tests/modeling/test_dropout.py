import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from clinlab.modeling.dropout import attention, dropout, use_quick_dropout


@pytest.mark.parametrize("rate", [0.0, 0.1, 0.5, 0.9])
def test_dropout_zeroes_its_share_and_scales_the_rest(rate):
    torch.manual_seed(0)

    output = dropout(torch.ones(333, 333), rate)

    assert (output == 0).float().mean().item() == pytest.approx(rate, abs=0.005)
    assert output[output != 0].unique().item() == pytest.approx(1 / (1 - rate), rel=1e-3)


def test_attention_and_its_gradient_equal_pytorchs():
    torch.manual_seed(0)
    inputs = [torch.randn(2, 3, 7, 8, requires_grad=True) for _ in range(3)]

    ours, theirs = attention(*inputs, 1e-9), scaled_dot_product_attention(*inputs)

    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(each.square().sum(), inputs) for each in (ours, theirs)))


@pytest.mark.parametrize("rate", [0.0, 1e-9])
def test_a_bias_hides_keys_with_and_without_dropout(rate):
    query, key, value = torch.randn(3, 1, 1, 2, 8)

    output = attention(query, key, value, rate, torch.tensor([[0, -torch.inf]] * 2))

    torch.testing.assert_close(output, value[:, :, [0, 0]])


def test_replaced_layers_drop_only_in_training():
    model = torch.nn.Sequential(torch.nn.Dropout(0.5)).eval()

    use_quick_dropout(model)

    assert model(torch.ones(100)).all()
    assert not model.train()(torch.ones(100)).all()
