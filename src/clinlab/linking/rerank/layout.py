"""How a kind of reranker lays a context and its candidates out for the encoder."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, Protocol

from torch import Tensor
from transformers import PreTrainedModel

from clinlab.terminology.concepts import Concept

Ids = list[int]


class Marker(IntEnum):
    """Tokens added after the backbone's vocabulary. The tokenizer does not know them, so no text can forge one."""

    START = 0
    END = 1
    TYPE = 2
    TITLE = 3
    NIL = 4
    SEPARATOR = -1
    """The backbone's own."""


Piece = str | Marker


class Layout(Protocol):
    candidate_tokens: int
    """A candidate's description is cut to this length, or to the room that the context leaves."""

    def describe(self, concept: Concept, alias: str) -> tuple[Piece, ...]:
        """What the model reads of a candidate that was found through `alias`."""

    def cost(self, context: Ids, candidates: Sequence[Ids]) -> int:
        """The tokens that one mention takes."""

    def collate(self, contexts: Sequence[Ids], candidates: Sequence[Sequence[Ids]]) -> Any:
        """A batch, from each mention's context and candidates. Each of these ends in a separator."""

    def read(self, encoder: PreTrainedModel, batch: Any) -> Tensor:
        """One vector for each candidate, in the order in which they were given."""
