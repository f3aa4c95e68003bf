"""Pretrained models whose files have been damaged."""

import hashlib
import shutil

import pytest

from clinlab.core.checksums import checksums_of
from clinlab.core.errors import ClinlabError
from clinlab.core.files import write_json
from clinlab.modeling.hub import locate
from clinlab.modeling.settings import ModelSettings


def zero_some_bytes(file):
    content = file.read_bytes()
    file.write_bytes(content[:-2000] + bytes(1000) + content[-1000:])


def download(model, cache, name):
    """Lay a model out as the hub's client does, and give the file of its weights."""
    repository, commit = cache / f"models--lab--{name}", "c" * 40
    snapshot = shutil.copytree(model, repository / "snapshots" / commit)
    for folder in ("blobs", "refs"):
        (repository / folder).mkdir()
    (repository / "refs/main").write_text(commit)
    weights = snapshot / "model.safetensors"
    blob = weights.rename(repository / "blobs" / hashlib.sha256(weights.read_bytes()).hexdigest())
    weights.symlink_to(blob)
    return blob


def test_a_damaged_download_is_refused_without_the_network(tiny_bert, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    download(tiny_bert, tmp_path, "sound")
    zero_some_bytes(blob := download(tiny_bert, tmp_path, "damaged"))

    assert locate(ModelSettings(name="lab/sound")).key == "c" * 40
    with pytest.raises(ClinlabError, match=f"lab/damaged is damaged. Delete {blob}"):
        locate(ModelSettings(name="lab/damaged"))


def test_a_damaged_clinlab_model_is_no_backbone(tiny_bert, tmp_path):
    folder = shutil.copytree(tiny_bert, tmp_path / "model")
    write_json(folder / "clinlab.json", {"checksums": checksums_of(folder)})
    assert locate(ModelSettings(name=str(folder))).folder == folder.resolve()

    zero_some_bytes(folder / "model.safetensors")

    with pytest.raises(ClinlabError, match=r"model\.safetensors is missing or damaged"):
        locate(ModelSettings(name=str(folder)))
