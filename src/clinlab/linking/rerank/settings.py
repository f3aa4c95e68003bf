"""Settings for reranking. The defaults suit `shared`; conf/link/reranker/pairwise.yaml holds the paper's."""

from typing import Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from clinlab.core.plugins import ListedRegistry
from clinlab.core.settings import Settings

RERANKERS = ListedRegistry(
    "clinlab.rerankers",
    {
        "shared": "clinlab.linking.rerank.kinds.shared:SharedContext",
        "pairwise": "clinlab.linking.rerank.kinds.pairwise:Pairwise",
    },
)


class RerankerSettings(Settings):
    kind: str = "none"
    k: int = Field(default=16, ge=2)
    """How many of the best candidates are rescored. The others keep their order, below them."""
    deduplicate: bool = True
    """Read only the first of a document's mentions that have the same text and candidates."""
    nil: bool = False
    """Allow the answer NO_CODE, learnt from the training mentions that have no right candidate."""
    epochs: PositiveInt = 2
    """trainer.max_epochs, if it is set, takes its place."""
    batch_size: PositiveInt = 8
    """Mentions in a step, on each device."""
    warmup_steps: NonNegativeInt = 20
    context: NonNegativeInt = 128
    """Characters read on each side of the mention."""
    max_tokens: int = Field(default=512, ge=32)
    """The limit for the context and one candidate together."""
    retrieval_weight: NonNegativeFloat = 20.0
    """A candidate's score is the model's output plus this many times its retrieval score."""
    rank_regularization: NonNegativeFloat = 0.0
    """The weight, in the loss, of the distance between the model's scores and the retrieval scores."""
    dropout: bool = False
    """Train with the backbone's dropout."""
    train_embeddings: bool = False
    """Also train the word embeddings, which are most of a multilingual model's weights."""

    @property
    def active(self) -> bool:
        return self.kind != "none"

    @model_validator(mode="after")
    def _kind_is_known(self) -> Self:
        if self.active:
            RERANKERS.locate(self.kind)
        return self

    def unread(self) -> dict[str, str]:
        return {} if self.active else {key: "reranker=none" for key in type(self).model_fields if key != "kind"}
