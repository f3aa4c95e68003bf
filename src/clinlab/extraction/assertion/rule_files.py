"""Reading a YAML file of assertion rules, and writing out the phrases that its patterns stand for."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, product
from math import prod

import yaml

from clinlab.core.errors import ClinlabError, suggest
from clinlab.corpus.document import Assertion
from clinlab.extraction.assertion.words import PLACEHOLDERS, words_in

Phrase = tuple[str, ...]

TRIGGERS = ("before", "before_until_comma", "near_before", "just_before", "after", "just_after")
_ENDS = ("until", "until_unless_or", "until_next_item")
FLAG_LISTS = (*TRIGGERS, *_ENDS, "between", "between_and", "headings", "section_until")
"""The lists under each flag."""
OTHER_LISTS = ("ignore", "until", "headings", "remove", "common_words")
MOST_PHRASES = 50_000
"""For one pattern."""

_PIECE = re.compile(r"\\.|<\w+>|[()|]|[^\\()|<]+|.", re.DOTALL)
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


@dataclass(frozen=True)
class RulePattern:
    """One entry of a list, and the file and line that hold it."""

    text: str
    where: str


@dataclass
class RuleLists:
    """What one file says about one language."""

    lists: dict[tuple[str | None, str], list[RulePattern]] = field(default_factory=dict)
    """By flag and name. A list that is under no flag has None."""
    words: dict[str, list[RulePattern]] = field(default_factory=dict)
    """The lists that a pattern can name, as in <relative>."""


def read_rules(text: str, name: str) -> dict[str, RuleLists]:
    """The lists of each language in a file. Every value is read as text, so that `no` is not false."""
    try:
        root = yaml.compose(text, _LOADER)
    except yaml.YAMLError as error:
        mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
        raise ClinlabError(
            f"{name}{f', line {mark.line + 1}' if mark else ''}: this is not YAML "
            f"({getattr(error, 'problem', 'it holds a control character')}). Indent with spaces, and put single quotes "
            "around a phrase that holds punctuation."
        ) from None
    languages = {}
    for language, key, node in _entries(root, name) if root else ():
        if not re.fullmatch(r"[a-z]{2,3}", language):
            raise ClinlabError(
                f"{_where(key, name)}: {language!r} is not a language code. Put the rules under one, such as `en:`."
            )
        rules = languages[language] = RuleLists()
        for part, _, value in _entries(node, name, (*Assertion.FLAGS, *OTHER_LISTS, "words")):
            if part == "words":
                rules.words = {own: _patterns(each, name) for own, _, each in _entries(value, name)}
            elif part in OTHER_LISTS:
                rules.lists[None, part] = _patterns(value, name)
            else:
                rules.lists |= {
                    (part, own): _patterns(each, name) for own, _, each in _entries(value, name, FLAG_LISTS)
                }
    if not languages:
        raise ClinlabError(f"{name} holds no rules. Write some under a language code, or remove assertion.rules.")
    return languages


def _where(node: yaml.Node, name: str) -> str:
    return f"{name}, line {node.start_mark.line + 1}"


def _entries(node: yaml.Node, name: str, known: Collection[str] = ()) -> Iterator[tuple[str, yaml.Node, yaml.Node]]:
    if node.value == "":
        return
    if not isinstance(node, yaml.MappingNode):
        keys = f"some of the keys {', '.join(known)}" if known else "keys, each followed by a colon"
        raise ClinlabError(f"{_where(node, name)}: this must hold {keys}.")
    seen = set()
    for key, value in node.value:
        word = key.value if isinstance(key, yaml.ScalarNode) else ""
        if known and word not in known:
            raise ClinlabError(f"{_where(key, name)}: there is no key {word!r} here. {suggest(word, known)}")
        if word in seen:
            raise ClinlabError(f"{_where(key, name)}: {word} is given twice. Join the two.")
        seen.add(word)
        yield word, key, value


def _patterns(node: yaml.Node, name: str) -> list[RulePattern]:
    if isinstance(node, yaml.ScalarNode):
        if node.value:
            raise ClinlabError(f"{_where(node, name)}: this must be a list. Write it as [first phrase, second phrase].")
        return []
    for each in node.value if isinstance(node, yaml.SequenceNode) else [node]:
        if not isinstance(each, yaml.ScalarNode):
            raise ClinlabError(
                f"{_where(each, name)}: this must be a list of phrases. Put single quotes around a phrase that holds "
                "a colon or a bracket."
            )
    return [RulePattern(each.value, _where(each, name)) for each in node.value]


class PatternExpander:
    """Writes out patterns such as `(no|without) (any|) <sign> of`, given the lists of words that they can name."""

    def __init__(self, words: Mapping[str, Sequence[RulePattern]]) -> None:
        self._words = words
        self._expanded: dict[str, list[Phrase] | None] = {each: [(each,)] for each in PLACEHOLDERS}

    def phrases(self, pattern: RulePattern) -> list[Phrase]:
        # For each bracket that is open: its finished alternatives, and the parts of the one that is being read.
        finished: list[list[Phrase]] = [[]]
        parts: list[list[list[Phrase]]] = [[]]
        for piece in _PIECE.findall(pattern.text):
            if piece == "(":
                finished.append([])
                parts.append([])
            elif piece == "|":
                finished[-1] += _joined(parts[-1], pattern)
                parts[-1] = []
            elif piece == ")" and len(parts) > 1:
                group = finished.pop() + _joined(parts.pop(), pattern)
                parts[-1].append(group)
            elif piece == ")":
                raise _unpaired(pattern)
            elif re.fullmatch(r"<\w+>", piece):
                parts[-1].append(self.named(piece, pattern.where))
            else:
                parts[-1].append([tuple(words_in(piece, piece.startswith("\\"), len(piece)))])
        if len(parts) > 1:
            raise _unpaired(pattern)
        phrases = finished[0] + _joined(parts[0], pattern)
        if not all(phrases):
            raise ClinlabError(f"{pattern.where}: {pattern.text!r} can match no words at all. Give it a word.")
        return phrases

    def named(self, name: str, where: str) -> list[Phrase]:
        if name not in self._expanded:
            if name[1:-1] not in self._words:
                known = [*PLACEHOLDERS, *(f"<{each}>" for each in self._words)]
                raise ClinlabError(f"{where}: there is no list {name} under `words`. {suggest(name, known)}")
            self._expanded[name] = None
            self._expanded[name] = [phrase for each in self._words[name[1:-1]] for phrase in self.phrases(each)]
        if (phrases := self._expanded[name]) is None:
            raise ClinlabError(f"{where}: the list {name} is defined by itself. Write its phrases out.")
        return phrases


def _joined(parts: list[list[Phrase]], pattern: RulePattern) -> list[Phrase]:
    if prod(map(len, parts)) > MOST_PHRASES:
        raise ClinlabError(f"{pattern.where}: this stands for over {MOST_PHRASES:,} phrases. Give it fewer choices.")
    return [tuple(chain.from_iterable(choice)) for choice in product(*(each for each in parts if each != [()]))]


def _unpaired(pattern: RulePattern) -> ClinlabError:
    return ClinlabError(
        f"{pattern.where}: the brackets in {pattern.text!r} do not pair. Write \\( or \\) for a bracket in a note, and "
        "put single quotes around a phrase that holds a comma."
    )
