"""Keeping the subtrees that kb.roots names, and giving each concept its parents among those that are kept."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain
from pathlib import Path

from clinlab.core.errors import ClinlabError
from clinlab.terminology.codes import CATEGORY_RANGE, is_in_range
from clinlab.terminology.concepts import Concept, ConceptCollector, Terminology
from clinlab.terminology.hierarchy import Parents, nearest_kept, subtrees
from clinlab.terminology.row_filter import NOT_CHOSEN, RowFilter, Where


def select_by_type(collector: ConceptCollector, concepts: list[Concept], where: Where, path: Path) -> list[Concept]:
    """Apply kb.where to a format that has no columns. The type is all that its concepts can be chosen by."""
    rows = RowFilter(where, ["type"], path)
    chosen = [concept for concept in concepts if rows.keeps({"type": concept.types}.__getitem__)]
    rows.check()
    collector.left_out[NOT_CHOSEN] += len(concepts) - len(chosen)
    return chosen


def select_subtrees(
    collector: ConceptCollector, concepts: list[Concept], roots: Sequence[str] | None, path: Path
) -> list[Concept]:
    """The concepts with their parents: all of them, or the roots and those below them."""
    if not concepts or not (roots or collector.parents):
        return concepts
    parents = collector.parents
    if not parents:
        raise ClinlabError(
            f"kb.roots needs a hierarchy, and {path} gives no concept a parent. Unset kb.roots, or give a whole "
            "release, or a table with a column of parents."
        )
    codes = _HierarchyCodes(concepts, parents)
    if not collector.has_exact_parents:
        main_id = cache(lambda code: codes.find(code) or code)
        parents.update({code: tuple(map(main_id, above)) for code, above in parents.items()})
        if roots:
            _refuse_parents_of_another_kind(concepts, parents, roots, path)
    if roots:
        inside = subtrees(chain.from_iterable(codes.of_root(root, path) for root in roots), parents)
        count, concepts = len(concepts), [concept for concept in concepts if concept.id in inside]
        collector.left_out["concepts_outside_the_roots"] = count - len(concepts)
        parents = {code: parents[code] for code in inside if code in parents}
    kept = {concept.id for concept in concepts}
    for place, concept in enumerate(concepts):
        if above := nearest_kept(concept.id, parents, kept):
            concepts[place] = replace(concept, parents=above)
    return concepts


def _refuse_parents_of_another_kind(
    concepts: Sequence[Concept], parents: Parents, roots: Sequence[str], path: Path
) -> None:
    """If the parents are names or row numbers, a root would be kept without anything below it."""
    above = set(chain.from_iterable(parents.values()))
    if above.isdisjoint(chain(roots, parents, (concept.id for concept in concepts))):
        raise ClinlabError(
            f"kb.roots needs a hierarchy, and the parents in {path}, such as {min(above)}, are none of its codes. "
            "Write each parent as its code, or set kb.columns.parents to the column that does."
        )


class _HierarchyCodes:
    """Finds a code in any spelling, also where it is no concept itself, such as one that kb.where leaves out."""

    def __init__(self, concepts: Sequence[Concept], parents: Parents) -> None:
        self._kept, self._parents = Terminology(concepts), parents

    def find(self, code: str) -> str | None:
        # pandas writes 12 as 12.0 in a column with an empty cell, which a column of parents nearly always has.
        for spelling in (code, code.removesuffix(".0") if code[:1].isdigit() else code):
            if spelling in self._parents or spelling in self._kept.positions:
                return spelling
        return self._kept.resolve(code) or self._left_out.resolve(code)

    def of_root(self, root: str, path: Path) -> list[str]:
        """A root is one code, or a range of ICD-10's categories."""
        if (code := self.find(root)) and f"{code}.0" != root:
            return [code]
        if ends := CATEGORY_RANGE.fullmatch(root.upper()):
            codes = chain(self._kept.positions, self._left_out.positions)
            if within := [code for code in codes if is_in_range(code, ends[1], ends[2])]:
                return within
        raise ClinlabError(f"kb.roots names {root}, which is no current code of {path}. {self._advice(root)}")

    @cached_property
    def _left_out(self) -> Terminology:
        # A parent without a row of its own may only be another spelling of a code that has one.
        with_rows = Terminology([Concept(code, "") for code in self._parents if code not in self._kept.positions])
        tops = set(chain.from_iterable(self._parents.values())).difference(self._parents, self._kept.positions)
        others = [code for code in sorted(tops) if not (self._kept.resolve(code) or with_rows.resolve(code))]
        return Terminology([*with_rows.concepts, *(Concept(code, "") for code in others)])

    def _advice(self, root: str) -> str:
        name, concepts = root.casefold(), self._kept.concepts
        if named := next((concept for concept in concepts if concept.name.casefold() == name), None):
            return f"Give the code of that name: {named.id}."
        return f"Give codes as it writes them, such as {concepts[0].id} for {concepts[0].name}."
