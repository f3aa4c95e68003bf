"""The Classification Markup Language (ClaML), in which the WHO and national bodies publish ICD-10, OPS and others."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from clinlab.core.errors import ClinlabError
from clinlab.corpus.readers.base import Match
from clinlab.corpus.sources import SourceFile
from clinlab.terminology.codes import CATEGORY
from clinlab.terminology.concepts import ConceptCollector
from clinlab.terminology.hierarchy import Parents, reachable
from clinlab.terminology.readers._classifications import ClassCollector, with_plain_forms
from clinlab.terminology.readers._releases import ReleaseFiles, ReleaseReader
from clinlab.terminology.readers._xml import Element, has_root, parse_xml
from clinlab.terminology.row_filter import Cell
from clinlab.terminology.settings import TerminologySettings

_ROOT = "ClaML"
# Other modifiers, such as the qualifiers of ICF (xxx.0), are not added to the end of a code.
_CODE_ENDING = re.compile(r"\.?[0-9A-Za-z]{1,2}")
_EMPTY_BRACKETS = re.compile(r"\([\s,;+*†-]*\)")
_INLINE = ("Term", "b", "i", "em", "strong", "sub", "sup", "span")
_MOST_MODIFIED_CODES = 1_000_000


@dataclass(frozen=True)
class _ModifierClass:
    """One ending that a modifier can add to a code."""

    modifier: str
    ending: str
    name: str
    not_after: frozenset[str]
    """The endings that it cannot follow, each as "modifier ending"."""
    cells: Mapping[str, Cell]


@dataclass(frozen=True)
class _Code:
    """A class of the file, or a code that modifiers have made of one."""

    code: str
    name: str
    cells: Mapping[str, Cell]
    parent: str = ""
    last_ending: str = ""


class ClamlReader(ReleaseReader):
    """Reads each class with its title and inclusion terms, and the longer codes that its modifiers make."""

    kind = "claml"
    suffixes = release_suffixes = (".xml", ".claml")
    main_role = "classes"
    main_file = "ClaML file"

    def recognise(self, file: SourceFile, named: str) -> Match:
        return Match.CERTAIN if has_root(file, _ROOT) else Match.NO

    def by_role(self, files: Iterable[SourceFile], path: Path) -> ReleaseFiles:
        found = [file for file in files if has_root(file, _ROOT)]
        return {self.main_role: found} if found else {}

    def read(self, path: Path, settings: TerminologySettings) -> ConceptCollector:
        source = self.only_file(path)
        root = parse_xml(source, _ROOT)
        elements = {_code_of(element, source): element for element in root.iterchildren("Class")}
        parents = _parents(elements, source)
        rubrics = {rubric.get("id"): rubric for rubric in root.iter("Rubric") if rubric.get("id")}
        meta = [*root.iterfind("Class/Meta"), *root.iterfind("ModifierClass/Meta")]
        classes = ClassCollector(settings.where, [*(each.get("name", "") for each in meta), "kind", "usage"], source)
        modifiers = _modifiers(root, rubrics)
        with_children = {parent for above in parents.values() for parent in above}
        made = 0
        for code, element in elements.items():
            names = _names(element, rubrics)
            cells = {**_meta(element), "kind": element.get("kind", ""), "usage": element.get("usage", "")}
            aliases = with_plain_forms([*names, *_texts(element, "inclusion", rubrics)])
            classes.add(code, aliases, parents.get(code, ()), cells)
            if not (modifiers and names) or code in with_children:
                continue
            lineage = [elements[each] for each in reachable([code], lambda c: parents.get(c, ())) if each in elements]
            for longer in _modified(_Code(code, names[0], cells), _modified_by(lineage), modifiers):
                if (made := made + 1) > _MOST_MODIFIED_CODES:
                    raise ClinlabError(
                        f"{source}, line {element.sourceline}: the modifiers make over {_MOST_MODIFIED_CODES:,} "
                        "codes. Give a table of the codes that you use."
                    )
                if longer.code not in elements:
                    classes.add(longer.code, [longer.name], [longer.parent], longer.cells)
        return classes.finish()


def _code_of(element: Element, source: SourceFile) -> str:
    code: str = element.get("code", "").strip()
    if not code:
        raise ClinlabError(f"{source}, line {element.sourceline}: this {element.tag} has no code. Give it one.")
    return code


def _parents(elements: Mapping[str, Element], source: SourceFile) -> Parents:
    """A file should state each step twice, from above and from below. Either is enough."""
    parents: dict[str, list[str]] = defaultdict(list)
    for code, element in elements.items():
        parents[code] += [_code_of(above, source) for above in element.iterchildren("SuperClass")]
        for below in element.iterchildren("SubClass"):
            parents[_code_of(below, source)].append(code)
    return {code: tuple(dict.fromkeys(above)) for code, above in parents.items()}


def _meta(element: Element) -> dict[str, Cell]:
    values: dict[str, tuple[str, ...]] = defaultdict(tuple)
    for meta in element.iterchildren("Meta"):
        values[meta.get("name", "")] += (meta.get("value", ""),)
    return dict(values)


def _names(element: Element, rubrics: Mapping[str, Element]) -> list[str]:
    """Where a class has a long title, its short one, such as "Left", has no meaning without the class above it."""
    return _texts(element, "preferredLong", rubrics) or _texts(element, "preferred", rubrics)


def _texts(element: Element, kind: str, rubrics: Mapping[str, Element]) -> list[str]:
    """The texts of a class's rubrics of one kind, in every language. Each item of a list makes a text of its own."""
    texts = []
    for label in element.iterfind(f"Rubric[@kind='{kind}']/Label"):
        start = _words(label, rubrics)
        items = [f"{start.rstrip(': ')} {_words(item, rubrics)}" for item in label.iter("ListItem")]
        texts += items or [start]
    return [text for each in texts if (text := " ".join(_EMPTY_BRACKETS.sub("", each).split()))]


def _words(element: Element, rubrics: Mapping[str, Element]) -> str:
    """An element's running text, without its lists, its tables and its references to other codes."""
    parts = [element.text or ""]
    for child in element:
        if child.tag in _INLINE:
            parts.append(_words(child, rubrics))
        elif child.tag in ("Fragment", "Para"):
            parts.append(f" {_words(child, rubrics).strip().rstrip(': ')} ")
        elif child.tag == "Include" and child.get("rubric") in rubrics:
            # An included text includes no further ones, so two rubrics cannot include each other without end.
            parts += [f"{_words(label, {})} " for label in rubrics[child.get("rubric")].findall("Label")[:1]]
        parts.append(child.tail or "")
    return "".join(parts).strip()


def _modifiers(root: Element, rubrics: Mapping[str, Element]) -> dict[str, list[_ModifierClass]]:
    modifiers = defaultdict(list)
    for element in root.iterchildren("ModifierClass"):
        modifier, ending, names = element.get("modifier", ""), element.get("code", ""), _names(element, rubrics)
        if names and _CODE_ENDING.fullmatch(ending):
            cells = _meta(element)
            not_after = frozenset(cells.get("excludeOnPrecedingModifier", ()))
            usage = {"usage": element.get("usage")} if element.get("usage") else {}
            modifiers[modifier].append(_ModifierClass(modifier, ending, names[0], not_after, cells | usage))
    return dict(modifiers)


def _modified_by(lineage: Sequence[Element]) -> list[Element]:
    """The ModifiedBy elements that hold for the first class, which inherits them from the others, in their order."""
    found: dict[str, Element] = {}
    for element in reversed(lineage):
        found |= {each.get("code"): each for each in element.iterchildren("ModifiedBy")}
        for excluded in element.iterchildren("ExcludeModifier"):
            found.pop(excluded.get("code"), None)
    uses = list(found.values())
    has_positions = all(use.get("position", "").isdecimal() for use in uses)
    return sorted(uses, key=lambda use: int(use.get("position"))) if has_positions else uses


def _modified(start: _Code, uses: Sequence[Element], modifiers: Mapping[str, list[_ModifierClass]]) -> Iterator[_Code]:
    """The codes that each modifier in turn makes of those that the one before it made."""
    codes = [start]
    for use in uses:
        valid = {each.get("code") for each in use.iterchildren("ValidModifierClass")}
        endings = [each for each in modifiers.get(use.get("code"), ()) if not valid or each.ending in valid]
        longer = []
        for base in codes:
            for each in endings:
                if base.last_ending not in each.not_after and _can_follow(each.ending, base.code):
                    name, cells = f"{base.name}: {each.name}", {**base.cells, **each.cells}
                    longer.append(
                        _Code(base.code + each.ending, name, cells, base.code, f"{each.modifier} {each.ending}")
                    )
                    yield longer[-1]
        codes = longer or codes


def _can_follow(ending: str, code: str) -> bool:
    """A code has one dot, and a fifth character of ICD-10 cannot take the place of the fourth."""
    return "." not in code if ending.startswith(".") else not re.fullmatch(CATEGORY, code)
