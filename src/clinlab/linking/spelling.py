"""Whether two strings are spellings of the same words, and how close they are."""

import re
from itertools import pairwise

from clinlab.linking.normalise import (
    ROMAN_NUMERALS,
    normalise,
    respell,
    with_plain_notation,
    with_plain_typography,
    without_accents,
)

_WORD = re.compile(r"[^\W_]+")
# Signs such as + < % / have a meaning and are kept. So is a point, comma or colon inside a number.
_PUNCTUATION = re.compile(r"""[;()\[\]{}"'`_!?¿¡,:.](?!(?:(?<=\d[,:.])|(?<=\.)(?<!\w\.))\d)""")
# These spaces are kept in a key. Without them, "type 1 2" would be "type 12", and "a febrile" "afebrile".
_MEANINGFUL_SPACE = re.compile(r" (?:(?<=\d )(?=\d)|(?<=^a )(?=[a-z]{5}))")
_NUMBER_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_ORDINALS = ("fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth", "eleventh", "twelfth")
_ORDINAL_ENDINGS = {1: "st", 2: "nd", 3: "rd"}
_SAME_WORDS = (
    {word: str(number) for number, word in enumerate(_NUMBER_WORDS, 1)}
    | {word: f"{number}th" for number, word in enumerate(_ORDINALS, 4)}
    | {
        f"{numeral}{_ORDINAL_ENDINGS.get(number, 'th')}": f"{number}{_ORDINAL_ENDINGS.get(number, 'th')}"
        for numeral, number in ROMAN_NUMERALS.items()
        if 1 < number <= len(_NUMBER_WORDS)
    }
    | {"first": "1st", "second": "2nd", "third": "3rd", "alfa": "alpha", "&": "and"}
    | dict.fromkeys(["positive", "positivo", "positiva"], "+")
    | dict.fromkeys(["negative", "negativo", "negativa"], "-")
    | {"grey": "gray", "fibre": "fiber", "fibres": "fibers", "goitre": "goiter"}
)
# Spelling variants, as (substring, pattern, replacement). The substring is tested first, because that is quicker.
_VARIANTS = [
    (substring, re.compile(pattern), plain)
    for substring, pattern, plain in [
        ("ae", r"ae(?=m[aiop]|t[ih]|di|c[aou]|sth|sar|v[iou])", "e"),  # anaemia
        ("oe", r"o?oe(?=dem|soph|str|lia|t[aou]|b[ai])|(?<=rh|pn)oe", "e"),  # oedema, diarrhoea
        ("our", r"(?<=[ildm])our", "or"),  # tumour
        ("+ve", r"\+ve", "+"),
        ("-ve", "-ve", "-"),
        ("sulph", "sulph", "sulf"),
        ("leuc", "leuc(?=[oe])", "leuk"),
        ("isation", "isation", "ization"),
        ("ised", "ised", "ized"),
        ("ising", "ising", "izing"),
        ("sdisease", r"(?<=[a-z]{4})sdisease", "disease"),  # Crohns disease
        ("ssyndrome", r"(?<=[a-z]{4})ssyndrome", "syndrome"),
    ]
]
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "Ä": "Ae", "Ö": "Oe", "Ü": "Ue"})
_BROKEN_AT_A_HYPHEN = re.compile(r"-(?:(?:(?<=[a-z]{4}-)|(?<=[Nn]on-))\s+|[ \r]*\n\s*)(?=\w)")
_NUMERAL_OR_LETTERS = re.compile(r"[IV](?<=\w[ -].)(?:(?<=I)V|(?<=V)I)?\b")
_NUMERAL_WITHOUT_A_SPACE = re.compile(r"[IVX](?<=[a-z]{3}.)[IVX]*\b")
_LONGEST_SHORT_FORM = 6
_WORD_OR_SIGN = re.compile(r"[+-](?:ve\b)?|\d+(?:st|nd|rd|th)?|[^\W\d_]+")
_SAME_MARKS = (
    {word: word[0] for word in ("alpha", "beta", "gamma", "delta", "kappa", "left", "right", "+ve", "-ve")}
    | {"lambda": "lambda"}
    | {numeral: str(number) for numeral, number in ROMAN_NUMERALS.items()}
)


def keys(text: str) -> set[str]:
    """Two strings are spellings of the same words if they share a key. Most have one key, and punctuation has none."""
    return {key for reading in _readings(text) if (key := _key(reading))}


def usual_spelling(word: str) -> str:
    """One spelling for a word in lower case: "edema" for "oedema", and "5th" for "fifth"."""
    return _without_variants(_SAME_WORDS.get(word, word))


def distance(mention: str, alias: str) -> tuple[int, int]:
    """How far apart two spellings of the same words are. The letter case of short forms counts first."""
    if mention == alias:
        return 0, 0
    differing = sum(one != other for one, other in zip(_looser_forms(mention), _looser_forms(alias), strict=True))
    return case_conflicts(mention, alias), differing


def case_conflicts(one: str, other: str) -> int:
    """How many letters differ in case, in the short forms that both strings have. "MG" is not "Mg"."""
    ours, theirs = _short_words(one), _short_words(other)
    in_capitals = _in_capitals(one) or _in_capitals(other)
    conflicts = 0
    for word in ours.keys() & theirs.keys():
        pair = ours[word], theirs[word]
        if len(word) <= 2 and (word not in pair or word in (one.strip(), other.strip())):
            case_matters = True  # It may be the symbol of an element, such as Mg.
        else:
            # A first capital may just start a sentence, and a name in capitals may just follow a house style.
            case_matters = not in_capitals and pair[0][1:] != pair[1][1:]
        conflicts += case_matters * sum(a != b for a, b in zip(*pair, strict=False))
    return conflicts


def pairs_in_common(one: str, other: str) -> int:
    """How many pairs of neighbouring words two strings share, which tells "right to left" from "left to right"."""
    ours, theirs = (set(pairwise(_WORD.findall(respell(text)))) for text in (one, other))
    return len(ours & theirs)


def split_marks(spelt: str) -> tuple[list[str], list[str]]:
    """Split a string into its words and its marks: numbers, signs, single letters and sides, each in one notation."""
    words, marks = [], []
    for token in _WORD_OR_SIGN.findall(spelt.lower()):
        token = _SAME_WORDS.get(token, token)
        if token[0].isdigit():
            marks.append(token.rstrip("stndrh"))
        elif token in _SAME_MARKS or len(token) == 1:
            marks.append(_SAME_MARKS.get(token, token))
        else:
            words.append(token)
    return words, marks


def _readings(text: str) -> set[str]:
    """The text, and any other way to read it."""
    readings = {text}
    if not text.isascii():
        readings.add(normalise(text, lowercase=False).translate(_UMLAUTS))  # Sjoegren
    if "'" in text or not text.isascii():
        readings.add(with_plain_typography(text).replace("'", ""))  # Wilm's tumour for Wilms tumour
    if "-" in text:
        readings.add(_BROKEN_AT_A_HYPHEN.sub("-", text))  # non- small
    if "I" in text or "V" in text:
        in_arabic = _NUMERAL_OR_LETTERS.sub(lambda numeral: str(ROMAN_NUMERALS[numeral[0].lower()]), text)  # Killip IV
        readings.add(_NUMERAL_WITHOUT_A_SPACE.sub(r" \g<0>", in_arabic))  # typeII
    return readings


def _key(text: str) -> str:
    words = _PUNCTUATION.sub(" ", respell(text)).split()
    return _without_variants(_MEANINGFUL_SPACE.sub("_", " ".join(map(_SAME_WORDS.get, words, words))).replace(" ", ""))


def _without_variants(key: str) -> str:
    for substring, pattern, plain in _VARIANTS:
        if substring in key:
            key = pattern.sub(plain, key)
    return key


def _looser_forms(text: str) -> tuple[str, ...]:
    """Forms of the text that ignore more and more. What is most likely to change the meaning is ignored last."""
    plain = with_plain_typography(text)
    unpunctuated, in_plain_notation = (
        _PUNCTUATION.sub(" ", each).lower().split() for each in (plain, with_plain_notation(plain))
    )
    joined = "".join(in_plain_notation)
    return (
        normalise(text),
        plain.lower(),
        " ".join(unpunctuated),
        " ".join(in_plain_notation),
        joined,
        without_accents(joined),
    )


def _short_words(text: str) -> dict[str, str]:
    words = _WORD.findall(with_plain_notation(with_plain_typography(text)).replace(".", ""))
    return {word.lower(): word for word in words if len(word) <= _LONGEST_SHORT_FORM}


def _in_capitals(text: str) -> bool:
    return text.isupper() and len(text.strip()) > _LONGEST_SHORT_FORM
