"""The words in which tables and annotation tools say that a span is negated, historical and so on."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from clinlab.corpus.document import Assertion
from clinlab.corpus.tables import plain_name

Flags = frozenset[str]
"""Names from `Assertion.FLAGS`."""


def _meanings(words: Mapping[str, str]) -> dict[str, Flags]:
    return {word: frozenset(flags.split()) for flags, spellings in words.items() for word in spellings.split()}


# Each of these may be the name of a yes-or-no attribute, or the value of one such as "assertion".
_STATES = _meanings(
    {
        "negated": "negated negation neg absent negado negada negación",
        "historical": "historical historic history historyof past",
        "hypothetical": "hypothetical conditional possible probable uncertain uncertainty speculated speculation "
        "speculative suspected",
        "other_person": "otherperson family familymember associatedwithsomeoneelse someoneelse notpatient",
        "historical other_person": "familyhistory",
    }
)
_NOTHING = _meanings({"": "present affirmed asserted"})
_VALUES_OF = {
    "assertion": {},
    "assertionstatus": {},
    "certainty": _meanings({"": "certain definite positive", "negated": "negative"}),
    "polarity": _meanings({"": "positive pos", "negated": "negative"}),
    "temporality": _meanings({"": "recent current", "hypothetical": "notparticular future"}),
    "experiencer": _meanings({"": "patient", "other_person": "other"}),
}
_YES = frozenset(["true", "t", "yes", "y", "1", "1.0", "x", "sí", "si", "verdadero", "wahr", "ja", "vrai", "oui"])
_NO = frozenset(["false", "f", "no", "n", "0", "0.0", "falso", "falsch", "nein", "faux", "non"])


def names_an_assertion(name: str) -> bool:
    return _state(name) is not None or plain_name(name) in _VALUES_OF


@lru_cache(maxsize=1024)
def flags_of(name: str, value: str = "true") -> Flags | None:
    """The flags that an attribute sets with this value. None if either is not known."""
    state, plain, answer = _state(name), plain_name(name), value.strip().casefold()
    if answer in _YES or answer in _NO:
        if state is None:
            return _NOTHING.get(plain) if answer in _YES else None
        return state if answer in _YES else frozenset()
    if state is None and plain not in _VALUES_OF:
        return None
    word = plain_name(value)
    if state is not None and word.startswith(("not", "non")) and _STATES.get(word[3:]) == state:
        return frozenset()
    return {**_STATES, **_NOTHING, **_VALUES_OF.get(plain, {})}.get(word)


def as_assertion(flags: Iterable[Flags]) -> Assertion:
    return Assertion(**{flag: True for each in flags for flag in each})


def _state(name: str) -> Flags | None:
    return _STATES.get(plain_name(name).removeprefix("is"))
