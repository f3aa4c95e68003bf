"""Choosing a prompt's examples by their similarity to its question."""

from collections.abc import Iterator, Sequence

import numpy as np

_QUERIES_AT_ONCE = 256


class Neighbours:
    """Finds similar texts by their character trigrams. It uses no model, so every machine builds the same prompts."""

    def __init__(self, texts: Sequence[str]) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer

        self._vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), sublinear_tf=True)
        self._columns = self._vectorizer.fit_transform(texts).T.tocsr()

    def nearest(self, queries: Sequence[str], count: int) -> Iterator[list[int]]:
        """For each query, the indices of the most similar texts, best first."""
        for start in range(0, len(queries), _QUERIES_AT_ONCE):
            scores = self._vectorizer.transform(queries[start : start + _QUERIES_AT_ONCE]) @ self._columns
            # The scores are [queries, texts]. Rounding them makes the order of the texts decide near ties.
            yield from np.argsort(-scores.toarray().round(6), axis=1, kind="stable")[:, :count].tolist()
