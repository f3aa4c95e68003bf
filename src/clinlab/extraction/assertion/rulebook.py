"""The rules of all languages: those that ship with clinlab, and a user's own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Self

import yaml

from clinlab.core.errors import ClinlabError
from clinlab.core.files import write_text
from clinlab.corpus.decoding import decode
from clinlab.corpus.document import Assertion, Document
from clinlab.extraction.assertion.given_spans import without_triggers
from clinlab.extraction.assertion.languages import LanguageDetector
from clinlab.extraction.assertion.lexicon import BITS, AssertionLexicon
from clinlab.extraction.assertion.notes import flag_spans
from clinlab.extraction.assertion.rule_files import RuleLists, read_rules
from clinlab.extraction.assertion.words import words_in

BUILT_IN = Path(__file__).parent / "rules"
COMMON_WORDS = Path(__file__).parent / "common_words.yaml"
OWN = "own.yaml"
"""The name of a user's file in a model folder."""

_ASSERTIONS = {
    sum(bit for bit, is_set in zip(BITS.values(), values, strict=True) if is_set): Assertion(*values)
    for values in product([False, True], repeat=len(BITS))
}


class Rulebook:
    """Chooses a note's language, and applies that language's rules."""

    def __init__(self, built_in: Mapping[str, str], own: str | None = None, own_name: str = OWN) -> None:
        """`built_in` has the text of each file by its name, and `own` is the text of a user's file."""
        self._files = {**built_in, **({} if own is None else {OWN: own})}
        self._lists: dict[str, list[RuleLists]] = {}
        for name, text in self._files.items():
            for language, lists in read_rules(text, own_name if name == OWN else name).items():
                self._lists.setdefault(language, []).append(lists)
        self._lexicons: dict[str, AssertionLexicon] = {}
        listed = yaml.safe_load(COMMON_WORDS.read_bytes())
        for language, files in self._lists.items():
            added = [each.text for lists in files for each in lists.lists.get((None, "common_words"), ())]
            listed[language] = " ".join([listed.get(language, ""), *added])
        common = {language: set(words_in(words, 0, len(words))) for language, words in listed.items()}
        # A mistake in a user's pattern is reported now, and not at the first note in its language.
        for language in () if own is None else read_rules(own, own_name):
            lexicon = self._lexicon(language)
            common[language] = common[language] or set(filter(str.isalpha, lexicon.vocabulary))
        self._detect = LanguageDetector(common, self.languages, lambda each: self._lexicon(each).vocabulary)

    @classmethod
    def read(cls, own: Path | None = None) -> Self:
        """The built-in rules, extended by a user's file."""
        if own is None:
            return cls._built_in()
        if not own.is_file():
            raise ClinlabError(
                f"assertion.rules is {own}, which is not a file. A relative path starts at {Path.cwd()}."
            )
        return cls(_texts_in(BUILT_IN), decode(own.read_bytes(), own), str(own))

    @classmethod
    @lru_cache(maxsize=1)
    def _built_in(cls) -> Self:
        return cls(_texts_in(BUILT_IN))

    def save(self, folder: Path) -> None:
        """Write every file, the built-in ones too, so that a model keeps its rules when clinlab's change."""
        for name, text in self._files.items():
            write_text(folder / name, text)

    @classmethod
    def load(cls, folder: Path) -> Self:
        texts = _texts_in(folder)
        if texts == _texts_in(BUILT_IN):
            return cls._built_in()
        own = texts.pop(OWN, None)
        return cls(texts, own, str(folder / OWN))

    @property
    def languages(self) -> list[str]:
        return list(self._lists)

    def language_of(self, text: str) -> str:
        """The code of a note's language, which may be one without rules."""
        return self._detect(text)

    def apply(self, document: Document, language: str, *, sections: bool = True, lists: bool = True) -> list[Assertion]:
        spans = [(span.start, span.end) for span in document.spans]
        flags = flag_spans(document.text, spans, self._lexicon(language), sections=sections, lists=lists)
        return [_ASSERTIONS[flags[span]] for span in spans]

    def without_triggers(self, document: Document, language: str, aliases: Sequence[Sequence[str]]) -> Document:
        spans = []
        for span, own in zip(document.spans, aliases, strict=True):
            start, end = without_triggers(document.text, (span.start, span.end), own, self._lexicon(language))
            is_whole = (start, end) == (span.start, span.end)
            spans.append(span if is_whole else replace(span, start=start, end=end, fragments=()))
        return replace(document, spans=tuple(spans))

    def _lexicon(self, language: str) -> AssertionLexicon:
        if language not in self._lexicons:
            self._lexicons[language] = AssertionLexicon(self._lists[language])
        return self._lexicons[language]


def _texts_in(folder: Path) -> dict[str, str]:
    return {file.name: file.read_bytes().decode() for file in sorted(folder.glob("*.yaml"))}
