"""The packages that docs/extending/ shows for a retriever and a reranker work as the pages say."""

import re
import subprocess
import tomllib
from pathlib import Path

import pytest
from outside_packages import install_package
from small_linking import write_task

from clinlab.core.files import read_json
from clinlab.studies.link.linker import Linker

PAGES = Path(__file__).parents[2] / "docs/extending"


@pytest.fixture
def install_example(tmp_path, monkeypatch):
    def install(page, package):
        (script,) = re.findall(r"^```bash\n(.*?)^```$", (PAGES / page).read_text(), re.MULTILINE | re.DOTALL)
        subprocess.run(["bash", "-euc", script], cwd=tmp_path, check=True)
        project = tomllib.loads((tmp_path / package / "pyproject.toml").read_text())["project"]
        install_package(tmp_path / package, monkeypatch, project["entry-points"])
        return ["--config-dir", tmp_path / package / package / "conf/link", *write_task(tmp_path / "task")]

    return install


@pytest.mark.parametrize("choice", ["candidates=prefixes", "candidates=ensemble candidates.members=[prefixes,tfidf]"])
def test_the_example_retriever_runs_with_its_own_setting(install_example, clinlab, tmp_path, choice):
    task = install_example("retriever.md", "prefixes")

    clinlab("link", *task, *choice.split(), "candidates.letters=3", "output_dir=run")

    linker = Linker.load(tmp_path / "run/model")
    assert linker.settings.candidates.letters == 3
    assert linker.link("attacks of the heart")[0].codes == ("C2",)


@pytest.mark.parametrize("choice", ["reranker=synonyms", "reranker=shared reranker.kind=synonyms"])
def test_the_example_reranker_is_trained_and_saved(install_example, clinlab, tmp_path, tiny_bert, choice):
    task = install_example("reranker.md", "synonyms")
    short = [f"backbone.name={tiny_bert}", "reranker.epochs=1", "reranker.retrieval_weight=0", "reranker.nil=true"]

    clinlab("link", *task, *choice.split(), *short, "reranker.synonyms=1", "output_dir=run")

    assert read_json(tmp_path / "run/result.json")["details"]["reranker"]["kept_epoch"] == 1
    linker = Linker.load(tmp_path / "run/model")
    assert linker.settings.reranker.synonyms == 1
    assert linker.link("a fever")[0].ranked
