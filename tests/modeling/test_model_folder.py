"""The checks that all model folders share, tried on a kind of model that clinlab does not have."""

import pytest
from outside_packages import install_package

from clinlab.core.errors import ClinlabError
from clinlab.core.model_folder import ModelFormat
from clinlab.studies.models import find_model, load

WORD_LIST = ModelFormat("word_list", version=7, required_files=("words.txt",))
PLUGIN = """
from clinlab.core.model_folder import ModelFormat

class Loader:
    def load(self, folder, trainer, llm):
        description = ModelFormat("word_list", version=7).read(folder)
        return description["language"], (folder / "words.txt").read_text()
"""


def save(folder, words):
    with WORD_LIST.writing(folder, {"language": "en"}) as draft:
        (draft / "words.txt").write_text(words)
    return folder


def test_a_new_kind_of_model_opens_once_its_plug_in_is_installed(tmp_path, monkeypatch):
    folder = save(tmp_path / "run/model", "fever")
    with pytest.raises(ClinlabError, match="install the plug-in"):
        load(folder)
    (tmp_path / "word_list_plugin.py").write_text(PLUGIN)

    install_package(tmp_path, monkeypatch, {"clinlab.models": {"word_list": "word_list_plugin:Loader"}})

    assert find_model(tmp_path / "run") == (folder, "word_list")
    assert load(tmp_path / "run") == ("en", "fever")


def test_an_earlier_model_is_replaced_only_by_a_complete_one(tmp_path):
    folder = save(save(tmp_path / "model", "fever"), "cough")

    with pytest.raises(KeyboardInterrupt), WORD_LIST.writing(folder, {}):
        raise KeyboardInterrupt

    assert WORD_LIST.read(folder)["language"] == "en"
    assert (folder / "words.txt").read_text() == "cough"


@pytest.mark.parametrize(
    ("reader", "message"),
    [
        (ModelFormat("word_list", version=6), "Upgrade clinlab"),
        (ModelFormat("tagger", version=1), "holds a word_list, not a tagger"),
        (ModelFormat("word_list", version=7, required_files=("stems.txt",)), r"has no stems\.txt"),
    ],
)
def test_a_folder_of_another_kind_or_format_or_with_a_missing_file_is_refused(tmp_path, reader, message):
    with pytest.raises(ClinlabError, match=message):
        reader.read(save(tmp_path / "model", "fever"))


def test_a_changed_file_is_named(tmp_path):
    folder = save(tmp_path / "model", "fever")
    (folder / "words.txt").write_text("fewer")

    with pytest.raises(ClinlabError, match=r"words\.txt is missing or damaged"):
        WORD_LIST.read(folder)
