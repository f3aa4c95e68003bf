"""Finding the abbreviations that a text defines, after Schwartz and Hearst (2003), and writing them out."""

import re
from collections.abc import Mapping

_BRACKETED = re.compile(r"[(\[]\s*([^\s()\[\],;]{2,10}(?: [^\s()\[\],;]{1,5})?)\s*[)\],;]")
_CLAUSE_END = re.compile(r"[.;:!?]\s|[()\[\]\n]")
_WORD = re.compile(r"[^\W_]+")
_LONGEST_FORM = 200


class Abbreviations:
    def __init__(self, text: str, mentions: Mapping[int, str]) -> None:
        """`mentions` maps where a mention ends to its text. One that stands before a bracket is tried first."""
        self.long_forms: dict[str, str] = {}
        for match in _BRACKETED.finditer(text):
            short = match[1]
            if short in self.long_forms or not _looks_short(short):
                continue
            start = max(0, match.start() - _LONGEST_FORM)
            before = text[start : match.start()].rstrip()
            mention = mentions.get(start + len(before), "")
            spelt = _spelt_out(short, _CLAUSE_END.split(before)[-1])
            if mention and (
                _spelt_out(short, mention) or (mentions.get(match.end(1)) == short and _hints(short, mention))
            ):
                self.long_forms[short] = spelt if len(spelt) > len(mention) else mention
            elif spelt:
                self.long_forms[short] = spelt
        forms = "|".join(map(re.escape, sorted(self.long_forms, key=len, reverse=True)))
        self._pattern = re.compile(rf"(\s*\(\s*)?(?<![^\W_])({forms})s?(?![^\W_])(?(1)\s*\))") if forms else None

    def expand(self, text: str) -> str:
        if self._pattern is None:
            return text
        # A long form may hold an abbreviation itself, as "attenuated FAP (AFAP)" does.
        return self._pattern.sub(self._written_out, self._pattern.sub(self._written_out, text))

    def _written_out(self, match: re.Match[str]) -> str:
        long_form = self.long_forms[match[2]]
        if match[1] is None:
            return long_form
        defined_here = match.string[: match.start()].lower().endswith(long_form.lower())
        return "" if defined_here else f" ({long_form})"


def _looks_short(short: str) -> bool:
    return short[0].isalnum() and any(letter.isupper() for letter in short)


def _spelt_out(short: str, clause: str) -> str:
    """The shortest end of the clause that has the abbreviation's letters in order, the first starting a word."""
    letters = [letter for letter in short.lower() if letter.isalnum()]
    position = len(clause)
    for remaining in reversed(range(len(letters))):
        position -= 1
        while position >= 0 and (
            clause[position].lower() != letters[remaining]
            or (remaining == 0 and position > 0 and clause[position - 1].isalnum())
        ):
            position -= 1
        if position < 0:
            return ""
    long_form = " ".join(clause[position:].split())
    words = long_form.split()
    plausible = len(words) <= min(len(short) + 5, len(short) * 2) and len(long_form) > len(short)
    return long_form if plausible and short not in words else ""


def _hints(short: str, mention: str) -> bool:
    """Whether the mention's initials are in the abbreviation in any order, as in "myotonic dystrophy (DM)"."""
    initials = [word[0] for word in _WORD.findall(mention.lower())]
    shared = sum(initial in short.lower() for initial in initials)
    return len(mention) > len(short) and short not in mention and 2 * shared > len(initials)
