"""Exact matches: the aliases that equal a mention up to spelling. No retriever has a part in finding them."""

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
from clinlab.linking.stored import stored

_WORD = re.compile(r"\w+")


class Matches(NamedTuple):
    """One entry for each exact match, in the order of the mentions and then closest first."""

    rows: NDArray[np.int64]
    """The mention's place among those that were asked about."""
    senses: NDArray[np.int64]
    tiers: NDArray[np.int64]
    """0 for the mention's closest spelling, and higher for each looser one."""
    uses: NDArray[np.int64]
    """How often training documents, other than the mention's own, give the concept to this spelling."""


class ExactMatcher:
    """A spelling, here, is a place in `aliases.spellings`."""

    def __init__(self, aliases: Aliases, index_store: IndexStore, most: int) -> None:
        """`most` is the number of matches that are kept of an alias which very many concepts share."""
        self.aliases, self._bench, self._most = aliases, index_store, most

    def __call__(self, mentions: Sequence[Mention]) -> Matches:
        table, wordings = self.aliases, [(mention.query, mention.text) for mention in mentions]
        found = {wording: self._of_wording(*wording) for wording in set(wordings)}
        matches = [(row, *match) for row, wording in enumerate(wordings) for match in found[wording]]
        rows, spellings, ranks = np.array(matches, np.int64).reshape(-1, 3).T
        senses = table.spelling_senses[spellings]
        uses = table.spelling_counts(spellings, table.group_numbers(mention.group for mention in mentions)[rows])
        usable = table.listed[senses] | (uses > 0)
        rows, ranks = rows[usable], ranks[usable]
        # The closest spelling may have been that of a training mention in the mention's own document.
        return Matches(rows, senses[usable], ranks - ranks[rows.searchsorted(rows)], uses[usable])

    def prepare(self) -> None:
        """Build or load the index now, and not at the first search."""
        _ = self._index

    def settle_queries(self, mentions: Sequence[Mention]) -> list[Mention]:
        """The mentions, with what only the aliases can decide about their abbreviations."""
        return self._qualify([self._without_false_definitions(mention) for mention in mentions])

    def _without_false_definitions(self, mention: Mention) -> Mention:
        """A doubtful long form that names no concept gives way to an alias or to a certain definition."""
        if not mention.doubt:
            return mention
        definitions, query = mention.doubt
        unknown = [short for short, long_form in definitions if not self._names_a_concept(long_form)]
        if unknown and (query != mention.text or any(map(self.spellings_of, [query, *unknown]))):
            return replace(mention, query=query, qualified=None)
        return mention

    def _names_a_concept(self, name: str) -> bool:
        """Whether it is an alias, but for a plural or, as in "mitral valve stenosis", one of three words or more."""
        words = name.split()
        shorter = [" ".join(rest) for rest in combinations(words, len(words) - 1) if len(rest) > 1]
        return any(map(self.spellings_of, [name, name.removesuffix("s"), f"{name}s", *shorter]))

    def _qualify(self, mentions: Sequence[Mention]) -> list[Mention]:
        """The mentions, with the whole name as the query where a short form's own words name no concept."""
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
        runs = zip(hashes.searchsorted(hashed), hashes.searchsorted(hashed, side="right"), strict=True)
        found = {spelling for start, end in runs for spelling in self._index["spellings"][start:end].tolist()}
        # Two keys may have one hash.
        same = {other for other in {written[spelling] for spelling in found} if other == text or keys(other) & wanted}
        return sorted((spelling for spelling in found if written[spelling] in same), reverse=True)

    def concept_of(self, spelling: int) -> int:
        return int(self.aliases.sense_concepts[self.aliases.spelling_senses[spelling]])

    @cached_property
    def _index(self) -> Arrays:
        """The hashes of all keys in ascending order, and the spelling of each: eight bytes for an alias."""
        return stored(self._bench, "spellings", self.aliases.spellings, self._build)

    def _build(self) -> Arrays:
        hashes, spellings = array("I"), array("I")
        for spelling, text in enumerate(self.aliases.spellings):
            for key in keys(text):
                hashes.append(_hash(key))
                spellings.append(spelling)
        order = np.lexsort((spellings, hashes))
        return {"hashes": np.array(hashes)[order], "spellings": np.array(spellings)[order]}

    def _of_wording(self, query: str, text: str) -> list[tuple[int, int]]:
        """The spellings that match, closest first, each with the rank of its distance."""
        matches = self._closest_first(query)
        if query != text:
            matches[:0] = [(spelling, 0) for spelling in self._agreeing_with_the_definition(text, query, matches)]
        return matches[: self._most]

    def _closest_first(self, text: str) -> list[tuple[int, int]]:
        written = {spelling: self.aliases.spellings[spelling] for spelling in self.spellings_of(text)}
        distinct = set(written.values())
        distances = {other: distance(text, other) if len(distinct) > 1 else (0, 0) for other in distinct}
        ranks = {far: rank for rank, far in enumerate(sorted(set(distances.values())))}
        return sorted(((each, ranks[distances[other]]) for each, other in written.items()), key=lambda match: match[1])

    def _agreeing_with_the_definition(self, short: str, long: str, matches: list[tuple[int, int]]) -> list[int]:
        """The terminology's matches of a mention as it is written that its long form, which has `matches`, allows.

        None is left if the long form names a concept that lacks the short form, since the document then uses it in a
        way that the terminology does not know.
        """
        table = self.aliases
        closest = [spelling for spelling, rank in self._closest_first(short) if rank == 0]
        listed = {each: self.concept_of(each) for each in closest if table.listed[table.spelling_senses[each]]}
        defined = {self.concept_of(spelling) for spelling, rank in matches if rank == 0}
        if defined and defined.isdisjoint(listed.values()):
            return []
        return [
            spelling
            for spelling, concept in listed.items()
            if concept not in defined and _agrees(table.given.concepts[concept].aliases, short, long)
        ]


def _agrees(names: Sequence[str], short: str, long: str) -> bool:
    """Whether a concept of these names, one of which is the mention as it is written, fits its long form."""
    written, expanded = _words(short), _words(long)
    if any(expanded <= _words(name) for name in names):
        return True
    # In "HIV infection", the other word vouches for the match, unless a name reads the letters in another way.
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
