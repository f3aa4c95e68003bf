"""Exact matches: the aliases that equal a mention apart from spelling. They are found without any retriever."""

import re
from array import array
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from clinlab.linking.abbreviations.long_forms import in_order, words_of
from clinlab.linking.aliases import Aliases
from clinlab.linking.index_store import Arrays, IndexStore
from clinlab.linking.mentions import Mention
from clinlab.linking.normalise import respell
from clinlab.linking.spelling import distance, keys

_WORD = re.compile(r"\w+")


class ExactMatches(NamedTuple):
    """Flat arrays with an entry for each exact match, sorted by mention and then from the closest spelling."""

    rows: NDArray[np.int64]
    """The mention's position among those that were searched for."""
    senses: NDArray[np.int64]
    tiers: NDArray[np.int64]
    """0 for the mention's closest spelling, and higher for each looser one."""
    train_counts: NDArray[np.int64]
    """How many training mentions, outside the mention's own document, have this spelling and concept."""


class ExactMatcher:
    """Looks mentions up in a hash table of the aliases. A spelling is a position in `aliases.spellings`."""

    def __init__(self, aliases: Aliases, index_store: IndexStore, max_matches: int) -> None:
        """`max_matches` limits a mention's matches, because very many concepts may share one alias."""
        self.aliases, self._index_store, self._max_matches = aliases, index_store, max_matches

    def __call__(self, mentions: Sequence[Mention]) -> ExactMatches:
        aliases, wordings = self.aliases, [(mention.query, mention.text) for mention in mentions]
        found = {wording: self._matches_of(*wording) for wording in set(wordings)}
        matches = [(row, *match) for row, wording in enumerate(wordings) for match in found[wording]]
        rows, spellings, ranks = np.array(matches, np.int64).reshape(-1, 3).T
        senses = aliases.spelling_senses[spellings]
        train_counts = aliases.spelling_counts(
            spellings, aliases.group_numbers(mention.group for mention in mentions)[rows]
        )
        usable = aliases.in_terminology[senses] | (train_counts > 0)
        rows, ranks = rows[usable], ranks[usable]
        # Tiers count from the closest spelling that is left, since one from the mention's own document may be gone.
        tiers = ranks - ranks[rows.searchsorted(rows)]
        return ExactMatches(rows, senses[usable], tiers, train_counts[usable])

    def prepare(self) -> None:
        """Build or load the index now, and not at the first search."""
        _ = self._index

    def resolve_abbreviations(self, mentions: Sequence[Mention]) -> list[Mention]:
        """Choose the query of each mention whose abbreviation could not be resolved without knowing the aliases."""
        return self._use_whole_names([self._without_false_definitions(mention) for mention in mentions])

    def _without_false_definitions(self, mention: Mention) -> Mention:
        """Drop an uncertain long form that names no concept, if an alias or a certain definition can replace it."""
        if not mention.uncertain:
            return mention
        definitions, query = mention.uncertain
        unknown = [short for short, long_form in definitions if not self._names_a_concept(long_form)]
        if unknown and (query != mention.text or any(map(self.spellings_of, [query, *unknown]))):
            return replace(mention, query=query, qualified=None)
        return mention

    def _names_a_concept(self, name: str) -> bool:
        """Whether a name is an alias. Its plural may differ, and a name of three words or more may have one extra."""
        words = name.split()
        shorter = [" ".join(rest) for rest in combinations(words, len(words) - 1) if len(rest) > 1]
        return any(map(self.spellings_of, [name, name.removesuffix("s"), f"{name}s", *shorter]))

    def _use_whole_names(self, mentions: Sequence[Mention]) -> list[Mention]:
        """Where a short form's own words name no concept, search for the whole name that it was defined with."""
        asked = [row for row, mention in enumerate(mentions) if mention.qualified]
        matched = {asked[row] for row in self([mentions[row] for row in asked]).rows.tolist()}
        return [
            replace(mention, query=mention.qualified) if mention.qualified and row not in matched else mention
            for row, mention in enumerate(mentions)
        ]

    def spellings_of(self, text: str) -> list[int]:
        """The spellings that share a key with the text, those of training mentions first."""
        hashes, wanted, written = self._index["hashes"], keys(text), self.aliases.spellings
        hashed = np.array([_hash(key) for key in wanted], hashes.dtype)
        ranges = zip(hashes.searchsorted(hashed), hashes.searchsorted(hashed, side="right"), strict=True)
        found = {spelling for start, end in ranges for spelling in self._index["spellings"][start:end].tolist()}
        # Two different keys may have the same hash, so the keys themselves are compared too.
        same = {other for other in {written[spelling] for spelling in found} if other == text or keys(other) & wanted}
        return sorted((spelling for spelling in found if written[spelling] in same), reverse=True)

    def concept_of(self, spelling: int) -> int:
        return int(self.aliases.sense_concepts[self.aliases.spelling_senses[spelling]])

    @cached_property
    def _index(self) -> Arrays:
        """The hashes of all keys in ascending order, and the spelling of each. It takes eight bytes for an alias."""
        return self._index_store.spelling_index("spellings", self.aliases.spellings, self._build)

    def _build(self) -> Arrays:
        hashes, spellings = array("I"), array("I")
        for spelling, text in enumerate(self.aliases.spellings):
            for key in keys(text):
                hashes.append(_hash(key))
                spellings.append(spelling)
        order = np.lexsort((spellings, hashes))
        return {"hashes": np.array(hashes)[order], "spellings": np.array(spellings)[order]}

    def _matches_of(self, query: str, text: str) -> list[tuple[int, int]]:
        """The spellings that match a mention, closest first, each with the rank of its distance."""
        matches = self._closest_first(query)
        if query != text:
            matches[:0] = [(spelling, 0) for spelling in self._agreeing_with_the_definition(text, query, matches)]
        return matches[: self._max_matches]

    def _closest_first(self, text: str) -> list[tuple[int, int]]:
        written = {spelling: self.aliases.spellings[spelling] for spelling in self.spellings_of(text)}
        distinct = set(written.values())
        distances = {other: distance(text, other) if len(distinct) > 1 else (0, 0) for other in distinct}
        ranks = {how_far: rank for rank, how_far in enumerate(sorted(set(distances.values())))}
        return sorted(((each, ranks[distances[other]]) for each, other in written.items()), key=lambda match: match[1])

    def _agreeing_with_the_definition(self, short: str, long: str, matches: list[tuple[int, int]]) -> list[int]:
        """The terminology's matches of the short form that agree with its long form. `matches` are the long form's.

        There are none if the long form names a concept that lacks the short form, because the document then uses the
        short form in a way that the terminology does not know.
        """
        aliases = self.aliases
        closest = [spelling for spelling, rank in self._closest_first(short) if rank == 0]
        listed = {
            each: self.concept_of(each) for each in closest if aliases.in_terminology[aliases.spelling_senses[each]]
        }
        defined = {self.concept_of(spelling) for spelling, rank in matches if rank == 0}
        if defined and defined.isdisjoint(listed.values()):
            return []
        return [
            spelling
            for spelling, concept in listed.items()
            if concept not in defined and _agrees(aliases.given.concepts[concept].aliases, short, long)
        ]


def _agrees(names: Sequence[str], short: str, long: str) -> bool:
    """Whether a concept with these names, one of which is the short form, also fits the long form."""
    written, expanded = _words(short), _words(long)
    if any(expanded <= _words(name) for name in names):
        return True
    # In "HIV infection", the shared word is enough, unless one of the names gives the letters another meaning.
    readings = (
        in_order(letters, words_of(name, 0, len(name)), spare=len(name))
        for letters in written - expanded
        for name in names
    )
    return bool(written & expanded) and not any(reading and reading.by_initials for reading in readings)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(respell(text)))


def _hash(key: str) -> int:
    return crc32(key.encode(errors="surrogatepass"))
