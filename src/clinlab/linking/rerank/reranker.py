"""A trained reranker: applying, saving and loading it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import DataLoader

from clinlab.core.errors import ClinlabError
from clinlab.core.files import read_json, write_json
from clinlab.core.records import check_format
from clinlab.linking.mentions import NO_CANDIDATE, Candidates, Mention
from clinlab.linking.rerank.examples import NOT_READ, RerankerExamples, prepare
from clinlab.linking.rerank.model import RerankerModel
from clinlab.linking.rerank.settings import RerankerSettings
from clinlab.modeling.batching import batches_by_length
from clinlab.modeling.settings import TrainerSettings
from clinlab.modeling.trainer import make_predictor
from clinlab.terminology.concepts import Terminology

FORMAT = 1
_RECORD = "reranker.json"
_CPU_BATCH_TOKENS, _GPU_BATCH_TOKENS = 2048, 32_768


@dataclass(frozen=True)
class Reranked:
    """What a reranker returns for some mentions."""

    candidates: Candidates
    """The new order. Scores are probabilities, and 0 after `reranker.k`. Without a model, nothing is changed."""
    nil: NDArray[np.float32]
    """(mentions,): the probability of NO_CODE, or 0 without `reranker.nil`. It wins if it exceeds the first score."""
    counts: dict[str, int]


@dataclass(frozen=True)
class Reranker:
    """Reorders each mention's best candidates with a trained model."""

    settings: RerankerSettings
    scorer: RerankerModel | None
    """None if no checkpoint beat the candidates' own order."""
    details: dict[str, Any]
    """How training went. It holds counts and accuracies, and no text."""
    trainer: TrainerSettings = field(default_factory=TrainerSettings)

    def rerank(self, mentions: Sequence[Mention], candidates: Candidates, terminology: Terminology) -> Reranked:
        """If a mention has exact matches, the model only chooses among the most closely spelt ones."""
        examples, rows, counts = prepare(mentions, candidates.eligible(), terminology, self.settings)
        nil = np.zeros(len(mentions), dtype=np.float32)
        if self.scorer is None or not len(examples):
            return Reranked(candidates, nil, counts)
        read = rows != NOT_READ
        scores = self._score(self.scorer, examples, terminology)[rows[read]]
        # NO_CODE, in the last column, never overrules an exact match.
        scores[torch.from_numpy(candidates.exact[read, 0]), -1] = -torch.inf
        probabilities, k = scores.softmax(dim=1).numpy(), scores.shape[1] - 1
        nil[read] = probabilities[:, k]

        # The first k columns are sorted by the model's scores. The others stay where they are, with a score of 0.
        new_scores = np.where(candidates.concepts == NO_CANDIDATE, -np.inf, 0).astype(np.float32)
        new_scores[read, :k] += probabilities[:, :k]
        order = np.tile(np.arange(new_scores.shape[1]), (len(mentions), 1))
        order[read, :k] = np.argsort(-scores[:, :k].numpy(), axis=1, kind="stable")
        concepts = np.take_along_axis(candidates.concepts, order, axis=1)
        aliases = np.take_along_axis(candidates.aliases, order, axis=1)
        new_scores = np.take_along_axis(new_scores, order, axis=1)
        return Reranked(replace(candidates, concepts=concepts, scores=new_scores, aliases=aliases), nil, counts)

    def _score(self, scorer: RerankerModel, examples: RerankerExamples, terminology: Terminology) -> torch.Tensor:
        tokenised = scorer.tokenise(examples, terminology)
        predictor = make_predictor(self.trainer)
        budget = _CPU_BATCH_TOKENS if predictor.strategy.root_device.type == "cpu" else _GPU_BATCH_TOKENS
        batches: Any = batches_by_length(tokenised.costs(), budget)
        parts: Any = predictor.predict(
            scorer, DataLoader(batches, batch_size=None, collate_fn=cast(Any, tokenised.batch))
        )
        # The batches were sorted by length, so the rows are put back in their own order.
        return torch.cat(parts)[np.argsort(np.concatenate(batches))]

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        if self.scorer is not None:
            self.scorer.save(folder)
        record = {"settings": self.settings.model_dump(), "trained": self.scorer is not None, "details": self.details}
        write_json(folder / _RECORD, {"format": FORMAT, **record})

    @classmethod
    def load(cls, folder: Path, trainer: TrainerSettings | None = None) -> Self:
        if not (folder / _RECORD).is_file():
            raise ClinlabError(f"{folder} has no {_RECORD}, so it holds no reranker. Copy the whole model folder.")
        record = read_json(folder / _RECORD)
        check_format(record, folder / _RECORD, FORMAT)
        settings = RerankerSettings.of(**record["settings"])
        scorer = RerankerModel.load(folder, settings) if record["trained"] else None
        return cls(settings, scorer, record["details"], trainer or TrainerSettings())
