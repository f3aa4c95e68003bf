"""Keeping what is worked out from the aliases' spelling, which takes seconds for a million of them."""

from collections.abc import Callable
from pathlib import Path

from clinlab.linking.index_store import Arrays, IndexStore

_SPELLING_RULES = 2
"""Raise it when `normalise` or `spelling` comes to give other results."""


def stored(index_store: IndexStore, name: str, key: object, compute: Callable[[], Arrays]) -> Arrays:
    """As `Workbench.index`, but a model folder that lacks the file does without it, since it has the aliases."""
    if isinstance(index_store.source, Path) and not any(index_store.source.glob(f"{name}.*")):
        return compute()
    return index_store.index(name, (_SPELLING_RULES, key), compute)
