"""Finding the class behind a `kind`."""

import re
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from inspect import signature
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

from clinlab.core.errors import ClinlabError, suggest


@dataclass(frozen=True)
class Registry:
    """The kinds of one component: those of a built-in package, and those that installed packages add.

    Each module of the package is a kind, apart from `base` and names that start with an underscore. It defines a class
    whose `kind` is the module's name. So a new built-in kind is a new file, and no list has to be kept.

    A config or a model folder only ever names a kind, so loading one cannot import code of its choosing.
    """

    group: str
    """The entry-point group in which an installed package names its classes."""
    package: str
    module: str | None = None
    """If each kind is a package of its own, the module in it that defines the class."""

    @cached_property
    def built_in(self) -> list[str]:
        """Found from the names of the files, without importing any of them."""
        found = iter_modules(package_folders(self.package))
        names = [each.name for each in found if each.ispkg or not self.module]
        return sorted(name for name in names if name != "base" and not name.startswith("_"))

    @property
    def installed(self) -> dict[str, EntryPoint]:
        points = installed_plugins()
        return {point.name: point for point in points if point.group == self.group and point.name not in self.built_in}

    def kinds(self) -> Iterator[str]:
        yield from self.built_in
        yield from sorted(self.installed)

    def load(self, kind: str, others: Collection[str] = ()) -> Any:
        """The class of a kind. `others` are further names that a mistyped one may have meant."""
        if kind in self.built_in:
            return _built_in_class(".".join(filter(None, [self.package, kind, self.module])), kind)
        if point := self.installed.get(kind):
            return _load_plugin(point)
        raise ClinlabError(
            f"There is no kind {kind!r}. {suggest(kind, [*self.kinds(), *others])} "
            f"A kind of your own needs an entry point in the group {self.group}."
        )

    def refuse_ambiguous(self, kind: str) -> None:
        """A user who has installed a plug-in of this name would not expect the built-in kind to run in its place."""
        for point in installed_plugins() if kind in self.built_in else ():
            if (point.group, point.name) == (self.group, kind):
                raise ClinlabError(
                    f"{kind} is built into clinlab, and is also the name of the plug-in {point.value}. "
                    "Give that entry point another name and install it again, or uninstall it."
                )

    def source(self, kind: str) -> str | None:
        """The hash of a plug-in's code, which shapes results as a setting does. None for a built-in kind."""
        return None if kind in self.built_in else _hash_source(self.load(kind), self.installed[kind].value)

    def check_options(self, kind: str, options: Collection[str]) -> None:
        """Refuse options that the kind's class does not take as arguments, without building it."""
        accepted = signature(self.load(kind))
        for name in options:
            try:
                accepted.bind_partial(**{name: None})
            except TypeError:
                raise ClinlabError(f"{kind} has no option {name}. {suggest(name, accepted.parameters)}") from None


STUDIES = Registry("clinlab.studies", "clinlab.studies", module="study")
"""It is defined here because reports find a run's study by name, and must not import any."""


def package_folders(package: str) -> list[str]:
    """The folders of a package, which is not imported. A single module has none."""
    spec = find_spec(package)
    return list(spec.submodule_search_locations or ()) if spec else []


def installed_plugins() -> list[EntryPoint]:
    """The entry points of all of clinlab's groups."""
    return _plugins_on(tuple(sys.path))


@cache
def _plugins_on(_search_path: tuple[str, ...]) -> list[EntryPoint]:
    installed = entry_points()
    groups = sorted(group for group in installed.groups if group.startswith("clinlab."))
    return [point for group in groups for point in installed.select(group=group)]


@cache
def _built_in_class(module: str, kind: str) -> type:
    for value in vars(import_module(module)).values():
        if isinstance(value, type) and vars(value).get("kind") == kind:
            return value
    raise TypeError(f'{module} must define a class with kind = "{kind}".')


def _load_plugin(point: EntryPoint) -> Any:
    try:
        return point.load()
    except Exception as error:  # Importing runs the plug-in's own code.
        raise ClinlabError(
            f"The plug-in {point.name} = {point.value}, in the group {point.group}, cannot be loaded: {error!r}. "
            "Check its entry point, and install its package again."
        ) from error


def plugin_sources(kinds: Collection[str]) -> dict[str, str]:
    """The hash of the code of each installed plug-in that has one of these names."""
    points = [point for point in installed_plugins() if point.name in kinds]
    return {f"{point.group}:{point.name}": _hash_source(_load_plugin(point), point.value) for point in points}


@cache
def _hash_source(loaded: object, location: str) -> str:
    """Hash the source of a plug-in's whole package, and of the modules in the same folder that it imports.

    The hash is computed once for each loaded class, because editing a file later does not change the code that runs.
    """
    from clinlab.core.hashing import digest, digest_path  # It imports pydantic, which `--help` does without.

    own = sys.modules[re.split(r"[.:]", location)[0]]
    tops = [Path(folder) for folder in getattr(own, "__path__", ())] or [Path(str(own.__file__))]
    parent = tops[0].parent
    # Installed packages beside it are libraries, which it only uses.
    packages = [] if parent.name.endswith("-packages") else [file.parent for file in parent.glob("*/__init__.py")]
    neighbours = {path.stem: path for path in [*parent.glob("*.py"), *packages] if path not in tops}
    files: dict[str, str] = {}
    for top in tops:
        for file in sorted(top.rglob("*.py")) if top.is_dir() else [top]:
            files[f"{top.name}/{file.relative_to(top)}"] = digest_path(file)
            imports = " ".join(re.findall(r"^\s*(?:from|import)\s.*", file.read_text(errors="replace"), re.MULTILINE))
            tops += [neighbours.pop(name) for name in re.findall(r"\w+", imports) if name in neighbours]
    return digest(files)
