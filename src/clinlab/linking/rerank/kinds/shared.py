"""The shared-context reranker, which reads the context once and all the candidates beside it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from clinlab.linking.normalise import normalise
from clinlab.linking.rerank.layout import Ids, Marker, Piece
from clinlab.linking.rerank.settings import RerankerSettings
from clinlab.terminology.concepts import Concept

if TYPE_CHECKING:
    from torch import Tensor
    from transformers import PreTrainedModel

    from clinlab.linking.rerank.kinds._block_attention import BlockBatch

BLOCK = 48
"""The number of tokens in a block of attention. A candidate must fit into one block."""


class SharedContext:
    """Scores all of a mention's candidates in one pass.

    The context attends only to itself. A candidate attends to the context and to itself, and its positions start where
    the context ends. Its score therefore does not depend on the other candidates.
    """

    kind = "shared"
    candidate_tokens = BLOCK

    class Settings(RerankerSettings):
        """The group's own defaults, which were chosen for this kind."""

    def describe(self, concept: Concept, alias: str) -> tuple[Piece, ...]:
        if normalise(alias) == normalise(concept.name):
            return (concept.name,)
        # The name goes first, so that it tells concepts apart even if a long alias is cut.
        return (concept.name, Marker.TITLE, alias)

    def cost(self, context: Ids, candidates: Sequence[Ids]) -> int:
        return len(context) + sum(map(len, candidates))

    def collate(self, contexts: Sequence[Ids], candidates: Sequence[Sequence[Ids]]) -> "BlockBatch":
        from clinlab.linking.rerank.kinds._block_attention import make_batch

        return make_batch(contexts, candidates, BLOCK)

    def read(self, encoder: "PreTrainedModel", batch: "BlockBatch") -> "Tensor":
        from clinlab.linking.rerank.kinds._block_attention import candidate_vectors

        return candidate_vectors(encoder, batch)
