"""What the matcher knows of a language: its stemmer, its grammatical words and how frequent its words are."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import yaml

_STEMMERS = (
    "ar:arabic ca:catalan cs:czech da:danish de:german el:greek en:english eo:esperanto es:spanish et:estonian "
    "eu:basque fa:persian fi:finnish fr:french ga:irish hi:hindi hu:hungarian hy:armenian id:indonesian it:italian "
    "lt:lithuanian nb:norwegian ne:nepali nl:dutch pl:polish pt:portuguese ro:romanian ru:russian sh:serbian "
    "st:sesotho sv:swedish ta:tamil tr:turkish yi:yiddish"
)
_NAMES = {code: name for code, _, name in (pair.partition(":") for pair in _STEMMERS.split())}
_CODES = {name: code for code, name in _NAMES.items()}
_CLEARLY_ENGLISH = 0.8
_CLEAR_LEAD = 1.1
"""Medical words look alike in many languages, so another must know this many times the words that English does."""


def stemmer_name(language: str) -> str:
    """Snowball's name for a language that is given by its name or its code."""
    import Stemmer

    name = _NAMES.get(language.lower(), language.lower())
    if name not in Stemmer.algorithms():
        known = ", ".join(each for each in Stemmer.algorithms() if each in _CODES)
        raise ValueError(f"There is no stemmer for {language!r}. Choose auto, or one of {known}.")
    return name


@cache
def word_lists(language: str) -> dict[str, list[str]]:
    """The lists of languages.yaml. All are empty for a language that is not there."""
    languages = yaml.safe_load(Path(__file__).with_name("languages.yaml").read_text(encoding="utf-8"))
    return {name: languages.get(language, {}).get(name, "").split() for name in languages["english"]}


def common_words(language: str) -> dict[str, int]:
    """The words that occur once in a million or more, each with ten times its Zipf frequency: 30 to about 77."""
    import wordfreq

    if _CODES.get(language) not in wordfreq.available_languages("small"):
        return {}
    bands = wordfreq.read_cBpack(wordfreq.available_languages("small")[_CODES[language]])
    # Band n holds the words whose frequency is n hundredths of a power of ten below 1. Zipf 9 is a frequency of 1.
    return {word: (900 - band) // 10 for band, words in enumerate(bands) for word in words}


def detect_language(words: Sequence[str]) -> str:
    """The language that has most of these lower-case words among its common ones. In doubt, it is English."""

    def coverage(language: str) -> float:
        common = common_words(language)
        return sum(word in common for word in words) / max(1, len(words))

    english = coverage("english")
    if english >= _CLEARLY_ENGLISH:
        return "english"
    share, best = max((coverage(language), language) for language in _CODES)
    return best if share > _CLEAR_LEAD * english and (share - english) * len(words) > 2 else "english"
