"""The strings that are searched, and the concepts that each one names."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray
from scipy.sparse import csr_array

from clinlab.core.errors import ClinlabError
from clinlab.core.hashing import digest
from clinlab.corpus.document import NO_CODE
from clinlab.linking.index_store import Arrays, IndexStore
from clinlab.linking.normalise import normalise, respell
from clinlab.linking.stored import stored
from clinlab.terminology.concepts import Concept, Terminology


class TrainingMention(NamedTuple):
    """A training mention, as far as a search needs it."""

    text: str
    code: str
    group: str


@dataclass(frozen=True)
class Block:
    """A run of distinct aliases that is indexed apart, so that it is not encoded again when another changes."""

    name: str
    start: int
    strings: list[str]

    @cached_property
    def key(self) -> str:
        return digest(self.strings)


class Tally:
    """How often the examples show each of some things, leaving out the asker's own group."""

    def __init__(self, things: NDArray[np.integer], groups: NDArray[np.integer], shape: tuple[int, int]) -> None:
        self._by_group = csr_array((np.ones(len(things), np.int32), (groups, things)), shape=shape)
        self._totals = np.bincount(things, minlength=shape[1])

    def __call__(self, things: NDArray[np.integer], groups: NDArray[np.integer]) -> NDArray[np.int64]:
        """`groups` is -1 for an asker that is no example."""
        counts = self._totals[things]
        groups = np.broadcast_to(groups, things.shape)
        inside = (groups >= 0) & (counts > 0)
        if inside.any():
            counts[inside] -= self._by_group[groups[inside], things[inside]]
        return counts


class Aliases:
    """Aliases are numbered through the blocks. A sense is one alias of one concept; an alias's senses are adjacent."""

    def __init__(
        self,
        terminology: Terminology,
        examples: Sequence[TrainingMention],
        index_store: IndexStore,
        *,
        as_aliases: bool = True,
        new_concepts: bool = False,
        lowercase: bool = True,
        respelt: bool = True,
    ) -> None:
        if not terminology.concepts:
            raise ClinlabError("The terminology has no concepts, so there is nothing to link to. Check kb.path.")
        self.given, self._spelling = terminology, (respelt, lowercase)
        self.spell = partial(respell if respelt else normalise, lowercase=lowercase)
        """Gives an alias or a query as the retrievers see it."""
        self.terminology = _extended(terminology, examples) if new_concepts else terminology
        self.blocks: list[Block] = []
        """The terminology's aliases and then, if there are any, the examples'."""
        places, known = self.terminology.positions, len(terminology.concepts)
        examples = [example for example in examples if example.code in places]
        self._groups = {group: number for number, group in enumerate(dict.fromkeys(e.group for e in examples))}
        groups = self.group_numbers(example.group for example in examples)
        concepts = np.array([places[example.code] for example in examples], np.int64)
        width = len(self.terminology.concepts)
        self.concept_counts = Tally(concepts, groups, (len(self._groups), width))

        # A new concept has no aliases but its mentions.
        used = np.flatnonzero((concepts >= known) | as_aliases)
        wordings: dict[tuple[str, int], int] = {}
        uses = [wordings.setdefault((examples[row].text, concepts[row]), len(wordings)) for row in used]
        self.spellings = [alias for concept in terminology.concepts for alias in concept.aliases]
        """The aliases of each concept as they are written, and then the examples' distinct ones."""
        listed = self._add("terminology", self.spellings, index_store)
        learnt = self._add("train", [text for text, _ in wordings], index_store)
        self.spellings += [text for text, _ in wordings]
        sizes = np.array([1 + len(concept.synonyms) for concept in terminology.concepts], np.int64)
        owners = np.concatenate([np.repeat(np.arange(known), sizes), np.array([c for _, c in wordings], np.int64)])
        senses, self.spelling_senses = np.unique(np.concatenate([listed, learnt]) * width + owners, return_inverse=True)

        self.strings = np.array([string for block in self.blocks for string in block.strings], dtype=object)
        self.sense_aliases, self.sense_concepts = np.divmod(senses, width)
        self.first_senses = np.searchsorted(self.sense_aliases, np.arange(len(self.strings) + 1))
        used_spellings = len(listed) + np.array(uses, np.int64)
        used_senses = self.spelling_senses[used_spellings]
        self.spelling_counts = Tally(used_spellings, groups[used], (len(self._groups), len(self.spellings)))
        self.sense_counts = Tally(used_senses, groups[used], (len(self._groups), len(senses)))
        self.listed = self.sense_aliases <= listed.max()
        """Whether a sense is the terminology's, and not an example's."""
        self.key = digest([block.key for block in self.blocks], width, senses, used_senses, groups[used])

    def group_numbers(self, groups: Iterable[str | None]) -> NDArray[np.int64]:
        return np.array([-1 if group is None else self._groups.get(group, -1) for group in groups], np.int64)

    def _add(self, name: str, texts: Sequence[str], index_store: IndexStore) -> NDArray[np.int64]:
        """Make a block of these texts, and give each one's alias number."""
        if not texts:
            return np.empty(0, np.int64)

        def compute() -> Arrays:
            spelt = list(map(self.spell, texts))
            numbers = {string: number for number, string in enumerate(sorted(set(spelt)))}
            return {
                "strings": np.frombuffer(orjson.dumps(list(numbers)), np.uint8),
                "numbers": np.fromiter(map(numbers.__getitem__, spelt), np.int64, len(spelt)),
            }

        arrays = stored(index_store, f"{name}-aliases", (self._spelling, texts), compute)
        start = sum(len(block.strings) for block in self.blocks)
        self.blocks.append(Block(name, start, orjson.loads(arrays["strings"].data)))
        return start + arrays["numbers"]


def _extended(terminology: Terminology, examples: Sequence[TrainingMention]) -> Terminology:
    """With a concept for each training code that it lacks, named by the code's commonest mention."""
    texts: dict[str, Counter[str]] = defaultdict(Counter)
    for text, code, _ in examples:
        if code not in terminology.positions and code != NO_CODE:
            texts[code][normalise(text, lowercase=False)] += 1
    added = [Concept(code, counts.most_common(1)[0][0]) for code, counts in sorted(texts.items())]
    return replace(terminology, concepts=[*terminology.concepts, *added])
