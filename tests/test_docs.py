"""The docs' `bash` and `python` blocks are run as a reader would: page by page, in order, from an empty folder."""

import os
import re
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from textwrap import dedent

import pytest
from small_linking import write_task

import clinlab as api

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https?:|mailto:)([^)#\s]*)(?:#([^)\s]*))?\)")
LONGEST_SECONDS = 900


@dataclass(frozen=True)
class Block:
    language: str
    code: str
    line: int


def blocks_of(page):
    text = page.read_text(encoding="utf-8")
    return [
        Block(found[2], dedent(found[3]), text.count("\n", 0, found.start(3)))
        for found in FENCE.finditer(text)
        if found[2] in ("bash", "python")
    ]


def run_bash(blocks):
    """Blocks that follow each other share a shell, and so its variables and its folder."""
    script = "".join(block.code for block in blocks)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-eux", "-c", script],
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=LONGEST_SECONDS,
    )
    assert done.returncode == 0, done.stdout.decode(errors="replace")[-4000:]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks_of(page)], ids=lambda page: page.name)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "docs"}

    for language, blocks in groupby(blocks_of(page), key=lambda block: block.language):
        if language == "bash":
            run_bash(blocks)
        else:
            for block in blocks:
                # The empty lines make a traceback point at the page's own line.
                exec(compile("\n" * block.line + block.code, str(page), "exec"), names)


def test_the_pages_that_teach_have_examples_to_run():
    with_examples = {page.stem for page in PAGES if blocks_of(page)}

    assert with_examples >= {"tutorial-linking", "tutorial-ner", "predicting", "python-api", "terminologies"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for name, anchor in LINK.findall(FENCE.sub("", page.read_text(encoding="utf-8"))):
        target = page.parent / name if name else page
        assert target.exists(), f"{page.name} links to {name}"
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_name_of_the_python_api_exists_and_is_documented():
    page = (ROOT / "docs/python-api.md").read_text(encoding="utf-8")

    assert [name for name in api.__all__ if f"`{name}" not in page or not callable(getattr(api, name))] == []


def test_importing_clinlab_imports_none_of_its_parts():
    code = "import sys, clinlab; print([name for name in sys.modules if name.startswith(('clinlab.', 'pydantic'))])"

    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


@pytest.fixture
def own_package(tmp_path, monkeypatch):
    """The package that python-api.md writes, with the record of entry points that installing it would leave."""
    monkeypatch.chdir(tmp_path)
    run_bash(block for block in blocks_of(ROOT / "docs/python-api.md") if "mylab" in block.code)
    project = tomllib.loads((tmp_path / "mylab/pyproject.toml").read_text())["project"]
    record = tmp_path / "mylab/mylab-0.1.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: mylab\nVersion: 0.1\n")
    (record / "entry_points.txt").write_text(
        "".join(
            f"[{group}]\n" + "".join(f"{name} = {place}\n" for name, place in points.items())
            for group, points in project["entry-points"].items()
        )
    )
    monkeypatch.syspath_prepend(tmp_path / "mylab")
    monkeypatch.delitem(sys.modules, "mylab", raising=False)


def test_a_users_own_retriever_runs_and_its_model_predicts(own_package, clinlab, tmp_path):
    task = write_task(tmp_path / "task")

    clinlab("link", "--config-dir", "mylab/conf", *task, "candidates=overlap", "output_dir=run")

    (link,) = api.load("run").link("attack of the heart")
    assert (link.codes, link.scores[0]) == (("C2",), pytest.approx(2 / 4, abs=0.1))


def test_a_users_own_strategy_runs(own_package, clinlab, tiny_bert, monkeypatch):
    from mylab import SoftFedAvg

    shares, share = [], SoftFedAvg.share
    monkeypatch.setattr(SoftFedAvg, "share", lambda self, size: shares.append(share(self, size) / size**0.5) or 1)
    short = ["rounds=1", "steps_per_round=1", "data.limit=4", f"backbone.name={tiny_bert}", "logger=none"]

    done = clinlab("ner", "--config-dir", "mylab/conf", "strategy=soft_fedavg", *short)

    assert "soft_fedavg" in done.stdout
    assert set(shares) == {1.0}
