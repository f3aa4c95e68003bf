"""The strings that are looked for: a terminology's aliases, and shorter forms of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clinlab.extraction.matching.arrays import combined, first_of_each
from clinlab.extraction.matching.compounds import Compounds
from clinlab.extraction.matching.lexicon import Lexicon
from clinlab.extraction.matching.phrases import MAX_WORDS, continuous, describe
from clinlab.extraction.matching.shorter_forms import shorter_forms
from clinlab.extraction.matching.tokens import Hashes, Ints, tokenize
from clinlab.terminology.concepts import Terminology

# The bits of an alias's `traits`.
PREFERRED, SHORTENED, SHORT_FORM, IN_CAPITALS, IN_ORDER, GENERIC = (1 << bit for bit in range(6))
"""A SHORT_FORM is all an abbreviation. An alias IN_CAPITALS has a word that must be written in capitals.

One IN_ORDER has a compound split or joined, so "heart burn" is heartburn but "burn of the heart" is not.
"""

_LONGEST_SHORT_FORM = 6


@dataclass(frozen=True)
class AliasList:
    """Each alias's text, concept and traits."""

    texts: Sequence[str]
    concepts: Ints
    traits: Ints


def list_aliases(terminology: Terminology, language: str, annotated: Mapping[str, Sequence[str]]) -> AliasList:
    """`annotated` gives further aliases for a concept's id."""
    shorter = shorter_forms(terminology, language)
    names = [concept.name for concept in terminology.concepts]
    house_style = 2 * sum(map(str.isupper, names)) > len(names)

    compounds = Compounds((alias for concept in terminology.concepts for alias in concept.aliases), language)

    def aliases() -> Iterator[tuple[str, int, int]]:
        for position, concept in enumerate(terminology.concepts):
            traits = dict.fromkeys(concept.aliases, 0) | {concept.name: PREFERRED}
            for text in annotated.get(concept.id, ()):
                traits.setdefault(text, 0)
            for text in shorter[position]:
                traits.setdefault(text, SHORTENED)
            for text in concept.aliases:
                for other in compounds.other_spellings(text):
                    traits.setdefault(other, IN_ORDER)
            for text, own in traits.items():
                is_a_name = text == concept.name or own == SHORTENED
                yield text, position, own | SHORT_FORM * _is_a_short_form(text, is_a_name, house_style)

    rows = list(aliases())
    concepts, traits = (np.array([row[column] for row in rows], np.int64) for column in (1, 2))
    return AliasList([row[0] for row in rows], concepts, traits)


def _is_a_short_form(alias: str, is_a_name: bool, house_style: bool) -> bool:
    """Whether it is like "ALL", "AFib" or "C3", and not like the name "OBESITY"."""
    if len(alias) > 2 * _LONGEST_SHORT_FORM or alias.islower():
        return False
    letters = "".join(filter(str.isalpha, alias))
    if not 0 < len(letters) <= _LONGEST_SHORT_FORM:
        return False
    if is_a_name and alias.isalpha() and alias.isupper():
        return len(letters) <= (3 if house_style else 5)
    return letters.isupper() or (" " not in alias and "-" not in alias and not letters[1:].islower())


class AnalysedAliases:
    """The aliases that can be looked for, cut into words. Each array has one item for each of them."""

    def __init__(self, aliases: AliasList, lexicon: Lexicon) -> None:
        self.tokens = tokens = tokenize(aliases.texts, lexicon)
        bounds = np.append(np.searchsorted(tokens.starts, tokens.text_starts), len(tokens))
        lengths = np.diff(bounds)
        self.rows = np.flatnonzero((lengths > 0) & (lengths <= MAX_WORDS))
        """The place of each in the AliasList."""
        self.starts, self.lengths = bounds[self.rows], lengths[self.rows]
        self.phrases = describe(tokens, continuous(self.starts, self.starts + self.lengths))
        self.keys: Hashes = self.phrases["key"].copy()
        self.concepts, self.traits = aliases.concepts[self.rows], aliases.traits[self.rows]
        for place in np.flatnonzero(self.phrases["everyday_capitals"]).tolist():
            self.traits[place] |= IN_CAPITALS * (not aliases.texts[self.rows[place]].isupper())

    @cached_property
    def distinct(self) -> Ints:
        """One alias for each set of words that a concept has, without short forms and the aliases that we made."""
        full = np.flatnonzero((self.traits & (SHORT_FORM | SHORTENED | IN_ORDER)) == 0)
        return full[first_of_each(combined(self.concepts[full], self.keys[full]))]

    @cached_property
    def sorted_keys(self) -> Hashes:
        return np.sort(self.keys[self.distinct])

    @cached_property
    def sorted_concept_keys(self) -> Hashes:
        """A hash of each concept with each of its keys."""
        return np.sort(combined(self.concepts[self.distinct], self.keys[self.distinct]))
