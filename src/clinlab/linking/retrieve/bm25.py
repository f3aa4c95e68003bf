"""Okapi BM25 over words, scaled to lie between 0 and 1."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat

from clinlab.linking.index_store import Arrays, strings_from_array, strings_to_array
from clinlab.linking.retrieve._sparse import SparseRetriever, matrix_from_arrays, matrix_to_arrays
from clinlab.linking.retrieve.base import Hits, Retriever, RetrieverContext

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

Floats = NDArray[np.floating]

# A sign counts as a word, because it is all that tells "CD4+ cells" from "CD4- cells".
_WORD = re.compile(r"\w+|\+|-(?!\w)")


class Bm25(SparseRetriever):
    """Compares strings by the words that they share. Rare words count most, and it needs no model.

    BM25 has no upper limit, so an alias's score is divided by the score that the query would get if it were an alias.
    An exact match therefore scores 1. A ratio above 1 is replaced by its inverse; see `_at_most_one`.
    """

    kind = "bm25"

    class Settings(Retriever.Settings):
        k1: NonNegativeFloat = 1.2
        """How much a word adds when it is repeated. With 0, it counts only once."""
        b: float = Field(default=0.75, ge=0, le=1)
        """How much long aliases are penalised. With 0, their length is ignored."""

    def __init__(self, context: RetrieverContext) -> None:
        super().__init__(context)
        # The stored index holds only counts, so a sweep over k1 and b shares it.
        self._index_key = [block.key for block in self.aliases.blocks]
        self.key = (self._index_key, self.settings.k1, self.settings.b)

    def prepare(self) -> None:
        stored = self.context.index_store.index("bm25", self._index_key, self._count_words)
        self._columns = {word: column for column, word in enumerate(strings_from_array(stored["words"]))}
        # The extra last column stands for every word that no alias has.
        matrix = matrix_from_arrays(stored, columns=len(self._columns) + 1)
        alias_count, column_count = matrix.shape
        aliases_with_word = np.bincount(matrix.indices, minlength=column_count)
        # This is Lucene's form of the inverse document frequency, which is never negative.
        self._idf = np.log1p((alias_count - aliases_with_word + 0.5) / (aliases_with_word + 0.5))
        lengths = np.asarray(matrix.sum(axis=1), float).ravel()
        self._mean_length = lengths.mean() or 1.0
        length_of_entry = np.repeat(lengths, np.diff(matrix.indptr))
        matrix.data = self._weights(matrix.indices, matrix.data, length_of_entry).astype(np.float32)
        self.set_alias_vectors(matrix)

    def represent(self, queries: Sequence[str]) -> "csr_matrix":
        """(queries, words): each query's word counts, divided by its score for itself.

        A word that no alias has counts as very rare, so it lowers all of the query's scores. An empty query has an
        empty row, and finds nothing.
        """
        from scipy.sparse import csr_matrix

        # The flat arrays have an entry for each distinct word of each query.
        counters = [Counter(_words(query)) for query in queries]
        unseen = len(self._columns)
        rows = np.repeat(np.arange(len(queries)), [len(counter) for counter in counters])
        columns = np.array([self._columns.get(word, unseen) for counter in counters for word in counter], np.int64)
        counts = np.array([count for counter in counters for count in counter.values()], float)

        lengths = np.bincount(rows, counts).astype(float)
        own_scores = np.bincount(rows, counts * self._weights(columns, counts, lengths[rows]))
        scaled = (counts / own_scores[rows]).astype(np.float32)
        return csr_matrix((scaled, (rows, columns)), shape=(len(queries), unseen + 1))

    def search(self, queries: "csr_matrix", depth: int) -> Hits:
        aliases, ratios = super().search(queries, depth)
        return Hits(aliases, _at_most_one(ratios))

    def score(self, queries: "csr_matrix", rows: NDArray[np.integer], aliases: NDArray[np.integer]) -> Floats:
        return _at_most_one(super().score(queries, rows, aliases))

    def _weights(self, columns: NDArray[np.integer], counts: Floats, lengths: Floats) -> Floats:
        """What each word adds to a string's BM25 score, given its count in that string and the string's length."""
        k1, b = self.settings.k1, self.settings.b
        saturation = k1 * (1 - b + b * lengths / self._mean_length)
        weights: Floats = self._idf[columns] * counts / (counts + saturation) * (k1 + 1)
        return weights

    def _count_words(self) -> Arrays:
        """The vocabulary, and an (aliases, words) matrix of counts."""
        from sklearn.feature_extraction.text import CountVectorizer

        vectorizer = CountVectorizer(analyzer=_words, dtype=np.float32)
        counts = vectorizer.fit_transform(self.aliases.strings)
        counts.sort_indices()
        return {"words": strings_to_array(vectorizer.get_feature_names_out().tolist()), **matrix_to_arrays(counts)}


def _words(text: str) -> list[str]:
    """A string of nothing but punctuation, such as "?", is split at its spaces, so that it can still match itself."""
    return _WORD.findall(text.lower()) or text.split()


def _at_most_one(ratios: Floats) -> Floats:
    """Invert the ratios that are above 1.

    BM25 can score an alias higher than an exact match, if it repeats a rare word or leaves out a common one. Cutting
    such a ratio to 1 would make the alias look like a perfect match.
    """
    folded: Floats = np.minimum(ratios, 1 / np.maximum(ratios, 1))
    return folded
