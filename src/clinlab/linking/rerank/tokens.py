"""Turning a reranker's examples into tokens and batches."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from clinlab.linking.mentions import NO_CANDIDATE
from clinlab.linking.normalise import normalise
from clinlab.linking.rerank.examples import RerankerExamples
from clinlab.linking.rerank.layout import Ids, Layout, Marker, Piece
from clinlab.modeling.learner import Rows
from clinlab.terminology.concepts import Terminology


@dataclass
class RerankerBatch:
    """Some mentions for the model. Each tensor is (mentions, candidates + 1), and its last column is NO_CODE."""

    inputs: Any
    """The batch that the layout made."""
    present: Tensor
    """Whether a column has a candidate. NO_CODE is present only with `reranker.nil`."""
    retrieval: Tensor
    right: Tensor


@dataclass(frozen=True)
class Tokenised:
    """Tokenised examples, from which batches are made. The tensors are those of `RerankerBatch`, for all rows."""

    layout: Layout
    contexts: list[Ids]
    candidates: list[list[Ids]]
    present: Tensor
    retrieval: Tensor
    right: Tensor

    def __len__(self) -> int:
        return len(self.contexts)

    def costs(self) -> list[int]:
        return list(map(self.layout.cost, self.contexts, self.candidates))

    def batch(self, rows: Rows) -> RerankerBatch:
        inputs = self.layout.collate([self.contexts[row] for row in rows], [self.candidates[row] for row in rows])
        return RerankerBatch(inputs, self.present[rows], self.retrieval[rows], self.right[rows])


@dataclass(frozen=True)
class RerankerTokeniser:
    """Tokenises contexts and candidates, and cuts them so that each pair fits into `max_tokens`."""

    tokenizer: PreTrainedTokenizerFast
    layout: Layout
    first_marker: int
    max_tokens: int
    nil: bool

    def __call__(self, examples: RerankerExamples, terminology: Terminology) -> Tokenised:
        found = [
            [(concept, alias) for concept, alias in zip(*row, strict=True) if concept != NO_CANDIDATE]
            for row in zip(examples.concepts.tolist(), examples.aliases.tolist(), strict=True)
        ]
        described = self._describe({candidate for row in found for candidate in row}, terminology)
        tokens_of = self._encode(text for context in examples.contexts for text in context)
        contexts = [self._context(*(tokens_of[text] for text in context)) for context in examples.contexts]
        nil = [[self._id(Marker.NIL), self._id(Marker.SEPARATOR)]] if self.nil else []
        candidates = [
            [_cut(described[candidate], self.max_tokens - len(context)) for candidate in row] + nil
            for context, row in zip(contexts, found, strict=True)
        ]
        present = np.pad(examples.concepts != NO_CANDIDATE, ((0, 0), (0, 1)), constant_values=self.nil)
        arrays = (present, np.pad(examples.retrieval, ((0, 0), (0, 1))), examples.right * present)
        return Tokenised(self.layout, contexts, candidates, *map(torch.from_numpy, arrays))

    def _describe(self, found: set[tuple[int, str]], terminology: Terminology) -> dict[tuple[int, str], Ids]:
        pieces = {
            (position, alias): self.layout.describe(terminology.concepts[position], alias) for position, alias in found
        }
        distinct = set(pieces.values())
        tokens_of = self._encode(piece for description in distinct for piece in description if isinstance(piece, str))
        ids = {description: self._join(description, tokens_of) for description in distinct}
        return {candidate: ids[description] for candidate, description in pieces.items()}

    def _join(self, pieces: Sequence[Piece], tokens_of: dict[str, Ids]) -> Ids:
        parts = (
            tokens_of[piece] if isinstance(piece, str) else [self._id(piece)] for piece in (*pieces, Marker.SEPARATOR)
        )
        return _cut([token for part in parts for token in part], self.layout.candidate_tokens)

    def _context(self, before: Ids, mention: Ids, after: Ids) -> Ids:
        """The context takes at most half of `max_tokens`. The text around the mention is cut before the mention is."""
        room = self.max_tokens // 2 - 4  # Four special tokens are added below.
        mention = mention[:room]
        room -= len(mention)
        left = min(len(before), max(room // 2, room - len(after)))
        return [
            self.tokenizer.cls_token_id,
            *before[len(before) - left :],
            self._id(Marker.START),
            *mention,
            self._id(Marker.END),
            *after[: room - left],
            self._id(Marker.SEPARATOR),
        ]

    def _encode(self, texts: Iterable[str]) -> dict[str, Ids]:
        distinct = list(set(texts))
        # A byte-level tokenizer knows most words only with the space before them.
        spaced = [f" {normalise(text, lowercase=False)}".rstrip() for text in distinct]
        ids = self.tokenizer(spaced, add_special_tokens=False)["input_ids"] if spaced else []
        return dict(zip(distinct, ids, strict=True))

    def _id(self, marker: Marker) -> int:
        return int(self.tokenizer.sep_token_id if marker is Marker.SEPARATOR else self.first_marker + marker)


def _cut(ids: Ids, limit: int) -> Ids:
    """Shorten the tokens to the limit, and keep the separator at the end."""
    return ids if len(ids) <= limit else ids[: limit - 1] + ids[-1:]
