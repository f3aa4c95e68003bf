"""Telling codes from words, and words from sentences, to notice a column that holds the wrong thing."""

import re
from collections.abc import Callable, Iterable
from itertools import islice

SAMPLE_ROWS = 1000
"""How many rows are looked at to judge what a column holds."""
_LONGEST_NAME = 200
_CODE = re.compile(r"(?=\S*\d)\S{1,100}")
_MISSING = {"null", "\\n", "nan", "n/a", "none", "<na>"}


def is_code(cell: str) -> bool:
    """Whether a cell has a digit and no space, as nearly all codes and ids have."""
    return bool(_CODE.fullmatch(cell[:_LONGEST_NAME]))


def is_words(cell: str) -> bool:
    """Whether a cell has words, and is not a code such as A or HTN."""
    return count_words(cell) > 0 and not is_code(cell) and (" " in cell or not cell.isupper())


def count_words(cell: str) -> int:
    """The words that have a letter and no digit, in the beginning of a cell."""
    words = cell[: 2 * _LONGEST_NAME].split()
    return sum(any(map(str.isalpha, word)) and not any(map(str.isdigit, word)) for word in words)


def is_sentence(cell: str, words: int = 5) -> bool:
    """Whether a cell has this many words, or three and a full stop, or is longer than any name."""
    return len(cell) > _LONGEST_NAME or count_words(cell) >= (3 if cell.endswith((".", "!")) else words)


def is_missing(cell: str) -> bool:
    """Whether a cell is empty, or holds what a database or pandas writes for an empty one."""
    return not cell or cell.lower() in _MISSING


def mostly(test: Callable[[str], object], cells: Iterable[str]) -> bool:
    """Whether over half of the first cells that are not empty pass a test."""
    passed = [bool(test(cell)) for cell in islice(filter(None, cells), SAMPLE_ROWS)]
    return sum(passed) > len(passed) / 2


def are_swapped(codes: Iterable[str], names: Iterable[str]) -> bool:
    """Whether a column of codes holds words while the column of their names holds codes."""
    return mostly(is_words, codes) and mostly(is_code, names)
