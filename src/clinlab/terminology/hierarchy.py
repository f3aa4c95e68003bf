"""Walking an is-a hierarchy, which may have cycles and chains of any length."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence

Parents = Mapping[str, Sequence[str]]
"""The codes directly above each code."""


def reachable(starts: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> list[str]:
    """These codes and all that can be reached from them, each once, the nearest first."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for code in found:
        for other in neighbours(code):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found


def subtrees(roots: Iterable[str], parents: Parents) -> set[str]:
    """The roots and all the codes below them."""
    children = defaultdict(list)
    for code, above in parents.items():
        for parent in above:
            children[parent].append(code)
    return set(reachable(roots, lambda code: children.get(code, ())))


def nearest_kept(code: str, parents: dict[str, tuple[str, ...]], kept: Container[str]) -> tuple[str, ...]:
    """A code's parents. One that is not kept gives way to its own parents, so that what is above stays above.

    The way up from such a parent is shortened in `parents`, so that its other children need not walk it again.
    """
    own = parents.get(code, ())
    if len(own) == 1 and own[0] in kept and own[0] != code:
        return own
    for parent in own:
        if parent not in kept and parent in parents:
            parents[parent] = _first_kept(parent, parents, kept)
    return _first_kept(code, parents, kept)


def _first_kept(code: str, parents: Parents, kept: Container[str]) -> tuple[str, ...]:
    above = reachable(parents.get(code, ()), lambda other: () if other in kept else parents.get(other, ()))
    return tuple(other for other in above if other in kept and other != code)
