"""Turning strings into unit vectors."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from lightning.pytorch import LightningModule
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm
from transformers import PreTrainedModel

from clinlab.linking.encoding.int8 import quantise
from clinlab.linking.encoding.sentence_modules import read_modules, write_modules
from clinlab.linking.encoding.token_pooling import TokenPooling
from clinlab.linking.retrieve.base import PAIR
from clinlab.linking.settings import EncoderSettings
from clinlab.modeling.batching import batches_by_length
from clinlab.modeling.loading import load_model, load_tokenizer, save_model
from clinlab.modeling.packing import Packed, hidden_states, max_tokens
from clinlab.modeling.settings import TrainerSettings
from clinlab.modeling.trainer import make_predictor

_TOKENISED_AT_ONCE = 20_000
_CPU_BATCH_TOKENS, _GPU_BATCH_TOKENS = 1024, 65_536
_PROBES = ["fever", "acute renal failure", "dolor abdominal agudo", "Marfan syndrome, type 2", "loss of weight (5 kg)"]
_MIN_AGREEMENT = 0.98
"""8-bit weights are used only if each probe's vector keeps at least this cosine with its original."""

log = logging.getLogger(__name__)


class Encoder(LightningModule):
    """A sentence encoder: a transformer, and the pooling that its folder describes."""

    def __init__(self, folder: Path, settings: EncoderSettings, dtype: torch.dtype, *, int8: bool = False) -> None:
        super().__init__()
        self.sentence_modules = sentence_modules = read_modules(folder, settings.pooling, settings.prompt)
        self._prompt_name = settings.prompt or "query"
        source = folder / sentence_modules.transformer
        self.tokenizer = load_tokenizer(source)
        self.model = load_model(source)
        prompt = self.tokenizer(sentence_modules.prompt)["input_ids"] if sentence_modules.prompt else []
        # The special token that ends a sequence is not part of the prompt.
        prompt_tokens = len(prompt) - bool(prompt and prompt[-1] in self.tokenizer.all_special_ids)
        self.pooling = TokenPooling(sentence_modules, folder, self.model.config.hidden_size, prompt_tokens)
        limits = [
            settings.max_tokens + max(0, len(prompt) - 2),
            sentence_modules.max_tokens,
            max_tokens(self.model.config),
        ]
        self.max_tokens = min(filter(None, limits))
        if not int8:
            _cast_weights(self.model, dtype)
        elif not self._quantise_and_check():
            log.warning("This encoder's vectors change too much in 8 bits, so it runs without encoder.int8.")
            self.model = _cast_weights(load_model(source), dtype)

    def forward(self, batch: Packed) -> Tensor:
        """A unit vector in fp32 for each sequence."""
        vectors: Tensor = self.pooling(hidden_states(self.model, batch), batch.lengths)
        return vectors

    def save(self, folder: Path) -> None:
        """Write safetensors and JSON, which sentence-transformers can load too."""
        save_model(self.model, folder)
        self.tokenizer.save_pretrained(folder)
        write_modules(self.sentence_modules, self.model.config.hidden_size, self._prompt_name, folder)
        self.pooling.save(folder)

    def encode(self, strings: Sequence[str], settings: TrainerSettings) -> NDArray[np.float32]:
        """A (strings, dimensions) array of unit vectors."""
        vectors = np.empty((len(strings), self.pooling.width), np.float32)
        # The weights are cast already, so autocast need not cast them again at every step.
        trainer = make_predictor(settings, precision="32-true", enable_progress_bar=False)
        size = _CPU_BATCH_TOKENS if trainer.strategy.root_device.type == "cpu" else _GPU_BATCH_TOKENS
        hides_bar = None if settings.enable_progress_bar else True
        with tqdm(total=len(strings), desc="Encoding", unit=" strings", disable=hides_bar, leave=False, delay=1) as bar:
            self._vectors, self._bar = vectors, bar
            trainer.predict(self, self._batches(strings, size), return_predictions=False)
        del self._vectors, self._bar
        self.trainer = None
        return vectors

    def predict_step(self, batch: tuple[NDArray[np.intp], Packed]) -> int:
        rows, packed = batch
        self._vectors[rows] = self(packed).cpu().numpy()
        self._bar.update(len(rows))
        return len(rows)  # Lightning warns of a step that returns nothing.

    @torch.inference_mode()
    def _quantise_and_check(self) -> bool:
        """Quantise the model, and say whether it still gives nearly the same vectors."""
        probes = Packed.of(self.tokenise(_PROBES))
        before = self(probes)
        quantise(self.model)
        return bool((before * self(probes)).sum(dim=1).min() >= _MIN_AGREEMENT)

    def _batches(self, strings: Sequence[str], size: int) -> Iterator[tuple[NDArray[np.intp], Packed]]:
        for start in range(0, len(strings), _TOKENISED_AT_ONCE):
            sequences = self.tokenise(list(strings[start : start + _TOKENISED_AT_ONCE]))
            for rows in batches_by_length([len(ids) for ids in sequences], size):
                yield rows + start, Packed.of([sequences[row] for row in rows])

    def tokenise(self, strings: list[str]) -> list[list[int]]:
        # As in the paper, [SEP] is a special token for BERT's tokenizer and plain text for XLM-R's.
        paired = PAIR in strings[0]
        texts = [self.sentence_modules.prompt + string for string in strings]
        texts = [text.lower() for text in texts] if self.sentence_modules.lowercase else texts
        sequences: list[list[int]] = self.tokenizer(
            [text.replace(PAIR, " [SEP] ") for text in texts] if paired else texts,
            split_special_tokens=not paired,
            truncation=True,
            max_length=self.max_tokens,
            return_attention_mask=False,
            return_token_type_ids=False,
        )["input_ids"]
        return sequences


def export(source: Path, target: Path, settings: EncoderSettings) -> None:
    """Copy an encoder as safetensors and JSON, even if its own folder has another format."""
    Encoder(source, settings, torch.float32).save(target)


def _cast_weights(model: PreTrainedModel, dtype: torch.dtype) -> PreTrainedModel:
    """Cast the weights but not the buffers, because rotary positions need their frequencies in full precision."""
    for weight in model.parameters():
        weight.data = weight.data.to(dtype)
    return model
