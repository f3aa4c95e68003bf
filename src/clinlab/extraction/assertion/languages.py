"""Telling a note's language from its most common words, well enough to choose its rules or to see that it has none."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from clinlab.extraction.assertion.words import words_in

UNKNOWN = "unknown"

_SAMPLE = 200
"""The number of characters that are read at the start, in the middle and at the end of a note."""
_CLEAR_LEAD = 3
_PROSE_WORDS = 30
"""A sample with this many different words, hardly any of them known, is in some other language."""
_LATIN = re.compile(r"[a-zA-ZÀ-ɏ]")
_OTHER_LETTER = re.compile(r"[^\W\d_a-zA-ZÀ-ɏ]")
# Eponyms in English notes have é, è, ö and ç, as in Guillain-Barré, so those are not counted.
_ACCENTED = re.compile(r"[áíóúñÁÍÓÚÑ]\w*")
_ENDINGS = {
    "en": re.compile(r"..(?:[dglmnprt]y|ing|[^e]ed|ness|ous|ease|drome|itis|osis)$"),
    "es": re.compile(r"..(?:ciones|cion|dad|ado|ada|ico|ica|[elns]ea|[ei]as|dor|itis|osis)$"),
}
"""Typical endings of each language's words, for a note that has hardly any common words."""
_DOSE = re.compile(r"\d ?(?:mg|mcg|ml)\b", re.IGNORECASE)
_CAPITALS = re.compile(r"\b[A-Z]{2,}\b")


class LanguageDetector:
    """Gives the code of a note's language, or UNKNOWN. A note too short to tell gets the first language with rules."""

    def __init__(
        self, common_words: Mapping[str, set[str]], with_rules: Sequence[str], vocabulary: Callable[[str], set[str]]
    ) -> None:
        """`vocabulary` gives all the words in a language's rules."""
        self._common, self._with_rules, self._vocabulary = common_words, with_rules, vocabulary

    def __call__(self, text: str) -> str:
        middle = len(text) // 2
        pieces = (text[:_SAMPLE], text[middle : middle + _SAMPLE], text[-_SAMPLE:])
        sample = text if len(text) <= 3 * _SAMPLE else " ".join(pieces)
        words = set(words_in(sample, 0, len(sample)))
        scores = {language: len(words & common) for language, common in self._common.items()}
        second, first = sorted(scores, key=scores.__getitem__)[-2:]
        if first in self._with_rules and scores[first] - scores[second] >= _CLEAR_LEAD:
            return first
        if len(_OTHER_LETTER.findall(sample)) > len(_LATIN.findall(sample)):
            written = [each for each in self._with_rules if any(map(_OTHER_LETTER.match, self._common[each]))]
            return max(written, key=scores.__getitem__, default=UNKNOWN)
        return self._close_call(sample, words, scores)

    def _close_call(self, sample: str, words: set[str], scores: Mapping[str, int]) -> str:
        """The words of the rules, the endings of words and accented letters count too."""
        long_words = {word for word in words if len(word) > 2 and word.isalpha()}
        familiar = {each: len(long_words & self._vocabulary(each)) for each in self._with_rules}
        endings = Counter(each for each, ending in _ENDINGS.items() for word in long_words if ending.search(word))
        accented = len(_ACCENTED.findall(sample))
        best = max(
            self._with_rules,
            key=lambda each: scores[each] + familiar[each] + endings[each] + accented * (each != "en") / 2,
        )

        # Abbreviations such as ET, LE and DES are common words in other languages, and some people write them small.
        prose = sample if sample.isupper() else _CAPITALS.sub(" ", sample)
        prose_words = set(words_in(prose, 0, len(prose)))
        other = max(self._common, key=lambda each: len(prose_words & self._common[each]))
        found = prose_words & self._common[other]
        lead = len(found) - max(scores[each] for each in self._with_rules)
        if lead >= _CLEAR_LEAD or (lead > 0 and len(found & long_words) > familiar[best] + endings["en"]):
            return other
        is_list = len(sample.split()) < 4 * sum(map(sample.count, ",;.\n"))
        # Prose has short words, and a list of findings has none. A list of drugs has doses.
        is_list |= sum(len(word) <= 3 for word in sample.split() if word.isalpha()) < len(long_words) / 20
        is_list |= len(_DOSE.findall(sample)) >= _CLEAR_LEAD and scores[best] > 0
        is_strange = familiar[best] < len(long_words) / 20 and endings[best] < len(long_words) / 6
        if len(long_words) >= _PROSE_WORDS and is_strange and not is_list:
            return UNKNOWN
        return best
