"""What a kind of reranker must do: arrange a context and its candidates for the backbone.

Kinds are imported when settings are checked, so their modules import torch only inside methods.
"""

from collections.abc import Sequence
from enum import IntEnum
from inspect import signature
from typing import TYPE_CHECKING, Any, Protocol

from clinlab.linking.rerank.settings import RERANKERS, RerankerSettings
from clinlab.terminology.concepts import Concept

if TYPE_CHECKING:
    from torch import Tensor
    from transformers import PreTrainedModel

Ids = list[int]


class Marker(IntEnum):
    """Special tokens, added after the backbone's vocabulary. The tokenizer does not know them, so no text has one."""

    START = 0
    END = 1
    TYPE = 2
    TITLE = 3
    NIL = 4
    SEPARATOR = -1
    """The backbone's own separator token."""


Piece = str | Marker


class Layout(Protocol):
    """A kind of reranker. Training, scoring and saving are the same for all kinds.

    If its constructor has an argument named `settings`, it is given the keys under `reranker`.
    """

    candidate_tokens: int
    """A candidate's description is cut to this length, or to the room that the context leaves."""

    def describe(self, concept: Concept, alias: str) -> tuple[Piece, ...]:
        """What the model reads of a candidate that was found through `alias`."""

    def cost(self, context: Ids, candidates: Sequence[Ids]) -> int:
        """The number of tokens that one mention adds to a batch."""

    def collate(self, contexts: Sequence[Ids], candidates: Sequence[Sequence[Ids]]) -> Any:
        """A batch, from each mention's context and candidates. Each of these ends in a separator."""

    def read(self, encoder: "PreTrainedModel", batch: Any) -> "Tensor":
        """(candidates, hidden size): a vector for each candidate, in the order in which they were given."""


def build_layout(settings: RerankerSettings) -> Layout:
    """The kind of reranker that the settings name."""
    layout_class = RERANKERS.load(settings.kind)
    takes_settings = "settings" in signature(layout_class).parameters
    layout: Layout = layout_class(settings=settings) if takes_settings else layout_class()
    return layout
