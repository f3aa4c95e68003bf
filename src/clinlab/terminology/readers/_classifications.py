"""What the readers of ICD and of classifications like it share."""

import re
from collections.abc import Iterable, Mapping, Sequence

from clinlab.terminology.concepts import ConceptCollector
from clinlab.terminology.row_filter import NOT_CHOSEN, Cell, RowFilter, Where

CHAPTER, BLOCK, CATEGORY = "chapter", "block", "category"
# In ICD, words in round brackets may be left out, and square brackets hold another wording.
_BRACKETS = re.compile(r"\([^()\[\]]*\)|\[[^()\[\]]*\]")
_LAST_ACRONYM = re.compile(r"[(\[]([A-Z]{3,8})[)\]]$")
_UNSPECIFIED = re.compile(
    r"(?:,? (?:NOS|SAI|NNO|NEOM|o\. ?n\. ?A\.)"
    r"|, (?:unspecified|nicht näher bezeichnet|sans précision|no especificad[oa]))$"
)


class ClassCollector:
    """Gathers the classes that kb.where keeps. Chapters and blocks only group codes, so they must be asked for."""

    def __init__(self, where: Where, columns: Iterable[str], source: object) -> None:
        self._rows = RowFilter(where, columns, source)
        self._collector = ConceptCollector()
        self._collector.has_exact_parents = True

    def add(self, code: str, aliases: Sequence[str], parents: Iterable[str], cells: Mapping[str, Cell]) -> None:
        self._collector.add_parents(code, parents)
        if not self._rows.keeps(lambda column: cells.get(column, "")):
            self._collector.left_out[NOT_CHOSEN] += 1
        elif cells["kind"] in (CHAPTER, BLOCK) and not self._rows.names("kind"):
            self._collector.left_out["chapters_and_blocks"] += 1
        else:
            self._collector.add(code, aliases)

    def add_step(self, code: str, parent: str) -> None:
        """A step in the hierarchy from a code that the file does not list."""
        self._collector.add_parents(code, [parent])

    def finish(self) -> ConceptCollector:
        self._rows.check()
        return self._collector


def with_plain_forms(terms: Sequence[str]) -> list[str]:
    """The terms, and then each as a note would have it: "Fever NOS" and "Fever, unspecified" both give "Fever"."""
    return [*terms, *map(_plain_form, terms), *filter(None, map(_acronym, terms))]


def _plain_form(term: str) -> str:
    words = _BRACKETS.sub("", _BRACKETS.sub("", term)).split()
    return _UNSPECIFIED.sub("", " ".join(words).replace(" ,", ","))


def _acronym(term: str) -> str | None:
    """The acronym at the end of a term, if it stands for the whole term and not only for its last words."""
    found = _LAST_ACRONYM.search(term)
    if not found:
        return None
    words = re.findall(r"\w+", _plain_form(term))
    initials = ("".join(word[0] for word in words if len(word) > shortest).upper() for shortest in (0, 3))
    return found[1] if found[1] in initials else None
