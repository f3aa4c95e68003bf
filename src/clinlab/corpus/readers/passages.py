"""One text from passages that each say where they begin, as in BioC and BigBio."""

from collections.abc import Iterable

from clinlab.corpus.sources import check_size
from clinlab.corpus.text import MAX_LINE_LENGTH


def lay_out(passages: Iterable[tuple[int, str]], where: str) -> str:
    """Each passage at its offset, with spaces between. One whose place is taken follows the passage before it."""
    parts: list[str] = []
    length = 0
    for offset, text in sorted(passages, key=lambda passage: passage[0]):
        check_size(offset, MAX_LINE_LENGTH, f"{where}: a passage's offset")
        gap = offset - length if offset >= length else 1
        parts += [" " * gap, text]
        length += gap + len(text)
    return "".join(parts)
