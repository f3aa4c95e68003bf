"""Concepts and the strings that name them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from clinlab.store.hashing import digest


@dataclass(frozen=True, slots=True)
class Concept:
    id: str
    name: str
    synonyms: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    alternative_ids: tuple[str, ...] = ()

    @property
    def aliases(self) -> tuple[str, ...]:
        return (self.name, *self.synonyms)


@dataclass(frozen=True)
class Terminology:
    concepts: Sequence[Concept]

    @cached_property
    def key(self) -> str:
        """A hash of the content, for the stages that depend on it."""
        return digest(self.concepts)

    @cached_property
    def positions(self) -> dict[str, int]:
        """The place in `concepts` of each main id."""
        return {concept.id: position for position, concept in enumerate(self.concepts)}

    def resolve(self, code: str) -> str | None:
        """The main id for a code as a corpus writes it, or None if the terminology lacks it."""
        return code if code in self.positions else self._main_ids.get(code)

    @cached_property
    def _main_ids(self) -> dict[str, str]:
        return {other: concept.id for concept in reversed(self.concepts) for other in concept.alternative_ids}
