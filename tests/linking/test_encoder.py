import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from clinlab.linking.encoding import encoder as encoder_module
from clinlab.linking.encoding.encoder import Encoder
from clinlab.linking.encoding.onednn import runs_int8
from clinlab.linking.retrieve.base import PAIR
from clinlab.linking.settings import EncoderSettings
from clinlab.modeling.settings import TrainerSettings

STRINGS = ["fever", "a", "pain in the left upper quadrant", "cough"]
needs_int8 = pytest.mark.skipif(not runs_int8(), reason="8-bit layers need an x86 CPU")


def encode(folder, strings=STRINGS, *, int8=False, **settings):
    return Encoder(folder, EncoderSettings(**settings), torch.float32, int8=int8).encode(strings, TrainerSettings())


@pytest.mark.parametrize("model", ["tiny_bert", "tiny_roberta"])
@pytest.mark.parametrize("pooling", ["mean", "first"])
def test_vectors_are_those_of_plain_transformers(request, model, pooling):
    folder = request.getfixturevalue(model)
    tokenizer, plain = AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder)

    vectors = encode(folder, pooling=pooling, max_tokens=12)

    for string, vector in zip(STRINGS, vectors, strict=True):
        states = plain(**tokenizer(string, truncation=True, max_length=12, return_tensors="pt"))[0][0].detach()
        expected = states[0] if pooling == "first" else states.mean(dim=0)
        np.testing.assert_allclose(vector, expected / expected.norm(), atol=1e-5)


def test_only_the_joint_of_a_rewrite_and_its_mention_is_a_separator(tiny_bert):
    encoder = Encoder(tiny_bert, EncoderSettings(), torch.float32)

    [joined], [literal] = encoder.tokenise([f"a{PAIR}b"]), encoder.tokenise(["a [SEP] b"])

    assert [ids.count(encoder.tokenizer.sep_token_id) for ids in (joined, literal)] == [2, 1]


@needs_int8
def test_an_int8_vector_is_near_the_float_one_whatever_its_neighbours(tiny_bert):
    exact, rounded = encode(tiny_bert), encode(tiny_bert, int8=True)

    assert not np.array_equal(exact, rounded)
    assert (exact * rounded).sum(axis=1).min() > 0.999
    np.testing.assert_allclose(encode(tiny_bert, STRINGS[:1], int8=True)[0], rounded[0], atol=1e-6)


@needs_int8
def test_an_encoder_that_int8_would_harm_runs_without_it(tiny_bert, monkeypatch):
    monkeypatch.setattr(encoder_module, "_MIN_AGREEMENT", 1.1)

    np.testing.assert_array_equal(encode(tiny_bert, int8=True), encode(tiny_bert))
