"""The strings that are searched, and the concepts that each one names.

Three things are numbered here:

- A *spelling* is one name of one concept, exactly as the terminology or a training mention writes it.
- An *alias* is a distinct string as retrievers see it. Several spellings may give the same alias.
- A *sense* is a pair of an alias and a concept that it names. "cold" is one alias with two senses.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from clinlab.core.errors import ClinlabError
from clinlab.core.hashing import digest
from clinlab.corpus.document import NO_CODE
from clinlab.linking.index_store import Arrays, IndexStore, strings_from_array, strings_to_array
from clinlab.linking.normalise import normalise, respell
from clinlab.terminology.concepts import Concept, Terminology

NO_GROUP = -1


class TrainingMention(NamedTuple):
    """What a search needs to know of a training mention."""

    text: str
    code: str
    group: str
    """Its document. A search for a mention of that document leaves it out."""


@dataclass(frozen=True)
class AliasBlock:
    """Consecutive aliases that are indexed together, so that a change to one block does not encode the other again."""

    name: str
    start: int
    """The number of its first alias."""
    strings: list[str]
    """Distinct, and in sorted order."""

    @cached_property
    def key(self) -> str:
        return digest(self.strings)


class TrainingCounts:
    """How many training mentions have each concept, sense or spelling, not counting those of one given group."""

    def __init__(self, items: NDArray[np.integer], groups: NDArray[np.integer], shape: tuple[int, int]) -> None:
        """`items` and `groups` have an entry for each training mention. `shape` is (groups, items)."""
        self._by_group = csr_array((np.ones(len(items), np.int32), (groups, items)), shape=shape)
        self._totals = np.bincount(items, minlength=shape[1])

    def __call__(self, items: NDArray[np.integer], groups: NDArray[np.integer]) -> NDArray[np.int64]:
        """The count of each item outside its group in `groups`, which may be NO_GROUP."""
        counts = self._totals[items]
        groups = np.broadcast_to(groups, items.shape)
        affected = (groups != NO_GROUP) & (counts > 0)
        if affected.any():
            counts[affected] -= self._by_group[groups[affected], items[affected]]
        return counts


class Aliases:
    """The aliases of a terminology and of the training mentions, with the concepts that they name."""

    terminology: Terminology
    """The terminology with any new concepts. `given` is the terminology without them."""
    blocks: list[AliasBlock]
    """The terminology's aliases and then, if there are any, those of the training mentions."""
    strings: NDArray[np.object_]
    """(aliases,): the strings of all blocks."""
    spellings: list[str]
    """The names of each concept, and then the distinct pairs of a training mention and its concept."""
    spelling_senses: NDArray[np.intp]
    """(spellings,): the sense of each spelling."""
    sense_aliases: NDArray[np.int64]
    """(senses,): the alias of each sense, in ascending order."""
    sense_concepts: NDArray[np.int64]
    """(senses,): the concept of each sense, as a position in `terminology.concepts`."""
    first_senses: NDArray[np.intp]
    """(aliases + 1,): the senses of alias i run from first_senses[i] up to first_senses[i + 1]."""
    in_terminology: NDArray[np.bool_]
    """(senses,): whether a sense comes from the terminology, and not from a training mention."""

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
        """Without `as_aliases`, the training mentions are only counted, unless they name a new concept."""
        if not terminology.concepts:
            raise ClinlabError("The terminology has no concepts, so there is nothing to link to. Check kb.path.")
        self.given, self._spelling_options = terminology, (respelt, lowercase)
        self.spell = partial(respell if respelt else normalise, lowercase=lowercase)
        """Gives an alias or a query as the retrievers see it."""
        self.terminology = _with_new_concepts(terminology, examples) if new_concepts else terminology
        positions, concept_count = self.terminology.positions, len(self.terminology.concepts)

        examples = [example for example in examples if example.code in positions]
        self._groups = {group: number for number, group in enumerate(dict.fromkeys(e.group for e in examples))}
        groups = self.group_numbers(example.group for example in examples)
        concepts = np.array([positions[example.code] for example in examples], np.int64)
        self.concept_counts = TrainingCounts(concepts, groups, (len(self._groups), concept_count))

        # The mentions of a new concept always become aliases, because it has no others.
        used = np.flatnonzero((concepts >= len(terminology.concepts)) | as_aliases)
        used_spellings = self._number_senses([(examples[row].text, concepts[row]) for row in used], index_store)
        used_senses, used_groups = self.spelling_senses[used_spellings], groups[used]
        self.spelling_counts = TrainingCounts(used_spellings, used_groups, (len(self._groups), len(self.spellings)))
        self.sense_counts = TrainingCounts(used_senses, used_groups, (len(self._groups), len(self.sense_aliases)))
        block_keys = [block.key for block in self.blocks]
        senses = self.sense_aliases * concept_count + self.sense_concepts
        self.key = digest(block_keys, concept_count, senses, used_senses, used_groups)

    def group_numbers(self, groups: Iterable[str | None]) -> NDArray[np.int64]:
        """The number of each group, or NO_GROUP for one that has no training mention."""
        numbers = [NO_GROUP if group is None else self._groups.get(group, NO_GROUP) for group in groups]
        return np.array(numbers, np.int64)

    def _number_senses(self, mentions: list[tuple[str, int]], index_store: IndexStore) -> NDArray[np.int64]:
        """Number the spellings, aliases and senses. Returns the spelling of each (text, concept) in `mentions`."""
        concepts = self.given.concepts
        distinct: dict[tuple[str, int], int] = {}
        mention_numbers = np.array([distinct.setdefault(mention, len(distinct)) for mention in mentions], np.int64)
        names, mention_texts = [name for concept in concepts for name in concept.aliases], [t for t, _ in distinct]

        self.blocks = []
        name_aliases = self._add_block("terminology", names, index_store)
        mention_aliases = self._add_block("train", mention_texts, index_store)
        self.strings = np.array([string for block in self.blocks for string in block.strings], dtype=object)
        self.spellings = names + mention_texts

        name_counts = np.array([1 + len(concept.synonyms) for concept in concepts], np.int64)
        name_concepts = np.repeat(np.arange(len(concepts)), name_counts)
        spelling_concepts = np.concatenate([name_concepts, np.array([concept for _, concept in distinct], np.int64)])
        spelling_aliases = np.concatenate([name_aliases, mention_aliases])

        # Each (alias, concept) pair is written as one integer, so that one sort finds the distinct pairs.
        base = len(self.terminology.concepts)
        senses, self.spelling_senses = np.unique(spelling_aliases * base + spelling_concepts, return_inverse=True)
        self.sense_aliases, self.sense_concepts = np.divmod(senses, base)
        self.first_senses = np.searchsorted(self.sense_aliases, np.arange(len(self.strings) + 1))
        self.in_terminology = self.sense_aliases <= name_aliases.max()
        return len(names) + mention_numbers

    def _add_block(self, name: str, texts: Sequence[str], index_store: IndexStore) -> NDArray[np.int64]:
        """Make a block of these texts, and return the alias of each."""
        if not texts:
            return np.empty(0, np.int64)

        def compute() -> Arrays:
            spelt = list(map(self.spell, texts))
            numbers = {string: number for number, string in enumerate(sorted(set(spelt)))}
            return {
                "strings": strings_to_array(list(numbers)),
                "numbers": np.fromiter(map(numbers.__getitem__, spelt), np.int64, len(spelt)),
            }

        arrays = index_store.spelling_index(f"{name}-aliases", (self._spelling_options, texts), compute)
        start = sum(len(block.strings) for block in self.blocks)
        self.blocks.append(AliasBlock(name, start, strings_from_array(arrays["strings"])))
        return start + arrays["numbers"]


def _with_new_concepts(terminology: Terminology, examples: Sequence[TrainingMention]) -> Terminology:
    """The terminology with a concept for each training code that it lacks, named by the code's commonest mention."""
    texts: dict[str, Counter[str]] = defaultdict(Counter)
    for text, code, _ in examples:
        if code not in terminology.positions and code != NO_CODE:
            texts[code][normalise(text, lowercase=False)] += 1
    added = [Concept(code, counts.most_common(1)[0][0]) for code, counts in sorted(texts.items())]
    return replace(terminology, concepts=[*terminology.concepts, *added])
