"""What the stages of a linker hand to each other."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clinlab.corpus.document import Document, Span

NO_CANDIDATE = -1


@dataclass(frozen=True, slots=True)
class Mention:
    document: Document
    span: Span
    query: str
    """The string to search for: the text, with abbreviations expanded if that is on."""
    gold: tuple[str, ...] = ()
    """Main ids where the terminology has them, and otherwise the codes as written."""
    group: str | None = None
    """For a training mention: its document, whose aliases and counts are left out of its own candidates."""

    @property
    def text(self) -> str:
        return self.document.quote(self.span)


@dataclass(frozen=True)
class Candidates:
    """One row for each mention, best first. A short row is filled with NO_CANDIDATE, at a score of -inf."""

    concepts: NDArray[np.int32]
    """Places in the terminology's `concepts`."""
    scores: NDArray[np.float32]
    aliases: NDArray[np.object_]
    """The alias through which each concept was found."""
    similarity: NDArray[np.float32]
    """Each mention's highest score before any prior: what a simplification threshold is compared with."""

    def __getitem__(self, rows: NDArray[np.integer] | NDArray[np.bool_] | slice) -> "Candidates":
        return Candidates(self.concepts[rows], self.scores[rows], self.aliases[rows], self.similarity[rows])
