"""The one spelling under which an alias or a query is searched."""

import unicodedata


def normalise(text: str, lowercase: bool = True) -> str:
    """Composed accents and single spaces, so that strings which look the same are encoded once and match exactly."""
    tidy = " ".join(unicodedata.normalize("NFC", text).split())
    return tidy.lower() if lowercase else tidy
