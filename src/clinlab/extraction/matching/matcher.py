"""The matcher: finds a terminology's concepts in text, with no need for annotations."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from clinlab.core.errors import ClinlabError
from clinlab.core.files import read_json, write_json
from clinlab.core.records import check_format
from clinlab.corpus.document import Document
from clinlab.extraction.matching.building import build_index
from clinlab.extraction.matching.index import AliasIndex
from clinlab.extraction.matching.lexicon import Lexicon, Vocabulary
from clinlab.extraction.matching.matches import Match
from clinlab.extraction.matching.search import matches_by_text, offsets_of, search
from clinlab.extraction.matching.settings import MatcherSettings
from clinlab.extraction.matching.short_forms import defined_short_forms, places_of_definitions, with_short_forms
from clinlab.extraction.matching.tokens import tokenize
from clinlab.terminology.concepts import Terminology

FORMAT = 1
_DESCRIPTION, _INDEX = "matcher.json", "matcher.safetensors"
_BATCH_CHARACTERS = 200_000
"""Enough to spread the fixed cost of array operations, and few enough for the arrays to stay in the CPU's cache."""


class Matcher:
    """Finds aliases in text, whatever the form and order of their words. Make one with `build` or `load`."""

    def __init__(
        self, settings: MatcherSettings, codes: Sequence[str], vocabulary: Vocabulary, index: AliasIndex
    ) -> None:
        self.settings, self._codes, self._index, self._lexicon = settings, codes, index, Lexicon(vocabulary)

    @classmethod
    def build(
        cls,
        terminology: Terminology,
        settings: MatcherSettings | None = None,
        *,
        notes: Iterable[str] = (),
        annotated: Sequence[Document] = (),
    ) -> Self:
        """Learn from the terminology, and from any notes. The codes in `annotated` must be its main ids."""
        settings = MatcherSettings(
            **(settings or MatcherSettings()).model_dump(include=set(MatcherSettings.model_fields))
        )
        mentions = defaultdict(list)
        for document in annotated:
            for span in document.spans:
                if len(span.codes) == 1:
                    mentions[span.codes[0]].append(" ".join(document.quote(span).split()))
        codes = [concept.id for concept in terminology.concepts]
        matcher = cls(settings, codes, *build_index(terminology, settings, mentions))
        matcher._count_agreement(annotated)
        return matcher

    def find(self, text: str, *, nested: bool = False, min_confidence: float | None = None) -> list[Match]:
        """The matches of one text. For many texts, `find_all` is several times as quick."""
        return self.find_all([text], nested=nested, min_confidence=min_confidence)[0]

    def find_all(
        self, texts: Iterable[str], *, nested: bool = False, min_confidence: float | None = None
    ) -> list[list[Match]]:
        """For each text, its matches by their start. Unless `nested`, only the parts of a coordination overlap."""
        least = self.settings.min_confidence if min_confidence is None else min_confidence
        return [matches for batch in _batches(texts) for matches in self._find_in_batch(batch, least, nested)]

    def describe(self) -> dict[str, Any]:
        """The figures that a run records about its matcher."""
        vocabulary, aliases = self._lexicon.vocabulary, len(self._index.concepts)
        return {
            "language": vocabulary.language,
            "aliases": aliases,
            "variants": len(self._index.keys) - aliases,
            "words": len(vocabulary.words),
            "word_families": len(set((vocabulary.families or {}).values())),
        }

    def save(self, folder: Path) -> None:
        """Write two files into the folder. They hold words of any annotated mentions."""
        folder.mkdir(parents=True, exist_ok=True)
        stored = {"settings": self.settings.model_dump(), "codes": self._codes, "vocabulary": self._lexicon.vocabulary}
        write_json(folder / _DESCRIPTION, {"format": FORMAT, **stored})
        self._index.save(folder / _INDEX)

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / _DESCRIPTION
        if not path.is_file():
            raise ClinlabError(f"{folder} holds no matcher: {_DESCRIPTION} is missing. Copy the folder again.")
        stored = read_json(path)
        check_format(stored, path, FORMAT)
        try:
            parts = MatcherSettings(**stored["settings"]), stored["codes"], Vocabulary(**stored["vocabulary"])
        except (KeyError, TypeError, ValueError):
            raise ClinlabError(f"{path} is damaged. Copy its folder again.") from None
        return cls(*parts, AliasIndex.load(folder / _INDEX))

    def _find_in_batch(self, texts: Sequence[str], min_confidence: float, nested: bool) -> Iterator[list[Match]]:
        tokens = tokenize(texts, self._lexicon)
        found = search(tokens, self._index, self.settings, min_confidence, nested=nested)
        by_text = matches_by_text(tokens, found, self._index, self._codes)
        for text, matches, places in zip(texts, by_text, places_of_definitions(tokens), strict=True):
            if self.settings.definitions and places and matches:
                defined = defined_short_forms(text, places, matches)
                matches = with_short_forms(text, matches, defined, nested=nested) if defined else matches
            yield matches

    def _count_agreement(self, documents: Sequence[Document]) -> None:
        """Count for each alias how often it matches in annotated notes, and how often a gold span has its concept."""
        index, done = self._index, 0
        seen, correct = np.zeros_like(index.seen), np.zeros_like(index.seen)
        for texts in _batches(document.text for document in documents):
            tokens, batch = tokenize(texts, self._lexicon), documents[done : done + len(texts)]
            done += len(texts)
            gold = {
                (number, edge, code)
                for number, document in enumerate(batch)
                for span in document.spans
                for code in span.codes
                for edge in (span.start, span.end)
            }
            pieces, comparisons, chosen = search(tokens, index, self.settings, 0, nested=False)[0]
            counted = np.isin(comparisons.candidates, comparisons.candidates[chosen])
            numbers, offsets = offsets_of(tokens, pieces[comparisons.candidates[counted]])
            for alias, number, (start, *_, end) in zip(
                comparisons.aliases[counted].tolist(), numbers.tolist(), offsets.tolist(), strict=True
            ):
                code = self._codes[index.concepts[alias]]
                seen[alias] += 1
                correct[alias] += (number, start, code) in gold or (number, end, code) in gold
        index.seen, index.correct = seen, correct


def _batches(texts: Iterable[str]) -> Iterator[list[str]]:
    batch, size = [], 0
    for text in texts:
        batch.append(text)
        if (size := size + len(text) + 1) >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
