"""Ontologies in the OBO flat file format, versions 1.0 to 1.4."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from clinlab.corpus.text import read_lines
from clinlab.store.errors import ClinlabError
from clinlab.terminology.concepts import Collector

_SCOPES = ("EXACT", "BROAD", "NARROW", "RELATED")
_SYNONYM_TAGS = {"synonym": "RELATED"} | {f"{scope.lower()}_synonym": scope for scope in _SCOPES}
_PLAIN_TAGS = {"id", "name", "namespace", "alt_id", "is_obsolete", "replaced_by"}
_SYNONYM = re.compile(r'"((?:[^"\\]|\\.)*)"([^\[{!]*)')
_TRAILER = re.compile(r'\s+(?:\{[^{}]*="[^{}]*\}\s*)?(?:!.*)?$')
_ESCAPE = re.compile(r"\\(.)")


@dataclass(frozen=True, slots=True)
class Synonym:
    text: str
    scope: str
    type: str
    """Such as layperson or abbreviation; empty if it has none."""


@dataclass(slots=True)
class Term:
    line: int
    values: dict[str, list[str]] = field(default_factory=dict)
    synonyms: list[Synonym] = field(default_factory=list)

    def all(self, tag: str) -> list[str]:
        return self.values.get(tag, [])

    @property
    def id(self) -> str:
        return self.values["id"][0]

    @property
    def obsolete(self) -> bool:
        return any(value.lower() == "true" for value in self.all("is_obsolete"))


def read_obo(path: Path) -> Collector:
    return collect_terms(list(read_terms(path)))


def collect_terms(terms: list[Term]) -> Collector:
    """The current terms. The ids of an obsolete term that one other replaced become alternative ids of that one."""
    successors = {term.id: term.all("replaced_by") for term in terms if term.obsolete}
    collector = Collector()
    for term in terms:
        if not term.obsolete:
            aliases = [*term.all("name"), *(synonym.text for synonym in term.synonyms)]
            collector.add(term.id, aliases, term.all("namespace"), term.all("alt_id"), preferred="name" in term.values)
    for term in terms:
        if term.obsolete and (heir := _heir(term.id, successors)):
            collector.add(heir, [], alternative_ids=[term.id, *term.all("alt_id")])
    return collector


def _heir(code: str, successors: dict[str, list[str]]) -> str | None:
    passed = set()
    while code in successors:
        if len(successors[code]) != 1 or code in passed:
            return None
        passed.add(code)
        code = successors[code][0]
    return code


def read_terms(path: Path) -> Iterator[Term]:
    term = None
    for number, raw in read_lines(path):
        line = raw.strip()
        if line.startswith("["):
            yield from _finished(term, path)
            term = Term(number) if line.lower().startswith("[term]") else None
        elif term and line and not line.startswith("!"):
            tag, colon, value = line.partition(":")
            tag = tag.rstrip().lower()
            if tag in _PLAIN_TAGS:
                term.values.setdefault(tag, []).append(_unescape(_TRAILER.sub("", value).strip()))
            elif tag in _SYNONYM_TAGS and (synonym := _synonym(value, _SYNONYM_TAGS[tag])):
                term.synonyms.append(synonym)
            elif tag in _SYNONYM_TAGS or not colon:
                raise ClinlabError(
                    f'{path}, line {number}: expected `tag: value`, or a synonym such as `synonym: "fever" EXACT []`. '
                    "Mend the line."
                )
    yield from _finished(term, path)


def _finished(term: Term | None, path: Path) -> Iterator[Term]:
    if term is None:
        return
    if len(term.all("id")) != 1 or not term.id:
        raise ClinlabError(f"{path}, line {term.line}: a [Term] needs exactly one `id:` line. Mend the term.")
    yield term


def _synonym(value: str, scope: str) -> Synonym | None:
    match = _SYNONYM.match(value.strip())
    if not match:
        return None
    words = match[2].split()
    if words and words[0].upper() in _SCOPES:
        scope = words.pop(0).upper()
    return Synonym(_unescape(match[1]), scope, words[0] if words else "")


def _unescape(value: str) -> str:
    return _ESCAPE.sub(lambda match: " " if match[1] in "ntW" else match[1], value) if "\\" in value else value
