"""What a retriever is given, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clinlab.linking.aliases import Aliases
from clinlab.linking.index_store import IndexStore
from clinlab.linking.settings import CandidateSettings, EncoderSettings
from clinlab.modeling.hub import ModelFiles

NO_ALIAS = -1
PAIR = "\x1f"
"""Joins a rewrite to its mention. It counts as white space, so no normalised string holds it."""


class Hits(NamedTuple):
    """A row for each query, in any order. A short row is filled with NO_ALIAS."""

    aliases: NDArray[np.integer]
    """Places in `aliases.strings`."""
    scores: NDArray[np.floating]
    """Similarities, of which 1 is a perfect match."""


@dataclass(frozen=True)
class RetrieverContext:
    aliases: Aliases
    settings: CandidateSettings
    encoder: EncoderSettings
    model: ModelFiles | None
    """The encoder's files, if dense search is on."""
    index_store: IndexStore


class Retriever(ABC):
    """Subclass this and write `search`. Further arguments of `__init__` come from `candidates.options`."""

    key: object = None
    """All that shapes the results besides the aliases. While it is None, searches are not cached."""
    reads_pairs = False
    """Whether, under simplify.combine=paper, it searches the rewrite and the mention as one string."""

    def __init__(self, context: RetrieverContext) -> None:
        self.context = context
        self.aliases = context.aliases

    def prepare(self) -> None:  # noqa: B027
        """Build the index. Called once, before the first search."""

    def represent(self, queries: Sequence[str]) -> Any:
        """The queries in the form that `search` and `score` take, which can be indexed by an array of rows."""
        return np.array(queries, dtype=object)

    @abstractmethod
    def search(self, queries: Any, depth: int) -> Hits:
        """The `depth` nearest aliases of each query, or more."""

    def score(self, queries: Any, rows: NDArray[np.integer], aliases: NDArray[np.integer]) -> NDArray[np.floating]:
        """The similarity of each queries[row] to its alias, for what only other retrievers found. `rows` ascend."""
        return np.zeros(len(rows), np.float32)

    def typicality(self, queries: Any, concepts: NDArray[np.integer]) -> NDArray[np.floating] | None:
        """Each query's similarity to all the aliases together of each concept in its row; NaN where unknown."""
        return None


def side_by_side(found: Sequence[Hits]) -> Hits:
    return Hits(np.hstack([hits.aliases for hits in found]), np.hstack([hits.scores for hits in found]))
