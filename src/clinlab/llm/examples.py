"""Choosing a prompt's examples by their likeness to its question."""

from collections.abc import Iterator, Sequence

import numpy as np

_QUERIES_AT_ONCE = 256


class Neighbours:
    """Compares character trigrams. No model is involved, so every machine builds the same prompts."""

    def __init__(self, texts: Sequence[str]) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer

        self._vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), sublinear_tf=True)
        self._columns = self._vectorizer.fit_transform(texts).T.tocsr()

    def nearest(self, queries: Sequence[str], count: int) -> Iterator[list[int]]:
        """For each query, the places of the most similar texts, best first."""
        for start in range(0, len(queries), _QUERIES_AT_ONCE):
            scores = self._vectorizer.transform(queries[start : start + _QUERIES_AT_ONCE]) @ self._columns
            # Rounding leaves ties to the order of the texts.
            yield from np.argsort(-scores.toarray().round(6), axis=1, kind="stable")[:, :count].tolist()
