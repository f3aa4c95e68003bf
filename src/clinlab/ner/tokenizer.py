"""All that turns text into a model's input and its output into spans."""

from collections.abc import Sequence
from copy import deepcopy
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers.models import BPE

from clinlab.core.errors import ClinlabError
from clinlab.core.hashing import digest
from clinlab.corpus.document import Document, Span
from clinlab.modeling.loading import load_config, load_tokenizer
from clinlab.modeling.packing import max_tokens
from clinlab.ner.settings import TaggingSettings
from clinlab.ner.tags import OUTSIDE, decode
from clinlab.ner.tokens import Tokens, tokenize
from clinlab.ner.windows import Cutter


class TaggerTokenizer:
    def __init__(self, folder: Path, labels: Sequence[str], settings: TaggingSettings) -> None:
        self.labels, self.settings = list(labels), settings
        self.tokenizer = load_tokenizer(folder)
        self._backend = self.tokenizer.backend_tokenizer
        # A tokenizer.json may ask to truncate or pad, as those of sentence-transformers do.
        self._backend.no_truncation()
        self._backend.no_padding()
        self._backend.encode_special_tokens = True

        probe = self._backend.encode("a")
        ordinary = [place for place, special in enumerate(probe.special_tokens_mask) if not special]
        before, after = tuple(probe.ids[: ordinary[0]]), tuple(probe.ids[ordinary[-1] + 1 :])
        length = min(settings.window, max_tokens(load_config(folder))) - len(before) - len(after)
        if settings.overlap >= length:
            raise ClinlabError(
                f"tagger.overlap is {settings.overlap}, but the backbone reads only {length} tokens at once. "
                f"Set tagger.overlap={length // 4}."
            )
        self.cutter = Cutter(length, settings.overlap, before, after)
        self._untrimmed = self._backend
        if isinstance(self._backend.model, BPE):
            # RoBERTa's last step takes a token's leading space off its offsets, even a space that it added itself.
            self._untrimmed = deepcopy(self._backend)
            self._untrimmed.post_processor, self._untrimmed.encode_special_tokens = None, True

    @cached_property
    def key(self) -> str:
        """The hash of all that shapes the windows and their tags."""
        return digest(self._backend.to_str(), self.cutter, self.labels)

    def tokenize(self, documents: Sequence[Document]) -> list[Tokens]:
        return tokenize(self._untrimmed, documents)

    def spans(self, tokens: Tokens, logits: NDArray[np.float32]) -> list[Span]:
        """Overwrites `logits`."""
        logits[:, OUTSIDE] += self.settings.margin
        return decode(tokens, logits, self.labels, constrained=self.settings.decoding == "constrained")
