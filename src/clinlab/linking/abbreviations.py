"""Finding the abbreviations that a text defines, after Schwartz and Hearst (2003), and writing them out."""

import re
from collections.abc import Mapping

_BRACKETED = re.compile(r"[(\[] ?([^\s()\[\],;]{2,10}(?: [^\s()\[\],;]{1,5})?) ?[)\],;]")
_CLAUSE_END = re.compile(r"[.;:!?]\s|[()\[\]]")
_WORD = re.compile(r"[^\W_]+")
_LONGEST_FORM = 200
_MOST_WORDS_IN_SHORT = 4


class Abbreviations:
    def __init__(self, text: str, mentions: Mapping[int, str]) -> None:
        """`mentions` maps where a mention ends to its text."""
        self.long_forms = _defined(text, mentions)

    def expand(self, text: str) -> str:
        if not self.long_forms or text.islower():
            return text
        # A long form may hold an abbreviation itself, as "attenuated FAP (AFAP)" does.
        return self._expand_once(self._expand_once(text))

    def _expand_once(self, text: str) -> str:
        words = [match.span() for match in _WORD.finditer(text)]
        expanded, done = "", 0
        for place, (start, _) in enumerate(words):
            for _, end in reversed(words[place : place + _MOST_WORDS_IN_SHORT] if start >= done else ()):
                short = text[start:end]
                if long_form := self.long_forms.get(short) or self.long_forms.get(short.removesuffix("s")):
                    expanded += text[done:start]
                    if expanded.lower().endswith(f"{long_form} (".lower()) and text[end : end + 1] == ")":
                        expanded, done = expanded.removesuffix(" ("), end + 1
                    else:
                        expanded, done = expanded + long_form, end
                    break
        return expanded + text[done:]


def _defined(text: str, mentions: Mapping[int, str]) -> dict[str, str]:
    """The first definition of each abbreviation in brackets. A mention before the bracket shows where it starts."""
    long_forms: dict[str, str] = {}
    for match in _BRACKETED.finditer(text):
        short = match[1]
        if short in long_forms or not (short[0].isalnum() and any(map(str.isupper, short))):
            continue
        start = max(0, match.start() - _LONGEST_FORM)
        before = text[start : match.start()].rstrip()
        mention = mentions.get(start + len(before), "")
        forms = [_spelt_out(short, _CLAUSE_END.split(before)[-1])]
        if _spelt_out(short, mention) or (mentions.get(match.end(1)) == short and _hints(short, mention)):
            forms.append(" ".join(mention.split()))
        if any(forms):
            long_forms[short] = max(forms, key=len)
    return long_forms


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
    words = clause[position:].split()
    plausible = len(words) <= min(len(short) + 5, len(short) * 2) and len(clause) - position > len(short)
    return " ".join(words) if plausible and short not in words else ""


def _hints(short: str, mention: str) -> bool:
    """Whether most of the mention's initials are in the abbreviation in any order: "myotonic dystrophy (DM)"."""
    initials = [word[0] for word in _WORD.findall(mention.lower())]
    shared = sum(initial in short.lower() for initial in initials)
    return len(mention) > len(short) and short not in mention and 2 * shared > len(initials)
