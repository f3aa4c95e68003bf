"""Mentions and their candidates, which the stages of a linker pass to each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from clinlab.corpus.document import Document, Span
from clinlab.terminology.concepts import Terminology

NO_CANDIDATE = -1
"""Fills the row of a mention that has fewer candidates than the others."""
NO_CONCEPT = -2
"""Stands for a gold concept that is unknown. It differs from NO_CANDIDATE, so that the two never match."""

Combine = Literal["merge", "paper", "replace"]


class UncertainDefinitions(NamedTuple):
    """The definitions used in a query that may not be real ones, such as "HF: hold furosemide"."""

    definitions: tuple[tuple[str, str], ...]
    """Each short form, with its supposed long form."""
    query: str
    """The query without them."""


@dataclass(frozen=True, slots=True)
class Mention:
    """A span of a document that is to be linked, with the string that is searched for."""

    document: Document
    span: Span
    query: str
    """The string to search for: the text, with abbreviations expanded if that is on."""
    gold: tuple[str, ...] = ()
    """The right codes. Each is its concept's main id, or stays as it was written if the terminology lacks it."""
    group: str | None = None
    """For a training mention: its document, whose aliases and counts are left out of its own candidates."""
    passage: int = 0
    """Form feeds divide a document into passages. One passage is not used as context for another."""
    qualified: str | None = None
    """For "BBB" after "right bundle branch block (BBB)", that whole name. The query alone may be too general."""
    uncertain: UncertainDefinitions | None = None

    @property
    def text(self) -> str:
        return self.document.quote(self.span)

    def context(self, characters: int) -> tuple[str, str]:
        """Up to this many characters before the mention and after it, within its own passage."""
        text, span = self.document.text, self.span
        before, after = text[max(0, span.start - characters) : span.start], text[span.end : span.end + characters]
        return before.rpartition("\f")[2], after.partition("\f")[0]


@dataclass(frozen=True)
class Candidates:
    """The concepts that some mentions may name, as (mentions, candidates) arrays with the best candidate first.

    A short row is filled with NO_CANDIDATE, whose score is -inf.
    """

    concepts: NDArray[np.int32]
    """Positions in the terminology's `concepts`."""
    scores: NDArray[np.float32]
    aliases: NDArray[np.object_]
    """The alias through which each concept was found."""
    similarity: NDArray[np.float32]
    """(mentions,): the highest score before any signal is added. A simplification threshold is compared with it."""
    exact: NDArray[np.bool_] = None  # type: ignore[assignment]
    """Whether a candidate is one of the mention's most closely spelt exact matches. These come first in their row."""

    def __post_init__(self) -> None:
        if self.exact is None:
            object.__setattr__(self, "exact", np.zeros(self.concepts.shape, bool))

    def __getitem__(self, rows: NDArray[np.integer] | NDArray[np.bool_] | slice) -> "Candidates":
        return Candidates(
            self.concepts[rows], self.scores[rows], self.aliases[rows], self.similarity[rows], self.exact[rows]
        )

    def replaced(self, rows: NDArray[np.bool_], other: "Candidates") -> "Candidates":
        """These candidates, with the marked rows taken from `other`."""
        cells = rows[:, None]
        return Candidates(
            np.where(cells, other.concepts, self.concepts),
            np.where(cells, other.scores, self.scores),
            np.where(cells, other.aliases, self.aliases),
            np.where(rows, other.similarity, self.similarity),
            np.where(cells, other.exact, self.exact),
        )

    def eligible(self) -> "Candidates":
        """Only the candidates that may come first. In a row that has exact matches, all others are removed."""
        ruled_out = self.exact[:, :1] & ~self.exact
        concepts, scores = np.where(ruled_out, NO_CANDIDATE, self.concepts), np.where(ruled_out, -np.inf, self.scores)
        return Candidates(concepts, scores, np.where(ruled_out, "", self.aliases), self.similarity, self.exact)

    def ranks(self, concepts: NDArray[np.integer]) -> NDArray[np.intp]:
        """The rank of one given concept in each row, counted from 1. It is 0 if the row lacks the concept."""
        found = self.concepts == concepts[:, None]
        ranks: NDArray[np.intp] = np.where(found.any(axis=1), found.argmax(axis=1) + 1, 0)
        return ranks


class Search(Protocol):
    """Finds candidates. Give it all of a document's mentions in one call, because they affect each other."""

    @property
    def terminology(self) -> Terminology: ...

    def __call__(
        self, mentions: Sequence[Mention], rewrites: Sequence[str | None] | None = None, combine: Combine = "merge"
    ) -> Candidates:
        """A mention whose rewrite is None is searched for as it is."""


def gold_concepts(mentions: Sequence[Mention], terminology: Terminology) -> NDArray[np.int32]:
    """The position of each mention's gold concept, or NO_CONCEPT if it has no code, several, or an unknown one."""
    positions = terminology.positions
    return np.array(
        [positions.get(mention.gold[0], NO_CONCEPT) if len(mention.gold) == 1 else NO_CONCEPT for mention in mentions],
        dtype=np.int32,
    )
