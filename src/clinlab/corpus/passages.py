"""One text from passages that each say where they begin, as in BioC and BigBio."""

from collections.abc import Sequence
from typing import NamedTuple

from clinlab.core.errors import ClinlabError

MAX_PADDING = 2**24
"""The most characters that offsets may leave empty between passages, beyond ten for each character of text."""
_PADDING_PER_CHARACTER = 10


class JoinedPassages(NamedTuple):
    """A document's text, put together from its passages."""

    text: str
    places: list[int]
    """Where each passage begins in the text, in the order in which they were given."""
    padding: int


def lay_out(passages: Sequence[tuple[int, str]], where: str) -> JoinedPassages:
    """Each passage at its offset, with spaces between. A passage that would overlap another is put after it."""
    order = sorted(range(len(passages)), key=lambda number: passages[number][0])
    places, gaps = [0] * len(passages), [0] * len(passages)
    length = 0
    for number in order:
        offset, text = passages[number]
        if offset < 0:
            raise ClinlabError(f"{where}: a passage has a negative offset. Export the file again.")
        gaps[number] = offset - length if offset >= length else 1
        places[number] = length + gaps[number]
        length = places[number] + len(text)
    check_padding(sum(gaps), length, where)
    return JoinedPassages("".join(" " * gaps[number] + passages[number][1] for number in order), places, sum(gaps))


def check_padding(padding: int, length: int, where: object) -> None:
    """A small file with large offsets would otherwise fill the memory with spaces."""
    if padding > MAX_PADDING + _PADDING_PER_CHARACTER * (length - padding):
        raise ClinlabError(
            f"{where}: the passages' offsets lie far beyond their texts, and leave more than the limit of "
            f"{MAX_PADDING:,} characters empty. An offset must count from the start of its own document."
        )
