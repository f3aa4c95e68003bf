"""Keeping the subtrees that kb.roots names, and giving each concept its parents among those that are kept."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path

from clinlab.core.errors import ClinlabError
from clinlab.terminology.concepts import Concept, ConceptCollector, Terminology
from clinlab.terminology.hierarchy import Parents, nearest_kept, subtrees


def select_concepts(collector: ConceptCollector, roots: Sequence[str] | None, path: Path) -> list[Concept]:
    """The collector's concepts with their parents: all of them, or the roots and those below them."""
    concepts = list(collector.concepts())
    if not concepts or not (roots or collector.parents):
        return concepts
    whole = Terminology(concepts)
    parents = _with_main_ids(collector, whole)
    if roots:
        inside = subtrees(_find_roots(roots, whole, parents, path), parents)
        concepts = [concept for concept in concepts if concept.id in inside]
        collector.left_out["concepts_outside_the_roots"] = len(whole.concepts) - len(concepts)
        parents = {code: parents[code] for code in inside if code in parents}
    # Each parent is the very string that is its concept's id, so a million links cost no further strings.
    kept = {concept.id: concept.id for concept in concepts}
    for place, concept in enumerate(concepts):
        if above := nearest_kept(concept.id, parents, kept):
            concepts[place] = replace(concept, parents=tuple(kept[code] for code in above))
    return concepts


def _with_main_ids(collector: ConceptCollector, whole: Terminology) -> Parents:
    """The hierarchy, in which a parent may have been written in another spelling or by a retired code."""
    parents = collector.parents

    @cache
    def main_id(code: str) -> str:
        return whole.resolve(code) or code

    for code, above in parents.items():
        if not all(other in parents or other in whole.positions for other in above):
            parents[code] = tuple(other if other in parents else main_id(other) for other in above)
    return parents


def _find_roots(roots: Sequence[str], whole: Terminology, parents: Parents, path: Path) -> list[str]:
    """A root may be a code that is no concept itself, such as one that kb.where leaves out."""
    if not any(parents.values()):
        raise ClinlabError(
            f"kb.roots needs a hierarchy, and {path} gives no concept a parent. Unset kb.roots, or give a whole "
            "release, or a table with a column of parents."
        )
    found = {root: root if root in parents else whole.resolve(root) for root in roots}
    if not all(found.values()):
        codes = {*parents, *chain.from_iterable(parents.values())}
        others = Terminology([Concept(code, "") for code in codes if code not in whole.positions])
        found = {root: code or others.resolve(root) for root, code in found.items()}
    for root, code in found.items():
        if code is None:
            raise ClinlabError(f"kb.roots names {root}, which is no current code of {path}. {_advice(root, whole)}")
    return list(filter(None, found.values()))


def _advice(root: str, whole: Terminology) -> str:
    name = root.casefold()
    if named := next((concept for concept in whole.concepts if concept.name.casefold() == name), None):
        return f"Give the code of that name: {named.id}."
    example = whole.concepts[0]
    return f"Give codes as it writes them, such as {example.id} for {example.name}."
