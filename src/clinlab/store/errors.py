"""The error that users see."""

from collections.abc import Iterable
from difflib import get_close_matches


class ClinlabError(Exception):
    """A problem that the user can fix. The message names the cause and the fix, and never quotes a note."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to a mistyped one, or else lists them all."""
    names = sorted(known)
    nearest = get_close_matches(word.lower(), names, n=1) or get_close_matches(word, names, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(names)}."
