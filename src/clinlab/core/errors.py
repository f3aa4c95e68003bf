"""The error that users see."""

from collections.abc import Iterable
from difflib import get_close_matches
from errno import EDQUOT, EFBIG, ENOSPC

NO_ROOM = (ENOSPC, EDQUOT, EFBIG)


class ClinlabError(Exception):
    """A problem that the user can fix. The message names the cause and the fix, and never quotes a note."""


def suggest(word: str, known: Iterable[str], prefix: str = "") -> str:
    """A sentence that offers the known name nearest to a mistyped one, or else lists them all."""
    names = sorted(known)
    nearest = get_close_matches(word.lower(), names, n=1) or get_close_matches(word, names, n=1)
    return f"Did you mean {prefix}{nearest[0]}?" if nearest else f"Choose from: {', '.join(names)}."


def describe_os_error(error: OSError) -> str:
    """The message for a file that the system would not read or write."""
    place = f"{error.filename}: " if error.filename else ""
    fix = "Free some space (see `clinlab cache`)" if error.errno in NO_ROOM else "Check the path and its rights"
    return f"{place}{error.strerror or error}. {fix}, then give the command again."
