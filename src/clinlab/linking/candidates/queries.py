"""Calling a retriever, and checking what it returns."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clinlab.core.errors import ClinlabError
from clinlab.linking.retrieve.base import NO_ALIAS, Retriever

_MAX_SCORE = 1.01
"""A cosine may exceed 1 slightly through rounding, above all in 16-bit arithmetic."""


@dataclass(frozen=True)
class RetrieverQueries:
    """Some queries as one retriever represents them. Every search and score goes through here, and is checked."""

    kind: str
    retriever: Retriever
    represented: Any
    count: int
    depth: int

    def select(self, rows: NDArray[np.integer]) -> Self:
        return replace(self, represented=self.represented[rows], count=len(rows))

    def search(self) -> tuple[NDArray[np.intp], NDArray[np.int64], NDArray[np.floating]]:
        """The query, the alias and the score of each hit, as three flat arrays."""
        hits = self.retriever.search(self.represented, self.depth)
        expected = f"Return Hits(aliases, scores), with two arrays of the shape ({self.count} queries, hits)."
        try:
            aliases, scores = (np.asarray(part) for part in hits)
        except (TypeError, ValueError):
            raise self._error("search", f"something other than two rectangular arrays. {expected}") from None
        if aliases.ndim != 2 or len(aliases) != self.count or scores.shape != aliases.shape:
            raise self._error("search", f"arrays of the shapes {aliases.shape} and {scores.shape}. {expected}")
        self._check_aliases(aliases)
        is_hit = aliases != NO_ALIAS
        found = aliases[is_hit].astype(np.int64, copy=False)
        return is_hit.nonzero()[0], found, self._checked_scores("search", scores[is_hit])

    def score(self, rows: NDArray[np.integer], aliases: NDArray[np.integer]) -> NDArray[np.floating]:
        """The similarity of each query in `rows` to its alias in `aliases`."""
        scores = np.asarray(self.retriever.score(self.represented, rows, aliases))
        if scores.shape != rows.shape:
            raise self._error("score", f"the shape {scores.shape} for {len(rows)} pairs. Return one score for each.")
        return self._checked_scores("score", scores)

    def typicality(self, concepts: NDArray[np.integer]) -> NDArray[np.floating] | None:
        return self.retriever.typicality(self.represented, concepts)

    def _check_aliases(self, aliases: NDArray[Any]) -> None:
        if not aliases.size:
            return
        last = len(self.retriever.aliases.strings) - 1
        fix = f"Return positions in aliases.strings, from 0 to {last}, and fill short rows with {NO_ALIAS}."
        if not np.issubdtype(aliases.dtype, np.integer):
            raise self._error("search", f"aliases of the type {aliases.dtype}, which are not integers. {fix}")
        if aliases.min() < NO_ALIAS or aliases.max() > last:
            raise self._error("search", f"aliases from {aliases.min()} to {aliases.max()}. {fix}")

    def _checked_scores(self, method: str, scores: NDArray[Any]) -> NDArray[np.floating]:
        """Scores on another scale would silently outweigh the other retrievers, the signals and every threshold."""
        if not scores.size:
            return scores
        if scores.dtype.kind not in "biuf":
            raise self._error(method, f"scores of the type {scores.dtype}. Return an array of floats.")
        lowest, highest = float(scores.min()), float(scores.max())
        if not np.isfinite([lowest, highest]).all():
            raise self._error(method, "a score that is NaN or infinite. Give 0 where two strings cannot be compared.")
        if lowest < -_MAX_SCORE or highest > _MAX_SCORE:
            raise self._error(
                method,
                f"scores from {lowest:.4g} to {highest:.4g}, but they must lie between -1 and 1. "
                "Scale them so that a perfect match scores 1, for example by dividing by the query's score for itself.",
            )
        return scores

    def _error(self, method: str, problem: str) -> ClinlabError:
        return ClinlabError(f"The `{method}` method of the retriever {self.kind} returned {problem}")
