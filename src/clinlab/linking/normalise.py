"""Giving aliases and mentions one spelling: with `respell`, or only with `normalise` if candidates.respell is off."""

import re
import unicodedata

_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho sigma sigma tau upsilon "
    "phi chi psi omega"
)
_GREEK = {chr(code): name for code, name in enumerate(_GREEK_NAMES.split(), ord("\N{GREEK SMALL LETTER ALPHA}"))}
_GREEK_LETTER = re.compile("[\u0391-\u03a9\u03b1-\u03c9]")
_GREEK_WORD = re.compile("[\u0386-\u03ce]{3}")
# No German word starts with a sharp s, so there it was typed for a beta.
_SHARP_S_FOR_BETA = re.compile(r"(?<![^\W\d])ß")

_DASHES = "\u2010\u2011\u2012\u2013\u2014\u2015\u2043\u2212"
_APOSTROPHES = "\u2018\u2019\u201b\u02b9\u02bc\u2032\u00b4"
_INVISIBLE = "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys(_DASHES, "-")
    | dict.fromkeys(_APOSTROPHES, "'")
    | dict.fromkeys("“”„«»", '"')
    | dict.fromkeys(f"{_INVISIBLE}®™", "")
    | {"\N{FRACTION SLASH}": "/", "\N{INCREMENT}": "\N{GREEK SMALL LETTER DELTA}"}
)
# As plain digits, superscripts and fractions would join the number before them, but 10² is not 102.
_AFTER_A_DIGIT = re.compile("(?<=[0-9])(?=[¹²³\u2070-\u2079¼-¾\u2150-\u215e])")
# The hyphens that this does not match are minus signs, as in "CD4- cells", "Rh (-)", "HIV -ve" and "-2 SD".
_JOINING_HYPHEN = re.compile(r"-(?:(?<=[^\s(\[/-]-)-*(?=[\w(\[])|(?<!\S-)-*(?=\s+\S|(?![Vv][Ee]\b)[^\W\d]))")
_POSSESSIVE = re.compile(r"(?<=\w)['`]s\b|(?<=s)'(?!\w)", re.IGNORECASE)

# Accents are removed only from Latin and Greek letters. The Spanish tilde stays, because "año" is not "ano".
_ACCENTS = re.compile("(?<=[A-Za-z\u0391-\u03c9])(?!(?<=[Nn])\u0303)[\u0300-\u036f]+")
_LETTERS_WITHOUT_A_BASE = {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "\u0131": "i"}
_PLAIN_LETTERS = str.maketrans(
    _LETTERS_WITHOUT_A_BASE | {letter.upper(): _LETTERS_WITHOUT_A_BASE[letter].upper() for letter in "æœøłđ"}
)

_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
ROMAN_NUMERALS = {"x" * (number // 10) + _UNITS[number % 10]: number for number in range(1, 30)}
_NUMERAL = re.compile(r"([\divxIVX](?<!\w.)(?:(?<=\d)\d*|[ivxIVX]*))([a-hA-H]\d?)?\b")
"""An Arabic or Roman number, and then any letter of a subtype."""
_ALSO_WORDS = ("i", "v", "x", "iv", "vi", "xx")
"""These are often not numbers: "troponin I", "lead V1", "X-linked", "IV fluids", "VI" (left ventricle), "46,XX"."""
_NUMBERED = (
    "(?:sub)?(?:types?|tipos?|typ)|fa[ck]tor(?:e?s)?|facteur|stages?|stade|stadium|estadios?|etapa|grad(?:es?|os?)?|"
    "class(?:es?)?|clase|klasse|groups?|grupo|phase|fase|level|nivel|zone|zona|category|complex|complejo|collagen|"
    "nerves?|nervio|par|craneal|cn|nyha|asa|figo|ckd|cin|mps|gsd|eds"
)
_BEFORE_A_NUMERAL = re.compile(
    rf"\b(?:{_NUMBERED}|(?:[ivx]{{2,}}|(?:{_NUMBERED}) [ivx])[a-h]?(?: (?:and|or|to|y|o))?)[ ,:/(]+$", re.IGNORECASE
)
_AFTER_A_NUMERAL = re.compile(r" (?:cranial nerve|nerve|par craneal|par|degree|grado)\b", re.IGNORECASE)
_END_OF_A_NAME = re.compile(r"$|[,;)]| \(| (?:deficiency|disease|syndrome)\b", re.IGNORECASE)
_NAME_OF_A_DISEASE = re.compile(r"(?:osis|disease|syndrome|dystrophy|emia|uria|plasia)[ ,]+$", re.IGNORECASE)
_CONTEXT_CHARACTERS = 30


def normalise(text: str, lowercase: bool = True) -> str:
    """Compose accents and collapse white space, so that strings which look the same are equal."""
    tidy = " ".join(unicodedata.normalize("NFC", text).split())
    return tidy.lower() if lowercase else tidy


def respell(text: str, lowercase: bool = True) -> str:
    """Spell alike "Ménière's" and "Meniere", "non-small" and "non small", or "factor VIII" and "factor 8"."""
    spelt = without_accents(with_plain_notation(with_plain_typography(text)))
    return spelt.lower() if lowercase else spelt


def with_plain_typography(text: str) -> str:
    """Replace ligatures and wide or raised characters with plain ones, and hyphens between words with spaces."""
    if not text.isascii():
        # The table is applied twice: NFKC would take some of its signs apart, and it also produces some of them.
        text = unicodedata.normalize("NFKC", _AFTER_A_DIGIT.sub(" ", text).translate(_TYPOGRAPHY))
        text = text.translate(_TYPOGRAPHY)
    if "-" in text:
        text = _JOINING_HYPHEN.sub(" ", text)
    return " ".join(text.split())


def with_plain_notation(text: str) -> str:
    """Remove possessives, write Roman numerals as Arabic ones, and write Greek letters as their names."""
    if "'" in text or "`" in text:
        text = _POSSESSIVE.sub("", text)
    text = _NUMERAL.sub(_in_arabic, text)
    if not text.isascii() and not _GREEK_WORD.search(text):
        text = _GREEK_LETTER.sub(_name_of_greek_letter, _SHARP_S_FOR_BETA.sub("\N{GREEK SMALL LETTER BETA}", text))
    return text


def without_accents(text: str) -> str:
    if text.isascii():
        return text
    bare = _ACCENTS.sub("", unicodedata.normalize("NFD", text))
    return unicodedata.normalize("NFC", bare).translate(_PLAIN_LETTERS)


def _name_of_greek_letter(letter: re.Match[str]) -> str:
    before, after = letter.string[letter.start() - 1 : letter.start()], letter.string[letter.end() : letter.end() + 1]
    space_before = " " if before.isalnum() and not _GREEK_LETTER.match(before) else ""
    return f"{space_before}{_GREEK.get(letter[0].lower(), letter[0])}{' ' if after.isalnum() else ''}"


def _in_arabic(match: re.Match[str]) -> str:
    """Letter case is ignored here, because an alias and its mention must get the same spelling in any case."""
    numeral, subtype = match[1].lower(), match[2]
    number = numeral if numeral.isdigit() else ROMAN_NUMERALS.get(numeral)
    if number is None or (numeral in _ALSO_WORDS and not _is_a_number(match)):
        return match[0]
    # The subtype becomes a word of its own, so that "type IIA" is more similar to "type 2" than to "type 1".
    return f"{number} {subtype}" if subtype else str(number)


def _is_a_number(match: re.Match[str]) -> bool:
    """Whether the words around a Roman numeral that is also a word or a letter show that it counts something."""
    text, numeral = match.string, match[1].lower()
    before = text[max(0, match.start() - _CONTEXT_CHARACTERS) : match.start()]
    if _BEFORE_A_NUMERAL.search(before) or _AFTER_A_NUMERAL.match(text, match.end()):
        return True
    if numeral.startswith("x") or not _END_OF_A_NAME.match(text, match.end()):
        return False  # "Trisomy X" is not trisomy 10.
    return bool(_NAME_OF_A_DISEASE.search(before)) or (match[0].lower() == "i" and before.endswith(" "))
