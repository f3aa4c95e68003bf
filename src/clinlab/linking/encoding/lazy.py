"""An encoder for retrievers, which is loaded only if the cache lacks some vectors."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from clinlab.linking.encoding.onednn import runs_int8
from clinlab.linking.encoding.sentence_modules import read_modules
from clinlab.linking.index_store import IndexStore
from clinlab.linking.settings import EncoderSettings
from clinlab.modeling.hardware import Hardware, choose_hardware
from clinlab.modeling.hub import ModelFiles

if TYPE_CHECKING:
    from clinlab.linking.encoding.encoder import Encoder


class LazyEncoder:
    """Turns strings into unit vectors on the run's device. The model is loaded at the first call of `encode`."""

    def __init__(self, model: ModelFiles, settings: EncoderSettings, index_store: IndexStore) -> None:
        self._index_store = index_store
        hardware = choose_hardware(index_store.trainer)
        int8 = settings.int8 and hardware.accelerator == "cpu" and runs_int8()
        self._arguments = (model, settings, hardware, int8)
        modules = read_modules(model.folder, settings.pooling, settings.prompt)
        self.key = (model.key, modules, settings.max_tokens, hardware, int8)
        """Everything that shapes the vectors, for use in cache keys."""

    def encode(self, strings: Sequence[str]) -> NDArray[np.float32]:
        """A (strings, dimensions) array of unit vectors."""
        index_store = self._index_store
        with index_store.stopwatch("load"):
            encoder = _most_recent_encoder(*self._arguments) if index_store.caches_results else self._own_encoder
        return encoder.encode(strings, index_store.trainer)

    @cached_property
    def _own_encoder(self) -> "Encoder":
        """A fitted linker keeps its own model, so that two linkers in one process do not keep reloading theirs."""
        return _load_encoder(*self._arguments)


def _load_encoder(model: ModelFiles, settings: EncoderSettings, hardware: Hardware, int8: bool) -> "Encoder":
    # Lightning and transformers take seconds to import, and a run whose vectors are cached needs neither.
    from clinlab.linking.encoding.encoder import Encoder

    return Encoder(model.folder, settings, hardware.dtype, int8=int8)


# A sweep's next point often has only a few new strings, and encoding them is quicker than loading the model again.
_most_recent_encoder = lru_cache(maxsize=1)(_load_encoder)
