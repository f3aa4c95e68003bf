"""Vectors against those of sentence-transformers itself."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from clinlab.core.errors import ClinlabError
from clinlab.linking.encoding.encoder import Encoder, export
from clinlab.linking.settings import EncoderSettings
from clinlab.modeling.hub import locate
from clinlab.modeling.settings import TrainerSettings
from clinlab.runs.plan import compose_settings

STRINGS = ["fever", "Pain in the left upper quadrant", "type 2 diabetes", "MI"]
PROMPTS = {"query": "query: ", "document": "passage: "}


def ours(folder, **settings):
    return Encoder(folder, EncoderSettings(**settings), torch.float32).encode(
        STRINGS, TrainerSettings(accelerator="cpu")
    )


def theirs(folder, **options):
    model = SentenceTransformer(str(folder), device="cpu", local_files_only=True)
    return model.encode(STRINGS, normalize_embeddings=True, **options)


def publish(backbone, folder, pooling="mean", layers=(), include_prompt=True, **options):
    parts = [modules.Transformer(str(backbone)), modules.Pooling(32, pooling, include_prompt), *layers]
    SentenceTransformer(modules=parts, device="cpu", **options).save(str(folder), create_model_card=False)
    return folder


@pytest.mark.parametrize(
    "name",
    ["sentence-transformers/all-MiniLM-L6-v2", "sentence-transformers/all-mpnet-base-v2", "intfloat/e5-small-v2"],
)
def test_published_models_give_the_same_vectors(name):
    folder = locate(EncoderSettings(name=name)).folder

    np.testing.assert_allclose(ours(folder), theirs(folder), atol=1e-5)


@pytest.mark.parametrize("include_prompt", [True, False])
@pytest.mark.parametrize(
    "pooling", ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken", ("mean", "cls")]
)
def test_each_pooling_with_a_prompt_gives_the_same_vectors(tiny_bert, tmp_path, pooling, include_prompt):
    width = 64 if isinstance(pooling, tuple) else 32
    options = {"prompts": PROMPTS, "default_prompt_name": "query"}
    folder = publish(tiny_bert, tmp_path, pooling, [modules.Dense(width, 8)], include_prompt, **options)

    np.testing.assert_allclose(ours(folder), theirs(folder), atol=1e-5)


@pytest.fixture
def published(tiny_modernbert, tmp_path):
    layers = [
        modules.Dense(32, 16, bias=False, activation_function=torch.nn.Identity(), use_residual=True),
        modules.Normalize(),
        modules.Dense(16, 8, activation_function=torch.nn.GELU()),
        modules.Normalize(),
    ]
    return publish(tiny_modernbert, tmp_path / "published", "cls", layers, prompts=PROMPTS)


@pytest.mark.parametrize(("prompt", "text"), [(None, ""), ("document", "passage: "), ("a term: ", "a term: ")])
def test_an_exported_encoder_keeps_its_layers_and_its_prompt(published, tmp_path, prompt, text):
    expected = theirs(published, prompt=text)

    export(published, tmp_path / "copy", EncoderSettings(prompt=prompt))

    for found in (ours(published, prompt=prompt), ours(tmp_path / "copy", prompt=prompt), theirs(tmp_path / "copy")):
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_dense_layer_in_pytorchs_own_format_loads(published):
    expected, weights = theirs(published), published / "2_Dense/model.safetensors"
    torch.save(load_file(weights), weights.with_name("pytorch_model.bin"))
    weights.unlink()

    np.testing.assert_allclose(ours(published), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("modules.json", "Normalize", "LSTM"),
        ("modules.json", "sentence_transformers.", "custom_code."),
        ("modules.json", '"2_Dense"', '"../2_Dense"'),
        ("2_Dense/config.json", "torch.nn.modules.linear.Identity", "os.abort"),
    ],
)
def test_a_module_that_is_not_known_is_refused(published, file, old, new):
    (published / file).write_text((published / file).read_text().replace(old, new))

    with pytest.raises(ClinlabError, match=r"encoder\.pooling=mean"):
        ours(published)
    assert ours(published, pooling="mean").shape == (4, 32)


@pytest.mark.parametrize(("name", "pooling"), [("SapBERT-from-PubMedBERT", "first"), ("SapBERT-mean-token", "mean")])
def test_sapbert_is_known_by_its_name_and_keeps_its_pooling_when_exported(tiny_bert, tmp_path, name, pooling):
    (tmp_path / name).symlink_to(tiny_bert)

    export(tmp_path / name, tmp_path / "encoder", EncoderSettings())

    np.testing.assert_array_equal(ours(tmp_path / "encoder"), ours(tiny_bert, pooling=pooling))


def test_a_linker_with_a_dense_layer_adapts_and_is_saved_whole(clinlab, published, tmp_path):
    from small_linking import write_task

    overrides = [*write_task(tmp_path / "data"), "candidates=dense", f"encoder.name={published}", "encoder.adapt=true"]

    clinlab("link", *overrides, "encoder.adaptation.lr=1e-2", "output_dir=run")

    saved = tmp_path / "run/model/encoder"
    np.testing.assert_allclose(ours(saved), theirs(saved), atol=1e-5)
    before, after = (load_file(each / "2_Dense/model.safetensors")["linear.weight"] for each in (published, saved))
    assert not torch.equal(before, after)
    assert json.loads((tmp_path / "run/result.json").read_text())["metrics"]["test"]["accuracy"] == 1


@pytest.mark.parametrize(
    ("overrides", "pooling"),
    [([], "first"), (["encoder.name=other"], "auto"), (["encoder=sapbert", "encoder.name=my-copy"], "first")],
)
def test_another_model_does_not_take_the_pooling_of_the_datasets_encoder(overrides, pooling):
    assert compose_settings("link", ["data=ncbi_disease", *overrides]).encoder.pooling == pooling
