"""Cosine similarity of TF-IDF vectors over character 3-grams."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from pydantic import PositiveInt

from clinlab.core.errors import ClinlabError
from clinlab.core.settings import Settings as BaseSettings
from clinlab.linking.index_store import Arrays, strings_from_array, strings_to_array
from clinlab.linking.retrieve._sparse import SparseRetriever, matrix_from_arrays, matrix_to_arrays
from clinlab.linking.retrieve.base import DEFAULT_DEPTH, RetrieverContext

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_TRIGRAMS = {"analyzer": "char_wb", "ngram_range": (3, 3), "dtype": np.float32}
_MAX_MIN_DF_SHARE = 0.05
"""If min_df is a larger share of the aliases than this, it is ignored, because it would drop nearly every 3-gram."""


class Tfidf(SparseRetriever):
    """Compares strings by their character 3-grams, so it tolerates misspellings and needs no model."""

    kind = "tfidf"

    class Settings(BaseSettings):
        tfidf_depth: PositiveInt = DEFAULT_DEPTH
        """How many aliases TF-IDF returns for a mention. It grows in proportion when k is above 64."""
        min_df: PositiveInt = 1
        """A 3-gram is ignored if fewer aliases than this have it."""

    def __init__(self, context: RetrieverContext) -> None:
        super().__init__(context)
        min_df = self.settings.min_df
        self._min_df = min_df if min_df <= _MAX_MIN_DF_SHARE * len(self.aliases.strings) else 1
        self.depth = self.settings.tfidf_depth
        self.key = ([block.key for block in self.aliases.blocks], self._min_df)

    def prepare(self) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer

        stored = self.context.index_store.index("tfidf", self.key, self._build_index)
        self._vectorizer = TfidfVectorizer(vocabulary=strings_from_array(stored["grams"]), **_TRIGRAMS)
        self._vectorizer.idf_ = stored["idf"]
        self.set_alias_vectors(matrix_from_arrays(stored, columns=len(stored["idf"])))

    def represent(self, queries: Sequence[str]) -> "csr_matrix":
        return self._vectorizer.transform(queries)

    def _build_index(self) -> Arrays:
        from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

        # No 3-gram spans two words, so each distinct word is cut up only once:
        # (aliases, words) @ (words, 3-grams) gives the (aliases, 3-grams) counts.
        words, trigrams = CountVectorizer(analyzer=str.split, dtype=np.float32), CountVectorizer(**_TRIGRAMS)
        counts = words.fit_transform(self.aliases.strings) @ trigrams.fit_transform(words.get_feature_names_out())
        kept = counts.getnnz(axis=0) >= self._min_df
        if not kept.any():
            raise ClinlabError(f"No 3-gram is in {self._min_df} aliases. Set candidates.min_df=1.")
        counts = counts if kept.all() else counts[:, kept]
        counts.sort_indices()
        weighting = TfidfTransformer().fit(counts)
        return {
            "grams": strings_to_array(trigrams.get_feature_names_out()[kept].tolist()),
            "idf": weighting.idf_,
            **matrix_to_arrays(weighting.transform(counts, copy=False)),
        }
