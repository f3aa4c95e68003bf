"""The docs' `bash` and `python` blocks are run as a reader would: page by page, in order, from an empty folder."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from textwrap import dedent

import pytest

import clinlab as api

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https?:|mailto:)([^)#\s]*)(?:#([^)\s]*))?\)")
INLINE_CODE = re.compile(r"`[^`\n]*`")
HEADING = re.compile(r"^#+ (.+)", re.MULTILINE)
LONGEST_SECONDS = 900


@dataclass(frozen=True)
class Block:
    language: str
    code: str
    line: int


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def prose_of(page):
    """A page without its fenced blocks, whose comments look like headings."""
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def links_of(page):
    """The file and the anchor of each relative link."""
    links = LINK.findall(INLINE_CODE.sub("", prose_of(page)))
    return [(Path(os.path.normpath(page.parent / name)) if name else page, anchor) for name, anchor in links]


def anchors_of(page):
    """The anchors that GitHub gives to a page's headings."""
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in HEADING.findall(prose_of(page))}


def broken_links(page):
    return [
        f"{os.path.relpath(target, page.parent)}#{anchor}".rstrip("#")
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]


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


@pytest.mark.parametrize("page", [page for page in PAGES if blocks_of(page)], ids=name_of)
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


def test_pages_are_found_in_every_folder_of_the_docs():
    folders = {page.parent for page in PAGES}

    assert folders >= {DOCS / name for name in ("", "tutorials", "guides", "reference", "measurements", "extending")}


def test_the_pages_that_teach_have_examples_to_run():
    with_examples = {page.relative_to(DOCS).as_posix() for page in PAGES[1:] if blocks_of(page)}

    assert with_examples >= {
        "tutorials/linking.md",
        "tutorials/ner.md",
        "guides/apply-a-model.md",
        "guides/configure-a-run.md",
        "guides/extract-visual-acuity.md",
        "guides/make-tables.md",
        "guides/prepare-a-corpus.md",
        "guides/run-a-federation.md",
        "guides/sweep-and-compare.md",
        "guides/train-a-tagger.md",
        "guides/use-an-llm.md",
        "guides/use-python.md",
        "reference/cache.md",
        "reference/terminology-formats.md",
    }


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_a_pages_links_lead_somewhere(page):
    assert broken_links(page) == []


def test_a_link_to_a_missing_page_or_heading_is_noticed(tmp_path):
    (tmp_path / "other.md").write_text("# The `k` key\n\n```sh\n# a comment\n```\n")
    page = tmp_path / "page.md"
    page.write_text("[a](other.md#the-k-key) [b](other.md#a-comment) [c](gone.md) [d](#nowhere) `rows[0](x)`")

    assert broken_links(page) == ["other.md#a-comment", "gone.md", "page.md#nowhere"]


def test_the_index_links_to_every_page():
    index = DOCS / "index.md"
    linked = {target for target, _ in links_of(index)}

    assert [name_of(page) for page in PAGES if page not in {index, *linked}] == []


def test_the_pages_that_scripts_and_source_files_name_exist():
    folders = ("src", "scripts", "benchmarks", "conf")
    files = [
        file for folder in folders for file in (ROOT / folder).rglob("*") if file.is_file() and file.name[0] != "."
    ]
    texts = [file.read_text(encoding="utf-8") for file in files if file.suffix in ("", ".py", ".yaml", ".md")]
    named = {name for text in texts for name in re.findall(r"\bdocs/[\w/-]+\.md", text)}

    assert named
    assert sorted(name for name in named if not (ROOT / name).exists()) == []


def test_every_name_of_the_python_api_exists_and_is_documented():
    page = (DOCS / "reference/python-api.md").read_text(encoding="utf-8")

    assert [name for name in api.__all__ if f"`{name}" not in page or not callable(getattr(api, name))] == []


def test_importing_clinlab_imports_none_of_its_parts():
    code = "import sys, clinlab; print([name for name in sys.modules if name.startswith(('clinlab.', 'pydantic'))])"

    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
