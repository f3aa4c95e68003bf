"""Writing out the abbreviations that a text defines."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from functools import cached_property

from clinlab.linking.abbreviations.definitions import CLOSING, OPENING, QUOTES, Definition, DefinitionReader, is_plural
from clinlab.linking.abbreviations.words import SIDES_OR_NAMES
from clinlab.linking.mentions import UncertainDefinitions
from clinlab.linking.normalise import respell

_WORD = re.compile(r"[^\W_]+")
_CAPITAL = r"[^\W\d_a-zß-ÿ]"
_JOINERS = r"[-\u2010-\u2013./&+]"
# Most words cannot be a short form that is being defined. For speed, the regular expression itself skips them.
_START_OF_A_SHORT_FORM = re.compile(
    rf"\b(?=[^\W_])(?:(?=\w{{1,8}}?{_CAPITAL}|{_CAPITAL}\w{{0,3}}(?:\d|(?:{_JOINERS}| )(?:{_CAPITAL}|\d)))"
    rf"|(?=\w{{2,6}}(?:[{re.escape(CLOSING)};]| ?[{re.escape(OPENING)}=])))"
)
# One more part of a short form: "M.S.", "A-T", "C&P", "SCA 2". After a space, a lower-case word is not a part.
_NEXT_PART = re.compile(rf"(?:{_JOINERS}| (?={_CAPITAL}|\d))[^\W_]+")
_COMPOUND = re.compile(r"[^\W_]+(?:[-/][^\W_]+)+")
_MAX_LENGTH = 14
_BETWEEN_FORMS = f" \t\r\n=:,-\u2013\u2014{OPENING}{QUOTES}"
_REST_OF_A_BRACKET = re.compile(rf"[{QUOTES}]?\s?(?:[;,][^(\[]{{0,60}}?)?[{re.escape(CLOSING)}]")


class Abbreviations:
    """The abbreviations that one text defines, with which its mentions are expanded."""

    def __init__(self, text: str, mentions: Iterable[tuple[int, int]] = ()) -> None:
        """`mentions` are the offsets of the text's mentions."""
        self._text, self._reader = text, DefinitionReader(text, mentions)
        self._occurrences: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for match in _START_OF_A_SHORT_FORM.finditer(text):
            for end in _ends(text, match.start()):
                self._occurrences[_key(text[match.start() : end])].append((match.start(), end))
        # Definitions are read only when a mention has their short form.
        self._definitions: dict[str, list[Definition]] = {}
        self._only_certain = False

    def uncertain_definitions(self, mention: str, start: int = 0) -> UncertainDefinitions | None:
        """The uncertain definitions that expanding the mention uses, if any, and the query without them."""
        short_forms = (
            mention[word.start() : end] for word in _WORD.finditer(mention) for end in _ends(mention, word.start())
        )
        found = {
            short: self._nearest_definition(short, start + len(mention))
            for short in short_forms
            if _key(short) in self._occurrences
        }
        uncertain = tuple((short, each.long_form) for short, each in found.items() if each and not each.is_certain)
        return UncertainDefinitions(uncertain, self._certain.expand(mention, start)) if uncertain else None

    @cached_property
    def _certain(self) -> "Abbreviations":
        certain = copy(self)
        certain._definitions, certain._only_certain = {}, True
        return certain

    def expand(self, mention: str, start: int = 0) -> str:
        """Replace the short forms in a mention with their long forms. `start` is its offset in the text."""
        definition = self._definition_of_whole(mention, start)
        # In "type 1 diabetes mellitus (DM)", this "DM" stands for the whole name. A later one may not.
        is_being_defined = definition and start <= definition.start < start + len(mention)
        expanded = definition.name if definition and is_being_defined else self._expand_once(mention, start)
        # A long form may itself contain a short form, as "attenuated FAP (AFAP)" does.
        return mention if expanded == mention else self._expand_once(expanded, start)

    def qualified(self, mention: str, start: int = 0) -> str | None:
        """If the mention is just a short form, the whole name with which it was defined."""
        definition = self._definition_of_whole(mention, start)
        return definition and self._expand_once(definition.name, start)

    def _definition_of_whole(self, mention: str, start: int) -> Definition | None:
        bare = mention.strip(f"{_BETWEEN_FORMS}{CLOSING}.")
        return self._nearest_definition(bare, start + len(mention)) if len(bare) <= _MAX_LENGTH else None

    def _expand_once(self, mention: str, offset: int) -> str:
        pieces, done = [], 0
        for word in _WORD.finditer(mention) if self._occurrences else ():
            for end in reversed(_ends(mention, word.start()) if word.start() >= done else ()):
                short = mention[word.start() : end]
                definition = self._nearest_definition(short, offset + end)
                if definition and not _is_a_side_or_a_numeral(mention, word.start(), end):
                    end += "." in short and mention.startswith(".", end)
                    written, done = _written_out(mention[done : word.start()], definition.long_form, mention, end)
                    pieces.append(written)
                    break
        return "".join(pieces) + mention[done:]

    def _nearest_definition(self, short: str, position: int) -> Definition | None:
        """The last definition before this offset, or else the first one. A note may define a short form again."""
        key = _key(short)
        if key not in self._definitions:
            found = (self._reader.at(*place, self._compound(*place)) for place in self._occurrences.get(key, ()))
            self._definitions[key] = [each for each in found if each and (each.is_certain or not self._only_certain)]
        definitions = self._definitions[key]
        before = bisect_right(definitions, position, key=lambda definition: definition.start)
        return definitions[max(0, before - 1)] if definitions else None

    def _compound(self, start: int, end: int) -> tuple[int, int] | None:
        """The longer short form of which this one is a part."""
        for match in _COMPOUND.finditer(self._text, max(0, start - _MAX_LENGTH), end + _MAX_LENGTH):
            if match.start() <= start and end <= match.end() and end - start < len(match[0]) <= _MAX_LENGTH:
                return match.span()
        return None


def _ends(text: str, start: int) -> list[int]:
    """Where a short form that starts with this word could end."""
    ends, limit = [], start + _MAX_LENGTH + 1
    part = _WORD.match(text, start, limit)
    while part and part.end() < limit:
        ends.append(part.end())
        part = _NEXT_PART.match(text, part.end(), limit)
    return [end for end in ends if end - start > 1]


def _key(short: str) -> str:
    """A key that is the same for "UTI", "U.T.I." and "UTIs", and for "AFib" and "Afib". "MG" and "Mg" differ."""
    key = short if short.isalnum() else "".join(_WORD.findall(short))
    key = key[:-1] if is_plural(key) else key
    return key.capitalize() if len(key) > 3 and not (key.isupper() or key.islower()) else key


def _is_a_side_or_a_numeral(mention: str, start: int, end: int) -> bool:
    """Whether its place in the mention shows that a defined short form is not meant: "catarata OI", "stage IC"."""
    short = mention[start:end]
    if short.lower() in SIDES_OR_NAMES:
        return len(mention) > len(short) + 1
    return not respell(mention[max(0, start - _MAX_LENGTH) : end]).endswith(respell(short))


def _written_out(before: str, long_form: str, mention: str, end: int) -> tuple[str, int]:
    """The text before a short form joined to its long form, without repeated words, and the offset to continue at."""
    words, ahead = long_form.split(), before.rstrip(_BETWEEN_FORMS)
    after = mention[end : end + 2 * len(long_form) + _MAX_LENGTH]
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
