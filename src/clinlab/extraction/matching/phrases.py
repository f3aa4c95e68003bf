"""Describing phrases by a few numbers, so that a mention is compared with an alias without reading either again."""

import numpy as np
from numpy.typing import NDArray

from clinlab.extraction.matching.arrays import combined, expand
from clinlab.extraction.matching.lexicon import NUMBER, RELATION
from clinlab.extraction.matching.tokens import EVERYDAY, PUNCTUATION, Ints, TokenizedTexts

MAX_WORDS = 16
"""A longer alias is not looked for."""

PHRASE = np.dtype(
    [
        # Hashes. Two phrases have the same one if they have the same ...
        ("key", "<u8"),  # families, in any order
        ("order", "<u8"),  # families, in order
        ("singulars", "<u8"),  # words in order, apart from plurals
        ("spelling", "<u8"),  # words in order
        ("relations", "<u8"),  # word after each "to" or "without"; 0 if there is none
        ("before_numbers", "<u8"),  # word before each number
        ("after_numbers", "<u8"),  # word after each number
        ("punctuation", "<u2"),  # a bit for each word that has punctuation before it
        ("gaps", "<u2"),  # all that lies between its words
        ("words", "u1"),
        ("frequency", "u1"),  # of its rarest word
        ("capitals", "?"),  # whether a word is written as a short form
        ("everyday_capitals", "?"),  # whether an everyday word is, as in "CHARGE syndrome"
    ]
)
Phrases = NDArray[np.void]


def describe(tokens: TokenizedTexts, pieces: Ints) -> Phrases:
    """The PHRASE of each row of `pieces`, which holds four word numbers: the start and the end of two pieces.

    The second piece is empty in a continuous phrase.
    """
    phrases = np.zeros(len(pieces), PHRASE)
    if not len(pieces):
        return phrases
    start, gap_start, gap_end, end = pieces.T
    lengths = gap_start - start + end - gap_end
    rows, ranks = expand(np.zeros_like(lengths), lengths)
    places = start[rows] + ranks
    places += (places >= gap_start[rows]) * (gap_end - gap_start)[rows]
    firsts = np.cumsum(lengths) - lengths

    words = tokens.words.take(places)
    family, traits = words["family"], words["traits"]
    previous = np.where(ranks > 0, np.roll(family, 1), np.uint64(0))
    following = np.where(ranks < lengths[rows] - 1, np.roll(family, -1), np.uint64(0))
    is_number, with_following = (traits & NUMBER) > 0, combined(family, following)
    weights = combined(ranks, ranks) | np.uint64(1)
    gaps = tokens.gaps[places] * ((ranks > 0) & (places == np.roll(places, 1) + 1))
    sums = {
        "key": family,
        "order": family * weights,
        "singulars": words["singular"] * weights,
        "spelling": words["spelling"] * weights,
        "relations": with_following * following * ((traits & RELATION) > 0),
        "before_numbers": combined(previous, family) * family * is_number,
        "after_numbers": with_following * family * is_number,
        "punctuation": ((gaps & PUNCTUATION) > 0) << ranks,
    }
    for name, values in sums.items():
        phrases[name] = np.add.reduceat(values, firsts)
    capitals = tokens.in_capitals[places]
    is_long = tokens.ends[places] - tokens.starts[places] > 2
    phrases["gaps"] = np.bitwise_or.reduceat(gaps, firsts)
    phrases["words"] = lengths
    phrases["frequency"] = np.minimum.reduceat(words["frequency"], firsts)
    phrases["capitals"] = np.logical_or.reduceat(capitals, firsts)
    phrases["everyday_capitals"] = np.logical_or.reduceat(capitals & is_long & (words["frequency"] >= EVERYDAY), firsts)
    return phrases


def continuous(starts: Ints, ends: Ints) -> Ints:
    """The rows of `pieces` for continuous phrases."""
    return np.column_stack([starts, ends, ends, ends])
