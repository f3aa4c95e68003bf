"""The arrays in which phrases are looked up."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from clinlab.core.errors import ClinlabError
from clinlab.extraction.matching.arrays import combined, join
from clinlab.extraction.matching.phrases import PHRASE, Phrases
from clinlab.extraction.matching.tokens import Hashes, Ints, Mask

Floats = NDArray[np.floating]

_MOST_ENTRIES = 64
"""Only this many aliases with the same words are compared with a mention."""


@dataclass
class AliasIndex:
    """An entry leads from a key to an alias: from the alias's own key, or from one that a substitution made."""

    # For each entry, sorted by key:
    keys: Hashes
    aliases: NDArray[np.int32]
    reliability: Floats
    """That of the substitution, or 1 if there was none."""
    seen: Floats
    """How often its key was matched for its concept in annotated notes."""
    correct: Floats
    """How often the annotators agreed."""
    # For each alias:
    phrases: Phrases
    concepts: NDArray[np.int32]
    traits: NDArray[np.uint8]
    priority: Floats
    """Decides between aliases that fit a mention equally well."""
    contradictions: Hashes = field(default_factory=lambda: np.empty(0, np.uint64))
    """What `is_contradicted` looks up."""

    def may_have(self, keys: Hashes) -> Mask:
        """A quick test that rules out nearly all keys without an entry."""
        return self._used_slots[self._slots(keys)]

    def entries(self, keys: Hashes) -> tuple[Ints, Ints]:
        """Pairs of a place in `keys`, in order, and an entry with that key."""
        places = np.flatnonzero(self.may_have(keys))
        rows, entries = join(keys[places], self.keys, _MOST_ENTRIES)
        return places[rows], entries

    def record(self, seen: Floats, correct: Floats) -> None:
        """Keep counts for each entry. The entries with one key and one concept share theirs."""
        groups = np.unique(combined(self.concepts[self.aliases], self.keys), return_inverse=True)[1]
        self.seen, self.correct = (np.bincount(groups, each)[groups].astype(np.float32) for each in (seen, correct))

    def _slots(self, keys: Hashes) -> Ints:
        bits = min(28, len(self.keys).bit_length() + 5)
        return (keys >> np.uint64(64 - bits)).view(np.int64)

    @cached_property
    def _used_slots(self) -> Mask:
        used = np.zeros(self._slots(np.array([2**64 - 1], np.uint64))[0] + 1, bool)
        used[self._slots(self.keys)] = True
        return used

    def save(self, path: Path) -> None:
        arrays = {each.name: getattr(self, each.name) for each in fields(self)}
        save_file(arrays | {"phrases": self.phrases.view(np.uint8)}, path)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            arrays: dict[str, Any] = load_file(path)
            return cls(**arrays | {"phrases": arrays["phrases"].view(PHRASE)})
        except (OSError, SafetensorError, KeyError, TypeError, ValueError):
            raise ClinlabError(f"{path} is missing or damaged. Copy its folder again.") from None
