"""Further keys for each alias: with one or two substitutions, or without one of its inner words."""

from typing import NamedTuple

import numpy as np

from clinlab.extraction.matching.aliases import AnalysedAliases
from clinlab.extraction.matching.arrays import combined, first_of_each, is_among, join, rank_in_run
from clinlab.extraction.matching.index import Floats
from clinlab.extraction.matching.substitutions import (
    LONGEST_PART,
    AliasParts,
    Substitutions,
    apply_rules,
    count_concepts,
    learn_substitutions,
    parts_of,
)
from clinlab.extraction.matching.tokens import HYPHEN, Hashes, Ints, Mask
from clinlab.terminology.concepts import Terminology

_RELIABLE, _MOST_PAIRED, _MOST_PAIRED_IN_ALL = 0.6, 8, 1_000_000
"""Substitutions are combined in pairs if they are this reliable, and only the best few of each alias."""
_WELL_SUPPORTED = 5
"""A rule that this many concepts follow may put in the name of another, as "carcinoma" for "cancer" does."""
_RELIABILITY_OF_AN_OMISSION = 0.4
_MORE_USES_OF_AN_OMITTED_WORD = 5
_MOST_USES, _MOST_USES_IF_SHORTER = 4, 1
"""Words that occur in the aliases of more concepts than this, as "spinal cord" does, are too vague to name one."""


class Variants(NamedTuple):
    """Keys, each with the alias from which it was made."""

    keys: Hashes
    aliases: Ints
    reliability: Floats
    is_shorter: Mask


def make_variants(
    aliases: AnalysedAliases, terminology: Terminology, *, substitutions: bool, omissions: bool
) -> Variants:
    """The variants that no alias has already, with the most reliable one for each concept and key."""
    made = [
        *(_substituted(aliases, terminology) if substitutions else ()),
        *([_without_an_inner_word(aliases)] if omissions else ()),
    ]
    variants = Variants(*map(np.concatenate, zip(*made, strict=True)))
    uses = count_concepts(aliases, parts_of(aliases, range(1, LONGEST_PART + 1), without=0), variants.keys)
    is_specific = uses <= np.where(variants.is_shorter, _MOST_USES_IF_SHORTER, _MOST_USES)
    kept = np.flatnonzero(is_specific & ~is_among(variants.keys, aliases.sorted_keys))
    kept = kept[np.argsort(-variants.reliability[kept], kind="stable")]
    kept = kept[first_of_each(combined(aliases.concepts[variants.aliases[kept]], variants.keys[kept]))]
    return Variants._make(column[kept] for column in variants)


def _substituted(aliases: AnalysedAliases, terminology: Terminology) -> tuple[Variants, Variants]:
    """The variants with one substitution, and those with two."""
    parts = parts_of(aliases, range(LONGEST_PART + 1))
    rules = learn_substitutions(aliases, parts)
    places, used, keys = apply_rules(aliases, parts, rules.old, rules.new)
    concepts = aliases.concepts[parts.aliases[places]]
    safe = ~_brings_in_another_concept(aliases, terminology, concepts, rules, used)
    places, used, keys = places[safe], used[safe], keys[safe]
    replaced = AliasParts._make(column[places] for column in parts)
    # A rule was learnt among other words, so some must stay. A removal needs two: "Down syndrome" is not "down".
    needed = replaced.lengths + (rules.new[used] == 0)
    single = Variants(keys, replaced.aliases, rules.reliability[used], rules.shortens[used])
    has_context = aliases.lengths[single.aliases] > needed

    best = np.flatnonzero(has_context & (single.reliability >= _RELIABLE))
    best = best[np.argsort(-single.reliability[best], kind="stable")[:_MOST_PAIRED_IN_ALL]]
    best = best[np.lexsort((-single.reliability[best], single.aliases[best]))]
    best = best[rank_in_run(single.aliases[best]) < _MOST_PAIRED]
    first, second = (best[each] for each in join(single.aliases[best], single.aliases[best]))
    fits = replaced.starts[first] + replaced.lengths[first] <= replaced.starts[second]
    fits &= aliases.lengths[single.aliases[first]] > needed[first] + needed[second]
    first, second = first[fits], second[fits]
    double = Variants(
        keys[first] + keys[second] - aliases.keys[single.aliases[first]],
        single.aliases[first],
        single.reliability[first] * single.reliability[second],
        single.is_shorter[first] | single.is_shorter[second],
    )
    return Variants._make(column[has_context] for column in single), double


def _brings_in_another_concept(
    aliases: AnalysedAliases, terminology: Terminology, concepts: Ints, rules: Substitutions, used: Ints
) -> Mask:
    """Whether each use of a weak rule puts in a whole alias of a concept that is not above the changed alias's own.

    The text then names that concept exactly: "leg cellulitis" is cellulitis, and no variant of "leg edema".
    """
    whole = aliases.distinct[np.argsort(aliases.keys[aliases.distinct])]
    naming, named = join(rules.new, aliases.keys[whole])
    named = aliases.concepts[whole[named]]
    # Two aliases of one concept may replace each other anywhere.
    are_synonyms = is_among(combined(named, rules.old[naming]), aliases.sorted_concept_keys)
    doubtful = ~np.isin(naming, naming[are_synonyms]) & (rules.support[naming] < _WELL_SUPPORTED)
    uses, places = join(used, naming[doubtful])
    ids = [concept.id for concept in terminology.concepts]
    pairs = zip(concepts[uses].tolist(), named[doubtful][places].tolist(), strict=True)
    is_above = np.array([ids[other] in terminology.ancestors(ids[own]) for own, other in pairs], bool)
    found = np.zeros(len(used), bool)
    found[uses] = True
    found[uses[is_above]] = False
    return found


def _without_an_inner_word(aliases: AnalysedAliases) -> Variants:
    """Such as "elevated sedimentation rate" for "elevated erythrocyte sedimentation rate"."""
    parts = parts_of(aliases, (1,))
    ranks = parts.starts - aliases.starts[parts.aliases]
    # In an inverted alias, or in one with "of", an inner word may be the one that names the finding.
    is_plain = (aliases.phrases["gaps"][parts.aliases] | HYPHEN) == HYPHEN
    # A much more specific word must stay, or "congenital hip anomaly" would become "congenital anomaly".
    uses, fewest = count_concepts(aliases, parts, parts.hashes), np.full(len(aliases.keys), np.inf)
    np.minimum.at(fewest, parts.aliases, uses)
    says_little = uses >= _MORE_USES_OF_AN_OMITTED_WORD * fewest[parts.aliases]
    inner = np.flatnonzero(is_plain & says_little & (ranks > 0) & (ranks < aliases.lengths[parts.aliases] - 1))
    sources = parts.aliases[inner]
    reliability = np.full(len(inner), _RELIABILITY_OF_AN_OMISSION)
    return Variants(aliases.keys[sources] - parts.hashes[inner], sources, reliability, np.ones(len(inner), bool))
