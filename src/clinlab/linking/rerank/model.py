"""The network that scores candidates, for every kind of reranker."""

from pathlib import Path
from typing import Self

import torch
from lightning.pytorch import LightningModule
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from transformers import PreTrainedModel, PreTrainedTokenizerFast

from clinlab.core.errors import ClinlabError
from clinlab.linking.rerank.layout import Marker, build_layout
from clinlab.linking.rerank.settings import RerankerSettings
from clinlab.linking.rerank.tokens import RerankerBatch, RerankerTokeniser
from clinlab.modeling.dropout import use_quick_dropout
from clinlab.modeling.learner import without_dropout
from clinlab.modeling.loading import load_model, load_tokenizer, save_model
from clinlab.modeling.packing import max_tokens

_HEAD = "head.safetensors"
_MARKERS = max(Marker) + 1


class ScoringHead(nn.Module):
    """Turns each candidate's vector into a score, and adds the weighted retrieval score."""

    def __init__(self, width: int, retrieval_weight: float) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(width, width), nn.Linear(width, 1)
        self.retrieval_weight = retrieval_weight
        self.gain = nn.Parameter(torch.zeros(()))
        """The log of the factor by which training has changed the retrieval weight."""
        if retrieval_weight:
            # With an output of zero, the untrained model keeps the candidates in their order.
            nn.init.zeros_(self.output.weight)
            nn.init.zeros_(self.output.bias)

    def forward(self, vectors: Tensor, batch: RerankerBatch) -> Tensor:
        # bf16 has too few digits for scores, so close candidates would tie.
        with torch.autocast(vectors.device.type, enabled=False):
            outputs = self.output(self.hidden(vectors.float()).tanh()).squeeze(1)
        scores = torch.zeros_like(batch.retrieval).masked_scatter(batch.present, outputs)
        return scores + self.retrieval_weight * self.gain.exp() * self.retrieval(batch)

    @staticmethod
    def retrieval(batch: RerankerBatch) -> Tensor:
        """(mentions, candidates + 1) retrieval scores. NO_CODE has none, so it gets the lowest candidate's."""
        lowest = batch.retrieval[:, :-1].masked_fill(~batch.present[:, :-1], torch.inf).amin(dim=1, keepdim=True)
        return torch.cat([batch.retrieval[:, :-1], lowest], dim=1)


class RerankerModel(LightningModule):
    """A backbone and a scoring head. The kind's layout decides how the backbone reads the candidates."""

    def __init__(
        self, encoder: PreTrainedModel, tokenizer: PreTrainedTokenizerFast, settings: RerankerSettings
    ) -> None:
        super().__init__()
        if getattr(encoder, "pooler", None) is not None:
            encoder.pooler = None
        self.encoder = encoder
        self.head = ScoringHead(encoder.config.hidden_size, settings.retrieval_weight)
        self.layout = build_layout(settings)
        self.tokenise = RerankerTokeniser(
            tokenizer,
            self.layout,
            first_marker=encoder.config.vocab_size - _MARKERS,
            max_tokens=min(settings.max_tokens, max_tokens(encoder.config)),
            nil=settings.nil,
        )

    @classmethod
    def from_backbone(cls, folder: Path, settings: RerankerSettings) -> Self:
        """An untrained model. Its new weights come from torch's global random state."""
        tokenizer = load_tokenizer(folder)
        if tokenizer.cls_token_id is None or tokenizer.sep_token_id is None:
            raise ClinlabError(f"The backbone in {folder} is no BERT or RoBERTa encoder. Choose another backbone.")
        encoder = load_model(folder)
        # By default, new embeddings are drawn close to the mean, which would make the markers nearly equal.
        embeddings = encoder.resize_token_embeddings(encoder.config.vocab_size + _MARKERS, mean_resizing=False)
        embeddings.requires_grad_(settings.train_embeddings)
        use_quick_dropout(encoder)
        return cls(encoder if settings.dropout else without_dropout(encoder), tokenizer, settings)

    @classmethod
    def load(cls, folder: Path, settings: RerankerSettings) -> Self:
        model = cls(load_model(folder), load_tokenizer(folder), settings)
        try:
            model.head.load_state_dict(load_file(folder / _HEAD))
        except Exception as error:  # safetensors and torch share no base class for a bad file.
            raise ClinlabError(f"{folder / _HEAD} is missing or damaged. Copy the model folder again.") from error
        return model.eval()

    def save(self, folder: Path) -> None:
        save_model(self.encoder, folder)
        self.tokenise.tokenizer.save_pretrained(folder)
        save_file(self.head.state_dict(), folder / _HEAD)

    def forward(self, batch: RerankerBatch) -> Tensor:
        """(mentions, candidates + 1) scores, with -inf where there is no candidate."""
        scores: Tensor = self.head(self.layout.read(self.encoder, batch.inputs), batch)
        return scores.masked_fill(~batch.present, -torch.inf)

    def predict_step(self, batch: RerankerBatch, batch_idx: int = 0) -> Tensor:
        scores: Tensor = self(batch)
        return scores.cpu()
