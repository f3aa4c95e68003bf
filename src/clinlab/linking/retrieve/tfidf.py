"""Cosine similarity of TF-IDF vectors over character 3-grams."""

from collections.abc import Sequence

import numpy as np
import orjson
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sparse_dot_topn import sp_matmul_topn

from clinlab.core.errors import ClinlabError
from clinlab.linking.index_store import Arrays
from clinlab.linking.retrieve.base import NO_ALIAS, Hits, Retriever, RetrieverContext, side_by_side

_GRAMS = {"analyzer": "char_wb", "ngram_range": (3, 3), "dtype": np.float32}
_MOST_PRUNED = 0.05
"""In a terminology so small that min_df is a larger share of it, nearly every 3-gram would be dropped."""


class Tfidf(Retriever):
    def __init__(self, context: RetrieverContext) -> None:
        super().__init__(context)
        min_df = context.settings.min_df
        self._min_df = min_df if min_df <= _MOST_PRUNED * len(self.aliases.strings) else 1
        self.key = ([block.key for block in self.aliases.blocks], self._min_df)

    def prepare(self) -> None:
        stored = self.context.index_store.index("tfidf", self.key, self._fit)
        self._vectorizer = TfidfVectorizer(vocabulary=orjson.loads(stored["grams"].tobytes()), **_GRAMS)
        self._vectorizer.idf_ = stored["idf"]
        shape = (len(self.aliases.strings), len(stored["idf"]))
        self._vectors = csr_matrix((stored["data"], stored["indices"], stored["indptr"]), shape=shape)
        self._postings = [
            (block.start, self._vectors[block.start : block.start + len(block.strings)].T.tocsr())
            for block in self.aliases.blocks
        ]

    def represent(self, queries: Sequence[str]) -> csr_matrix:
        return self._vectorizer.transform(queries)

    def search(self, queries: csr_matrix, depth: int) -> Hits:
        found = []
        for start, postings in self._postings:
            nearest = sp_matmul_topn(queries, postings, top_n=depth, threshold=0.0)
            filled = np.arange(min(depth, postings.shape[1])) < np.diff(nearest.indptr)[:, None]
            aliases, scores = np.full(filled.shape, NO_ALIAS), np.zeros(filled.shape, np.float32)
            aliases[filled], scores[filled] = start + nearest.indices[: nearest.nnz], nearest.data[: nearest.nnz]
            found.append(Hits(aliases, scores))
        return side_by_side(found)

    def score(
        self, queries: csr_matrix, rows: NDArray[np.integer], aliases: NDArray[np.integer]
    ) -> NDArray[np.floating]:
        return np.asarray(queries[rows].multiply(self._vectors[aliases]).sum(axis=1)).ravel()

    def _fit(self) -> Arrays:
        # No 3-gram spans two words, so each distinct word is cut up once and not in every alias that has it.
        words, grams = CountVectorizer(analyzer=str.split, dtype=np.float32), CountVectorizer(**_GRAMS)
        counts = words.fit_transform(self.aliases.strings) @ grams.fit_transform(words.get_feature_names_out())
        kept = counts.getnnz(axis=0) >= self._min_df
        if not kept.any():
            raise ClinlabError(f"No 3-gram is in {self._min_df} aliases. Set candidates.min_df=1.")
        counts = counts if kept.all() else counts[:, kept]
        counts.sort_indices()
        weighting = TfidfTransformer().fit(counts)
        vectors = weighting.transform(counts, copy=False)
        return {
            "grams": np.frombuffer(orjson.dumps(grams.get_feature_names_out()[kept].tolist()), np.uint8),
            "idf": weighting.idf_,
            "data": vectors.data,
            "indices": vectors.indices,
            "indptr": vectors.indptr,
        }
