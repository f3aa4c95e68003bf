"""Finding the class behind a `kind`."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import entry_points
from inspect import signature
from pkgutil import resolve_name
from typing import Any

from clinlab.store.errors import ClinlabError, suggest


@dataclass(frozen=True)
class Registry:
    """The built-in kinds of one part, as `module:Class`, and those that installed packages add to an entry-point group.

    A config or a model folder only ever names a kind, so loading one cannot import code of its choosing.
    """

    group: str
    built_in: Mapping[str, str]

    def locate(self, kind: str) -> str:
        """Where a kind's class is defined. Imports nothing."""
        if kind in self.built_in:
            return self.built_in[kind]
        installed = {point.name: point.value for point in entry_points(group=self.group)}
        if kind not in installed:
            raise ClinlabError(
                f"There is no kind {kind!r}. {suggest(kind, [*self.built_in, *installed])} "
                f"A kind of your own needs an entry point in the group {self.group}."
            )
        return installed[kind]

    def load(self, kind: str) -> Any:
        return resolve_name(self.locate(kind))

    def check(self, kind: str, options: Mapping[str, object]) -> None:
        """Refuse an unknown kind, or options that its class does not take, without building it."""
        self.locate(kind)
        if options:
            accepted = signature(self.load(kind))
            for name in options:
                try:
                    accepted.bind_partial(**{name: None})
                except TypeError:
                    raise ClinlabError(f"{kind} has no option {name}. {suggest(name, accepted.parameters)}") from None
