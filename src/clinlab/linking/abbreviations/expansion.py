"""Writing out the abbreviations that a text defines."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from functools import cached_property

from clinlab.linking.abbreviations.definitions import CLOSING, OPENING, QUOTES, Definition, DefinitionReader, is_plural
from clinlab.linking.abbreviations.words import SIDES_OR_NAMES
from clinlab.linking.mentions import Doubt
from clinlab.linking.normalise import respell

_WORD = re.compile(r"[^\W_]+")
_CAPITAL = r"[^\W\d_a-zß-ÿ]"
_JOINERS = r"[-\u2010-\u2013./&+]"
# Most words cannot be a short form that is being defined, and are passed over without leaving the regular expression.
_START_OF_A_SHORT_FORM = re.compile(
    rf"\b(?=[^\W_])(?:(?=\w{{1,8}}?{_CAPITAL}|{_CAPITAL}\w{{0,3}}(?:\d|(?:{_JOINERS}| )(?:{_CAPITAL}|\d)))"
    rf"|(?=\w{{2,6}}(?:[{re.escape(CLOSING)};]| ?[{re.escape(OPENING)}=])))"
)
# One more part of a short form: "M.S.", "A-T", "C&P", "SCA 2". After a space, a word in lower case is no part.
_NEXT_PART = re.compile(rf"(?:{_JOINERS}| (?={_CAPITAL}|\d))[^\W_]+")
_COMPOUND = re.compile(r"[^\W_]+(?:[-/][^\W_]+)+")
_LONGEST = 14
_BETWEEN_FORMS = f" \t\r\n=:,-\u2013\u2014{OPENING}{QUOTES}"
_REST_OF_A_BRACKET = re.compile(rf"[{QUOTES}]?\s?(?:[;,][^(\[]{{0,60}}?)?[{re.escape(CLOSING)}]")


class Abbreviations:
    def __init__(self, text: str, mentions: Iterable[tuple[int, int]] = ()) -> None:
        """`mentions` are the offsets of the text's mentions."""
        self._text, self._reader = text, DefinitionReader(text, mentions)
        self._places: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for match in _START_OF_A_SHORT_FORM.finditer(text):
            for end in _ends(text, match.start()):
                self._places[_key(text[match.start() : end])].append((match.start(), end))
        # Only the short forms that a mention has are looked into.
        self._definitions: dict[str, list[Definition]] = {}
        self._only_certain = False

    def doubt(self, mention: str, start: int = 0) -> Doubt | None:
        """If the mention's short forms are written out by definitions that are not certain: those, and what is left."""
        shorts = (
            mention[word.start() : end] for word in _WORD.finditer(mention) for end in _ends(mention, word.start())
        )
        found = {short: self._nearest(short, start + len(mention)) for short in shorts if _key(short) in self._places}
        doubtful = tuple((short, each.long_form) for short, each in found.items() if each and not each.is_certain)
        return Doubt(doubtful, self._certain.expand(mention, start)) if doubtful else None

    @cached_property
    def _certain(self) -> "Abbreviations":
        certain = copy(self)
        certain._definitions, certain._only_certain = {}, True
        return certain

    def expand(self, mention: str, start: int = 0) -> str:
        """The mention that stands at this offset, with long forms for its short forms."""
        definition = self._of_whole(mention, start)
        # In "type 1 diabetes mellitus (DM)", this one "DM" stands for all of it. The next may follow "type 2".
        is_being_defined = definition and start <= definition.start < start + len(mention)
        expanded = definition.name if definition and is_being_defined else self._expand_once(mention, start)
        # A long form may hold a short form itself, as "attenuated FAP (AFAP)" does.
        return mention if expanded == mention else self._expand_once(expanded, start)

    def qualified(self, mention: str, start: int = 0) -> str | None:
        """For a mention that is a short form alone: the whole name with which it was defined."""
        definition = self._of_whole(mention, start)
        return definition and self._expand_once(definition.name, start)

    def _of_whole(self, mention: str, start: int) -> Definition | None:
        bare = mention.strip(f"{_BETWEEN_FORMS}{CLOSING}.")
        return self._nearest(bare, start + len(mention)) if len(bare) <= _LONGEST else None

    def _expand_once(self, mention: str, offset: int) -> str:
        pieces, done = [], 0
        for word in _WORD.finditer(mention) if self._places else ():
            for end in reversed(_ends(mention, word.start()) if word.start() >= done else ()):
                short = mention[word.start() : end]
                definition = self._nearest(short, offset + end)
                if definition and not _is_a_side_or_a_numeral(mention, word.start(), end):
                    end += "." in short and mention.startswith(".", end)
                    written, done = _written_out(mention[done : word.start()], definition.long_form, mention, end)
                    pieces.append(written)
                    break
        return "".join(pieces) + mention[done:]

    def _nearest(self, short: str, position: int) -> Definition | None:
        """The last definition before this offset, since a note may define a short form again; or else the first."""
        key = _key(short)
        if key not in self._definitions:
            found = (self._reader.at(*place, self._compound(*place)) for place in self._places.get(key, ()))
            self._definitions[key] = [each for each in found if each and (each.is_certain or not self._only_certain)]
        definitions = self._definitions[key]
        before = bisect_right(definitions, position, key=lambda definition: definition.start)
        return definitions[max(0, before - 1)] if definitions else None

    def _compound(self, start: int, end: int) -> tuple[int, int] | None:
        """The longer short form of which this one is a part."""
        for match in _COMPOUND.finditer(self._text, max(0, start - _LONGEST), end + _LONGEST):
            if match.start() <= start and end <= match.end() and end - start < len(match[0]) <= _LONGEST:
                return match.span()
        return None


def _ends(text: str, start: int) -> list[int]:
    """Where a short form that starts with this word could end."""
    ends, far = [], start + _LONGEST + 1
    part = _WORD.match(text, start, far)
    while part and part.end() < far:
        ends.append(part.end())
        part = _NEXT_PART.match(text, part.end(), far)
    return [end for end in ends if end - start > 1]


def _key(short: str) -> str:
    """The same for "UTI", "U.T.I." and "UTIs", and for "AFib" and "Afib", but not for "MG" and "Mg"."""
    key = short if short.isalnum() else "".join(_WORD.findall(short))
    key = key[:-1] if is_plural(key) else key
    return key.capitalize() if len(key) > 3 and not (key.isupper() or key.islower()) else key


def _is_a_side_or_a_numeral(mention: str, start: int, end: int) -> bool:
    """Whether its place in the mention shows that a defined short form is not meant: "catarata OI", "stage IC"."""
    short = mention[start:end]
    if short.lower() in SIDES_OR_NAMES:
        return len(mention) > len(short) + 1
    return not respell(mention[max(0, start - _LONGEST) : end]).endswith(respell(short))


def _written_out(before: str, long_form: str, mention: str, end: int) -> tuple[str, int]:
    """The text before a short form with its long form, and where the mention goes on. No word is said twice."""
    words, ahead = long_form.split(), before.rstrip(_BETWEEN_FORMS)
    after = mention[end : end + 2 * len(long_form) + _LONGEST]
    # The mention has both forms: "growth hormone (GH) deficiency", or "GH (growth hormone) deficiency".
    if respell(ahead).endswith(respell(long_form)) or (
        before.rstrip().endswith(tuple(OPENING)) and respell(long_form) in respell(ahead)
    ):
        closing = _REST_OF_A_BRACKET.match(mention, end)
        return ahead, closing.end() if closing else end
    inner = after.lstrip(_BETWEEN_FORMS)
    if (sign := after[: len(after) - len(inner)]).strip() and respell(long_form) in respell(inner):
        name, *closed = re.split(f"[{re.escape(CLOSING)}]", inner, maxsplit=1)
        return before + name, end + len(sign) + len(name) + len(closed)
    # The mention has a word of the long form: "chronic CKD", "VHL disease".
    if len(words) > 1 and respell(before).split()[-1:] == [respell(words[0])]:
        words = words[1:]
    following = respell(after).split() if after.startswith(" ") else []
    shared = [count for count in range(1, len(words)) if following[:count] == list(map(respell, words[-count:]))]
    return before + " ".join(words[: len(words) - max(shared, default=0)]), end
