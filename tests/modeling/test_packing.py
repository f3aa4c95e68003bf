import pytest
import torch
from transformers import AutoModel, DistilBertConfig, ElectraConfig, MPNetConfig

from clinlab.modeling.batching import batches_by_length
from clinlab.modeling.loading import load_model
from clinlab.modeling.packing import Packed, hidden_states

SHAPE = {"vocab_size": 99, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


@pytest.fixture(params=["tiny_bert", "tiny_roberta", "tiny_modernbert", DistilBertConfig, ElectraConfig, MPNetConfig])
def encoder(request):
    if isinstance(request.param, str):
        return load_model(request.getfixturevalue(request.param))
    return AutoModel.from_config(request.param(**SHAPE)).eval()


@pytest.mark.parametrize("training", [True, False])
def test_packed_sequences_get_the_states_that_each_has_alone(encoder, training):
    torch.manual_seed(0)
    sequences = [torch.randint(5, 90, (length,)).tolist() for length in (7, 7, 1, 400, 300, 3)]
    alone = [encoder(input_ids=torch.tensor([ids])).last_hidden_state[0] for ids in sequences]

    with torch.set_grad_enabled(training):
        packed = hidden_states(encoder, Packed.of(sequences))

    torch.testing.assert_close(packed, torch.cat(alone), atol=1e-5, rtol=1e-4)


def test_a_model_that_has_run_packed_still_honours_a_padding_mask(tiny_bert):
    model = load_model(tiny_bert)
    packed = hidden_states(model, Packed.of([[5, 6]]))

    padded = model(input_ids=torch.tensor([[5, 6, 0]]), attention_mask=torch.tensor([[1, 1, 0]])).last_hidden_state

    torch.testing.assert_close(padded[0, :2], packed)


def test_batches_hold_similar_lengths_within_the_budget():
    batches = batches_by_length([2, 9, 3, 4, 2, 30], max_tokens=12)

    assert [batch.tolist() for batch in batches] == [[5], [1], [3, 2, 0], [4]]
