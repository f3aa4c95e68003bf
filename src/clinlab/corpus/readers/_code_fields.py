"""The columns, fields and infons that hold a span's codes. Every format gives them the same names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from clinlab.corpus.cells import is_code, is_sentence
from clinlab.corpus.codes import damaged_code, is_placeholder, split_codes
from clinlab.corpus.document import Span
from clinlab.corpus.readers._fields import as_text, first_of, plain_fields, plain_key
from clinlab.corpus.spreadsheet_changes import is_number_or_date
from clinlab.corpus.vocabularies import VOCABULARY_HEADING

# fmt: off
CODE_NAMES = [
    "gold_code", "code", "codes", "concept_id", "cui", "kb_id", "normalized", "gold", "identifier", "sctid", "snomed",
    "concept_code", "snomed_code", "snomed_id", "snomed_ct", "icd10", "icd10_code", "icd_code", "icd", "mesh_id",
    "hpo_id", "mesh", "omim", "código", "codigo", "kode", "normalized_id",
]
"""In order of preference. The names of the usual vocabularies come after these, and "concept" comes last."""
# fmt: on
SEPARATORS = "|+;\n"
_NAMES = [plain_key(name) for name in CODE_NAMES]
_NAME = re.compile(rf"(second|secondary|additional)?({VOCABULARY_HEADING}|{'|'.join(_NAMES)}|concept)s?([1-9]?)")
_VAGUE = ("normalized", "gold", "concept")
"""These fields could also hold a concept's name, a date or a flag."""

Coded = Sequence[tuple[str, ...]]
"""A span's codes in each vocabulary."""


@lru_cache(maxsize=256)
def code_fields(names: tuple[str, ...]) -> list[list[str]]:
    """The names that hold codes, in order of preference. Names such as code and code_2 are grouped in one list."""
    fields = defaultdict(list)
    for name in names:
        if parts := _NAME.fullmatch(plain_key(name)):
            fields[parts[2]].append((bool(parts[1]), parts[3], name))
    order = sorted(fields, key=lambda stem: _NAMES.index(stem) if stem in _NAMES else len(_NAMES) + (stem in _VAGUE))
    # Beside codes that are called gold, any others are somebody's predictions.
    kept = order[:1] + [stem for stem in order[1:] if stem not in _VAGUE and not order[0].startswith("gold")]
    return [[name for *_, name in sorted(fields[stem])] for stem in kept]


def is_code_field(name: str) -> bool:
    return bool(code_fields((name,)))


def with_codes(span: Span, coded: Coded) -> Span:
    """A span with the codes of the first vocabulary, until a terminology chooses among them."""
    if not any(coded):
        return span
    return replace(span, codes=coded[0], codes_by_vocabulary=tuple(coded) if any(coded[1:]) else ())


def coded_in(fields: Mapping[str, Any], where: str) -> Coded:
    """The codes in a JSON object or in infons, given under their plain names."""
    given = tuple(name for name, value in fields.items() if _may_be_codes(name, value))
    coded: dict[object, tuple[str, ...]] = defaultdict(tuple)
    for names in code_fields(given):
        for vocabulary, codes in (found for name in names for found in _codes(fields[name], where)):
            coded[names[0], vocabulary] += codes
    return list(filter(None, coded.values()))


def codes_in_text(value: str, where: str) -> tuple[str, ...]:
    """The codes in one value. A comma separates them only if all parts are codes, since a name may hold one."""
    parts: Iterable[str] = map(str.strip, re.split(f"[{SEPARATORS},]", value))
    are_codes = all(is_code(part) or is_placeholder(part) for part in parts)
    return split_codes(value, where, SEPARATORS + "," * are_codes)


def _may_be_codes(name: str, value: object) -> bool:
    if value in (None, "", []):
        # An empty field is skipped in favour of the next, unless it is the gold one.
        return name == "goldcode"
    if name not in _VAGUE:
        return not isinstance(value, bool)
    if isinstance(value, str):
        return not (is_number_or_date(value) or is_sentence(value))
    return name == "normalized" and not isinstance(value, bool)


def _codes(value: object, where: str) -> Iterator[tuple[object, tuple[str, ...]]]:
    """Codes, each time with the name of their vocabulary if the file gives one, as BigBio does."""
    for item in value if isinstance(value, list) else [value]:
        vocabulary, code = None, item
        if isinstance(item, dict):
            fields = plain_fields(item)
            vocabulary, code = fields.get("dbname"), first_of(fields, ("dbid", *_NAMES, "id"))
            if code is None and "dbid" not in fields:
                raise TypeError
        if isinstance(code, float):
            if code % 1 or code >= 10**15:
                raise damaged_code(str(code), where)
            code = int(code)
        # In a list each item is one code already.
        text = as_text(code)
        yield vocabulary, split_codes(text, where, "") if isinstance(value, list) else codes_in_text(text, where)
