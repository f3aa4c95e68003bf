"""The forms in which notes write the long names of a classification: "Pneumonia, unspecified organism"."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from clinlab.extraction.matching.language import word_lists
from clinlab.terminology.concepts import Terminology

_ASIDE = re.compile(r" (?:[(\[][^()\[\]]{3,}[)\]])+")
_ALTERNATIVES = re.compile(r"\b([^\W\d_]{4,})/([^\W\d_]{4,})\b")
_WORD_IN_BRACKETS = re.compile(r"\(([a-z]{4,})\)")
_SUBTYPE = re.compile(r" [A-Z\d](?![^ ,])")
_WORD = re.compile(r"\w+")
_SHARE_OF_A_FIXED_PAIR = 0.9


def shorter_forms(terminology: Terminology, language: str) -> list[list[str]]:
    """For each concept, the forms that are no alias of it. One that a concept above it has too is left to that one."""
    concepts = terminology.concepts
    shortener = _Shortener([alias for concept in concepts for alias in concept.aliases], language)
    forms = [dict.fromkeys(form for alias in each.aliases for form in shortener.plain(alias)) for each in concepts]
    taken = {form.lower() for concept, own in zip(concepts, forms, strict=True) for form in (*concept.aliases, *own)}
    owners = defaultdict(set)
    for concept, own in zip(concepts, forms, strict=True):
        guessed = (form for alias in concept.aliases for form in shortener.guessed(alias))
        own.update(dict.fromkeys(form for form in guessed if form.lower() not in taken))
        for form in own:
            owners[form.lower()].add(concept.id)

    def is_left_to_another(form: str, code: str) -> bool:
        rivals = owners[form.lower()]
        return len(rivals) > 1 and len(rivals & terminology.ancestors(code)) > 1

    return [
        [form for form in own if form not in concept.aliases and not is_left_to_another(form, concept.id)]
        for concept, own in zip(concepts, forms, strict=True)
    ]


class _Shortener:
    """Shortens aliases. It learns from their brackets which words may be left out beside which."""

    def __init__(self, aliases: Sequence[str], language: str) -> None:
        lists = word_lists(language)
        filler, linking, relation = (_any_of(lists[name]) for name in ("fillers", "ignored", "relations"))
        other = rf"(?!(?:{relation}|{linking})\b)[\w-]+"
        self._filler = re.compile(rf"\b(?:{filler})\b", re.IGNORECASE)
        self._unsaid = re.compile(
            # A whole clause, as in ", site not specified"; or else "of unspecified site"; or else just the filler.
            rf", (?:{other} )?(?:{filler})(?: {other}){{0,3}}(?=,|$)"
            rf"| (?:{linking}|{relation}) (?:{filler}) (?:{_any_of(lists['aspects'])})\b"
            rf"|^(?:{filler}) (?!(?:{_any_of(lists['conjunctions'])})\b)|,? (?:{filler})\b",
            re.IGNORECASE,
        )
        self._wordings = [pair.replace("_", " ").split("/") for pair in lists["wordings"]]

        self._optional: dict[str, set[str]] = defaultdict(set)
        grammatical = {*lists["ignored"], *lists["relations"], *lists["conjunctions"], *lists["negations"]}
        for alias in aliases:
            for word in set(_WORD_IN_BRACKETS.findall(alias)) - grammatical if "(" in alias else ():
                self._optional[word] |= set(_WORD.findall(_ASIDE.sub("", alias).lower())) - grammatical
        before: dict[str, Counter[str]] = defaultdict(Counter)
        for words in (alias.lower().replace(",", "").split() for alias in aliases) if self._optional else ():
            for place, word in enumerate(words):
                if word in self._optional:
                    before[word][words[place - 1] if place else ""] += 1
        # "Mellitus" follows nothing but "diabetes", so it adds nothing to it. "Acute" tells concepts apart.
        self._redundant = {
            word
            for word, counts in before.items()
            if any(other and count >= _SHARE_OF_A_FIXED_PAIR * counts.total() for other, count in counts.items())
        }

    def plain(self, alias: str) -> list[str]:
        """Without "(primary)" and "unspecified", and with each half of "aplasia/hypoplasia"."""
        bare = self._bare(alias)
        halves = [_ALTERNATIVES.sub(half, bare) for half in (r"\1", r"\2")] if "/" in bare and " " in bare else []
        return [bare, *halves]

    def guessed(self, alias: str) -> Iterator[str]:
        """In a usual wording, or without a word that another alias has in brackets, as "diabetes (mellitus)" does."""
        lower = alias.lower()
        for formal, usual in self._wordings:
            if formal in lower:
                yield re.sub(rf"\b{formal}s?\b", usual, self._bare(alias), flags=re.IGNORECASE)
        if self._optional.keys().isdisjoint(lower.replace(",", "").split()):
            return
        has_a_subtype, is_unspecified = _SUBTYPE.search(alias), self._filler.search(alias)
        words = self._bare(alias).split()
        plain = [word.lower().rstrip(",") for word in words]
        for place, word in enumerate(plain if len(words) > 2 else ()):
            # A subtype implies a word such as "viral". But "hepatitis C" need not be "acute hepatitis C".
            is_implied = word in self._redundant or (has_a_subtype and (is_unspecified or place > 0))
            if is_implied and self._optional.get(word, set()) & set(plain[max(0, place - 1) : place + 2]):
                comma = "," * (place > 0 and words[place].endswith(","))
                yield " ".join([" ".join(words[:place]) + comma, *words[place + 1 :]]).strip()

    def _bare(self, alias: str) -> str:
        bare = _ASIDE.sub("", alias)
        return self._unsaid.sub("", bare) if self._filler.search(bare) else bare


def _any_of(phrases: Sequence[str]) -> str:
    return "|".join(re.escape(phrase).replace("_", " ") for phrase in phrases) or "(?!)"
