import json
import shutil

import pytest

from clinlab.core.errors import ClinlabError
from clinlab.modeling.hub import locate
from clinlab.modeling.loading import load_model, load_tokenizer
from clinlab.modeling.settings import ModelSettings


@pytest.fixture
def folder(tiny_bert, tmp_path):
    return shutil.copytree(tiny_bert, tmp_path / "model")


def test_a_literal_separator_in_a_note_is_text(folder):
    tokenizer = load_tokenizer(folder)

    assert tokenizer.sep_token_id not in tokenizer("a [SEP] b", add_special_tokens=False)["input_ids"]


def test_a_folder_without_its_vocabulary_is_refused(folder):
    (folder / "tokenizer.json").unlink()

    with pytest.raises(ClinlabError, match="vocab"):
        load_tokenizer(folder)


def test_an_old_checkpoint_without_a_model_type_loads_as_bert(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(
        json.dumps({key: value for key, value in config.items() if key != "model_type"})
    )

    assert load_model(folder).config.model_type == "bert"
    assert len(load_tokenizer(folder)) == config["vocab_size"]


def test_damaged_weights_are_named(folder):
    (folder / "model.safetensors").write_bytes(b"cut")

    with pytest.raises(ClinlabError, match="cannot be loaded"):
        load_model(folder)


def test_a_folders_key_follows_its_content(folder, tiny_bert):
    def key(path):
        return locate(ModelSettings(name=str(path))).key

    assert key(folder) == key(tiny_bert)
    (folder / "model.safetensors").write_bytes(b"other")
    assert key(folder) != key(tiny_bert)
    with pytest.raises(ClinlabError, match="does not exist"):
        key(folder / "missing")
