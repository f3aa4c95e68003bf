"""What the retrievers that use sparse vectors have in common."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from clinlab.linking.retrieve.base import NO_ALIAS, Hits, Retriever, join_hits

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

    from clinlab.linking.index_store import Arrays


class SparseRetriever(Retriever):
    """A retriever whose score is the inner product of two sparse vectors.

    A subclass calls `set_alias_vectors` in `prepare`, and gives a (queries, terms) matrix from `represent`.
    """

    def set_alias_vectors(self, vectors: "csr_matrix") -> None:
        """`vectors` is (aliases, terms)."""
        self._vectors = vectors
        # Each block is searched separately, so that training mentions cannot crowd out the terminology's aliases.
        self._inverted_indexes = [
            (block.start, vectors[block.start : block.start + len(block.strings)].T.tocsr())
            for block in self.aliases.blocks
        ]

    def search(self, queries: "csr_matrix", depth: int) -> Hits:
        from sparse_dot_topn import sp_matmul_topn

        found = []
        for first_alias, inverted_index in self._inverted_indexes:
            best = sp_matmul_topn(queries, inverted_index, top_n=depth, threshold=0.0)
            hits_of_each_query = np.diff(best.indptr)
            is_hit = np.arange(min(depth, inverted_index.shape[1])) < hits_of_each_query[:, None]
            aliases, scores = np.full(is_hit.shape, NO_ALIAS), np.zeros(is_hit.shape, np.float32)
            aliases[is_hit], scores[is_hit] = first_alias + best.indices[: best.nnz], best.data[: best.nnz]
            found.append(Hits(aliases, scores))
        return join_hits(found)

    def score(
        self, queries: "csr_matrix", rows: NDArray[np.integer], aliases: NDArray[np.integer]
    ) -> NDArray[np.floating]:
        return np.asarray(queries[rows].multiply(self._vectors[aliases]).sum(axis=1)).ravel()


def matrix_to_arrays(matrix: "csr_matrix") -> "Arrays":
    """A sparse matrix in the form that an index store keeps."""
    return {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr}


def matrix_from_arrays(arrays: "Arrays", columns: int) -> "csr_matrix":
    from scipy.sparse import csr_matrix

    shape = (len(arrays["indptr"]) - 1, columns)
    return csr_matrix((arrays["data"], arrays["indices"], arrays["indptr"]), shape=shape)
