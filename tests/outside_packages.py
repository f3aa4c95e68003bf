"""Plug-in packages for tests, made visible as installing them would."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"


def install_package(folder, monkeypatch, groups=None):
    """Put a folder on the import path, with entry points given as {group: {kind: "module:Class"}}.

    Without any, they are read from the folder's pyproject.toml.
    """
    groups = groups or tomllib.loads((folder / "pyproject.toml").read_text())["project"]["entry-points"]
    modules = sorted({re.split("[.:]", place)[0] for points in groups.values() for place in points.values()})
    record = folder / f"{modules[0]}-1.dist-info"
    record.mkdir(parents=True, exist_ok=True)
    (record / "METADATA").write_text(f"Name: {modules[0]}\nVersion: 1\n")
    with (record / "entry_points.txt").open("w") as file:
        for group, points in groups.items():
            print(f"[{group}]", *(f"{kind} = {place}" for kind, place in points.items()), sep="\n", file=file)
    monkeypatch.syspath_prepend(folder)
    # An earlier test may have had a module of the same name.
    own = {path.stem for path in [*folder.glob("*.py"), *(file.parent for file in folder.glob("*/__init__.py"))]}
    for module in [name for name in sys.modules if name.partition(".")[0] in own]:
        del sys.modules[module]
    return folder


@pytest.fixture
def install(monkeypatch):
    return lambda folder, groups=None: install_package(folder, monkeypatch, groups)


@pytest.fixture
def install_example(install, tmp_path):
    """Write and install the package that a page of docs/extending builds in its `bash` blocks."""

    def install_page(page):
        blocks = re.findall(r"^```bash\n(.*?)^```$", (DOCS / "extending" / page).read_text(), re.MULTILINE | re.DOTALL)
        script = next(block for block in blocks if "pyproject.toml" in block)
        subprocess.run(["bash", "-eu", "-c", script], cwd=tmp_path, check=True)
        return install(tmp_path / re.search(r"cat > (\w+)/pyproject.toml", script)[1])

    return install_page
