"""Learning which words are forms of one word, where a stemmer does not see it: "cerebellum" and "cerebellar"."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from clinlab.extraction.matching.aliases import AnalysedAliases
from clinlab.extraction.matching.arrays import combined, first_of_each
from clinlab.extraction.matching.lexicon import MAX_ENDING, MIN_ROOT, hash_of, singular_of
from clinlab.extraction.matching.substitutions import AliasParts, count_outcomes, interchanged, parts_of
from clinlab.terminology.concepts import Terminology

Pair = tuple[str, str]

_MIN_UNRELATED_USES, _WEIGHT_OF_A_RELATED_USE = 4, 2
_MIN_EXAMPLES = 3
"""A pair of endings is used for other words if this many pairs of words show it."""
_MIN_AGREEMENT = 0.9
_SMALL_DIFFERENCE = 5
"""Two words whose endings have more letters between them need the support of two concepts."""


def learn_families(
    aliases: AnalysedAliases, stems: Mapping[str, str], known_endings: Iterable[Pair]
) -> tuple[dict[str, str], dict[str, list[str]]]:
    """The family of each stem, and for each ending those that may replace it. `stems` has each word of an alias."""
    parts = parts_of(aliases, (1,))
    seen = _seen_pairs(aliases, parts, stems)
    examples = Counter(_endings(*pair) for pair in seen)
    known = {pair for one, other in known_endings for pair in ((one, other), (other, one))}
    endings = known | {pair for pair, count in examples.items() if count >= _MIN_EXAMPLES}

    guessed = _pairs_with(endings, stems)
    pairs = sorted(pair for pair in seen | guessed.keys() if stems[pair[0]] != stems[pair[1]])
    old, new = (np.array([hash_of(stems[pair[side]]) for pair in pairs], np.uint64) for side in (0, 1))
    support, conflicts = count_outcomes(aliases, parts, old, new)
    refuted = {pair for pair, is_refuted in zip(pairs, 4 * conflicts > support, strict=True) if is_refuted}
    refuted |= {(other, one) for one, other in refuted}
    # "-itis" and "-osis" are sometimes synonyms, but more often they name different diseases.
    against = Counter(guessed[pair] for pair in refuted if pair in guessed)
    endings = known | {each for each in endings if examples[each] >= _MIN_AGREEMENT * (examples[each] + against[each])}

    accepted = [
        pair
        for pair, count in zip(pairs, support.tolist(), strict=True)
        if pair not in refuted
        and (
            guessed.get(pair) in endings or count > 1 or (count and len("".join(_endings(*pair))) <= _SMALL_DIFFERENCE)
        )
    ]
    families = _merged(set(stems.values()), [(stems[one], stems[other]) for one, other in accepted])
    return families, _by_first(endings)


def find_dependent_words(aliases: AnalysedAliases, terminology: Terminology, words: Iterable[str]) -> list[str]:
    """The singulars that are in the family of a one-word alias, but mostly occur in the aliases of unrelated concepts.

    "Neutrophil" is one, because few aliases with it lie below neutrophilia. Most with "spastic" lie below spasticity.
    """
    ids, parts = [concept.id for concept in terminology.concepts], parts_of(aliases, (1,))
    concepts, singulars = aliases.concepts[parts.aliases], aliases.tokens.words["singular"][parts.starts]
    is_alone = aliases.lengths[parts.aliases] == 1
    named = dict(zip(parts.hashes[is_alone].tolist(), concepts[is_alone].tolist(), strict=True))
    uses = np.flatnonzero(np.isin(parts.hashes, parts.hashes[is_alone]) & ~np.isin(singulars, singulars[is_alone]))
    uses = uses[first_of_each(combined(singulars[uses], concepts[uses]))]
    balance: Counter[int] = Counter()
    for singular, family, concept in zip(
        *(each[uses].tolist() for each in (singulars, parts.hashes, concepts)), strict=True
    ):
        is_below = concept == named[family] or (
            terminology.has_hierarchy and ids[named[family]] in terminology.ancestors(ids[concept])
        )
        balance[singular] += -_WEIGHT_OF_A_RELATED_USE if is_below else 1
    return sorted({each for each in map(singular_of, words) if balance[hash_of(each)] >= _MIN_UNRELATED_USES})


def _seen_pairs(aliases: AnalysedAliases, parts: AliasParts, words: Iterable[str]) -> set[Pair]:
    """The words with a common root that replace each other in the aliases of one concept."""
    words = sorted(words, key=hash_of)
    hashes, roots = (np.array([hash_of(word[:length]) for word in words], np.uint64) for length in (None, MIN_ROOT))
    numbers = np.searchsorted(hashes, aliases.tokens.words["spelling"][parts.starts])
    first, second = (numbers[each] for each in interchanged(aliases, parts))
    alike = roots[first] == roots[second]
    pairs = {(words[one], words[other]) for one, other in zip(first[alike], second[alike], strict=True)}
    return {pair for pair in pairs if _have_one_root(*pair)}


def _have_one_root(one: str, other: str) -> bool:
    endings = _endings(one, other)
    root, longest = len(one) - len(endings[0]), max(map(len, endings))
    return root >= MIN_ROOT and longest <= min(MAX_ENDING, root) and (one + other).isalpha()


def _endings(one: str, other: str) -> Pair:
    root = 0
    while root < len(one) and one[root] == other[root : root + 1]:
        root += 1
    return one[root:], other[root:]


def _pairs_with(endings: Iterable[Pair], words: Mapping[str, str]) -> dict[Pair, Pair]:
    """The pairs of words that differ by one of these pairs of endings, each with that pair."""
    others = _by_first(endings)
    return {
        (word, word[:cut] + ending): (word[cut:], ending)
        for word in words
        for cut in range(max(MIN_ROOT + 1, len(word) - MAX_ENDING), len(word) + 1)
        for ending in others.get(word[cut:], ())
        if word[:cut] + ending in words
    }


def _by_first(pairs: Iterable[Pair]) -> dict[str, list[str]]:
    seconds = defaultdict(list)
    for first, second in sorted(pairs):
        seconds[first].append(second)
    return dict(seconds)


def _merged(stems: Iterable[str], pairs: Iterable[Pair]) -> dict[str, str]:
    """For each stem, the first of all those to which pairs connect it."""
    from scipy.cluster.hierarchy import DisjointSet

    families = DisjointSet(sorted(stems))
    for pair in pairs:
        families.merge(*pair)
    return {stem: min(family) for family in families.subsets() for stem in sorted(family)}
