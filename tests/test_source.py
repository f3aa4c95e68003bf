"""Rules for the source as a whole, which no linter has."""

import ast
import re
from collections import Counter
from pathlib import Path

import clinlab
from clinlab.core.plugins import STUDIES

PACKAGE = Path(clinlab.__file__).parent
MODULES = {file.relative_to(PACKAGE).as_posix(): ast.parse(file.read_text()) for file in PACKAGE.rglob("*.py")}
CLASSES = [(name, node) for name, tree in MODULES.items() for node in tree.body if isinstance(node, ast.ClassDef)]


def test_each_top_level_class_has_a_name_of_its_own():
    counts = Counter(node.name for _, node in CLASSES)

    assert len(counts) > 200 and [name for name, count in counts.items() if count > 1] == []


def test_each_public_class_says_what_it_is_for():
    public = [(module, node) for module, node in CLASSES if not node.name.startswith("_")]

    assert [f"{module}: {node.name}" for module, node in public if not ast.get_docstring(node)] == []


def test_nothing_outside_the_studies_compares_a_studys_name():
    comparing = {
        module
        for module, tree in MODULES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Compare | ast.MatchValue) and not module.startswith("studies/")
        for part in ast.walk(node)
        if isinstance(part, ast.Constant) and part.value in STUDIES.built_in
    }

    assert comparing == set()


def test_only_the_modules_named_internals_import_another_projects_private_names():
    def imported(node):
        if isinstance(node, ast.ImportFrom):
            return [f"{node.module}.{alias.name}" for alias in node.names]
        return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []

    importing = {
        module
        for module, tree in MODULES.items()
        for node in ast.walk(tree)
        for name in imported(node)
        if re.search(r"\._[a-zA-Z]", name) and not name.startswith("clinlab.")
    }

    assert importing and all(module.endswith("internals.py") for module in importing)
