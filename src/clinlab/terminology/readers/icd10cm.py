"""ICD-10-CM as the CDC and CMS publish it: the tabular list in XML, the order file, or the codes file."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from clinlab.core.errors import ClinlabError
from clinlab.corpus.readers.base import Match
from clinlab.corpus.sources import SourceFile
from clinlab.corpus.text import read_lines, split_lines
from clinlab.terminology.codes import CATEGORY, CATEGORY_RANGE, is_in_range
from clinlab.terminology.concepts import ConceptCollector
from clinlab.terminology.readers import _classifications as kinds
from clinlab.terminology.readers._classifications import ClassCollector, with_plain_forms
from clinlab.terminology.readers._releases import ReleaseFiles, ReleaseReader
from clinlab.terminology.readers._xml import Element, has_root, parse_xml
from clinlab.terminology.settings import TerminologySettings

_ROOT = "ICD10CM.tabular"
_CODE = rf"(?P<code>(?:{CATEGORY})(?:\.?[0-9A-Z]{{1,4}})?)"
_CODES_LINE = re.compile(rf"{_CODE} +(?P<name>\S[^\t]*)")
# The short description between the flag and the name has a fixed width, and is too abbreviated to be an alias.
_ORDER_LINE = re.compile(rf"\d{{5,6}} {_CODE} +(?P<billable>[01]) .{{60}} (?P<name>\S[^\t]*)")
_RECOGNISED_LINES = 10
_RANGE_IN_TITLE = re.compile(r"\(([^()]*)\)$")
# "Conditions classifiable to C19-C21" is an instruction to the coder, and no name. "Vitamin B12" is no code.
_INSTRUCTION = re.compile(rf"\b(?:to|in|under|from|categor(?:y|ies)) \(?(?:{CATEGORY})\b|\bclassifiable to both\b|:$")
# The one exception that the tabular list makes in prose: a fatal injury has no later encounter and no sequela.
_NO_SUCH_CODE = re.compile(r"S06\...[78][DS]")
# Foreign bodies, poisons and external causes.
_HAS_THINGS_AS_TERMS = re.compile(r"T1[5-9]|T3[6-9]|T[45]|T6[0-5]|[V-Y]")
# The place and the activity at the time of an injury, whose plain forms are everyday words.
_CIRCUMSTANCES = ("Y92", "Y93")
_ROOT_OF_A_WORD = re.compile(r"\b[a-z]{4}")


class Icd10CmReader(ReleaseReader):
    """Reads every code with its dot. The XML also gives inclusion terms, and the chapters and blocks above codes."""

    kind = "icd10cm"
    suffixes = release_suffixes = (".xml", ".txt")
    umls_sources = ("ICD10CM",)
    main_role = "codes"
    main_file = "tabular XML, order file or codes file of ICD-10-CM"
    reads_inner_zips = True

    def recognise(self, file: SourceFile, named: str) -> Match:
        if has_root(file, _ROOT):
            return Match.CERTAIN
        return Match.LIKELY if _line_pattern(file) else Match.NO

    def by_role(self, files: Iterable[SourceFile], path: Path) -> ReleaseFiles:
        """The one file that says the most. The addenda beside it hold only what changed since the last release."""
        whole = [file for file in files if "addenda" not in file.name.lower()]
        lists = [file for file in whole if file.suffix == ".txt" and re.search("icd.?10.?cm", file.name.lower())]
        found = (
            [file for file in whole if file.suffix == ".xml" and has_root(file, _ROOT)]
            or [file for file in lists if _line_pattern(file) is _ORDER_LINE]
            or [file for file in lists if _line_pattern(file)]
        )
        return {self.main_role: found} if found else {}

    def read(self, path: Path, settings: TerminologySettings) -> ConceptCollector:
        source = self.only_file(path)
        classes = ClassCollector(settings.where, ["kind", "billable"], source)
        if source.head().lstrip().startswith("<"):
            _read_tabular(classes, source)
        else:
            _read_list(classes, source)
        return classes.finish()


def _add(
    classes: ClassCollector, code: str, aliases: Sequence[str], parent: str | None, kind: str, *, billable: bool = False
) -> None:
    # A user may write a yes as true, or as the 1 of the order file.
    flag = ("true", "1") if billable else ("false", "0")
    classes.add(code, aliases, [parent] if parent else [], {"kind": kind, "billable": flag})


def _dotted(code: str) -> str:
    plain = code.replace(".", "")
    return f"{plain[:3]}.{plain[3:]}".rstrip(".")


def _line_pattern(file: SourceFile) -> re.Pattern[str] | None:
    lines = [line.strip() for line in split_lines(file.head(2**14)) if line.strip()][:_RECOGNISED_LINES]
    return next((each for each in (_ORDER_LINE, _CODES_LINE) if lines and all(map(each.fullmatch, lines))), None)


def _read_list(classes: ClassCollector, source: SourceFile) -> None:
    pattern = None
    for number, line in read_lines(source):
        if not (line := line.strip()):
            continue
        pattern = pattern or (_ORDER_LINE if line[0].isdigit() else _CODES_LINE)
        if not (row := pattern.fullmatch(line)):
            raise ClinlabError(
                f"{source}, line {number}: expected a code of ICD-10-CM and its description, in the columns of the "
                "order file or the codes file. Use the file from the release as it is."
            )
        code, name = _dotted(row["code"]), row["name"]
        aliases = [name] if len(code) == len("S00.000A") else with_plain_forms([name])
        _add(classes, code, aliases, None, kinds.CATEGORY, billable=row.groupdict().get("billable") != "0")
        while "." in code:
            classes.add_step(code, code := code[:-1].rstrip("."))


def _read_tabular(classes: ClassCollector, source: SourceFile) -> None:
    for chapter in parse_xml(source, _ROOT).iter("chapter"):
        title = _text(chapter, "desc", source)
        in_title = _RANGE_IN_TITLE.search(title)
        above = [in_title[1] if in_title else _text(chapter, "name", source)]
        _add(classes, above[0], [_RANGE_IN_TITLE.sub("", title)], None, kinds.CHAPTER)
        for section in chapter.iter("section"):
            code = section.get("id", "").strip()
            # Blocks within blocks follow one another in the file, and only their ranges show the nesting.
            while len(above) > 1 and not _encloses(above[-1], code):
                above.pop()
            parent = above[-1]
            # A block of one category has that category's code, and adds nothing.
            if CATEGORY_RANGE.fullmatch(code) and code != parent:
                _add(classes, code, [_RANGE_IN_TITLE.sub("", _text(section, "desc", source))], parent, kinds.BLOCK)
                parent = code
                if section.find("diag") is None:
                    above.append(code)
            for category in section.iterchildren("diag"):
                _read_category(classes, category, parent, [], source)


def _encloses(block: str, code: str) -> bool:
    first, last = block[:3], block[-3:]
    return is_in_range(code[:3], first, last) and is_in_range(code[-3:], first, last)


def _read_category(
    classes: ClassCollector, element: Element, parent: str, seventh: Sequence[tuple[str, str]], source: SourceFile
) -> None:
    """Add a code and all below it. `seventh` has the seventh characters that a code above it has defined."""
    code, name = _dotted(_text(element, "name", source)), _text(element, "desc", source)
    own = [(each.get("char", ""), each.text or "") for each in element.iterfind("sevenChrDef/extension")]
    seventh = own or seventh
    children = element.findall("diag")
    terms = [name, *(_completed(term, code, name) for term in _inclusion_terms(element))]
    aliases = terms if code.startswith(_CIRCUMSTANCES) else with_plain_forms(terms)
    _add(classes, code, aliases, parent, kinds.CATEGORY, billable=not (children or seventh))
    for child in children:
        _read_category(classes, child, code, seventh, source)
    for character, meaning in () if children else seventh:
        longer = _dotted(code.replace(".", "").ljust(6, "X") + character)
        if not _NO_SUCH_CODE.fullmatch(longer):
            _add(classes, longer, [f"{name}, {meaning}"], code, kinds.CATEGORY, billable=True)


def _inclusion_terms(element: Element) -> Iterator[str]:
    for notes in element.iterchildren("inclusionTerm", "includes"):
        terms = (" ".join((note.text or "").split()) for note in notes)
        yield from (term for term in terms if not _INSTRUCTION.search(term))


def _completed(term: str, code: str, name: str) -> str:
    """An inclusion term that only names a thing, as "Hearing aids" does for a foreign body, with its code's name."""
    ours, theirs = (set(_ROOT_OF_A_WORD.findall(each.lower())) for each in (term, name))
    # A term in quotes, such as 'growth', is an everyday word that has this sense only in context.
    is_incomplete = term.startswith("'") or (_HAS_THINGS_AS_TERMS.match(code) and ours.isdisjoint(theirs))
    return f"{name}: {term}" if is_incomplete else term


def _text(element: Element, tag: str, source: SourceFile) -> str:
    if text := " ".join(element.findtext(tag, "").split()):
        return text
    raise ClinlabError(
        f"{source}, line {element.sourceline}: this {element.tag} has no {tag}. Use the file from the release as it is."
    )
