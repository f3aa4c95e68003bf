"""The fields of JSON records, as the readers of several formats need them."""

from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any

from clinlab.corpus.patients import is_grouping_field
from clinlab.corpus.tables import plain_name

SHAPE_ERRORS = (TypeError, LookupError, ValueError, AttributeError, OverflowError)
"""What Python raises where a record has a value of another type than its format gives it, or lacks one."""
ID_FIELDS = ("id", "documentid", "docid", "noteid", "nctid", "pmid", "filename")
TEXT_FIELDS = ("text", "notetext", "data", "content")

plain_key = lru_cache(maxsize=1024)(plain_name)


def plain_fields(record: Mapping[str, Any]) -> dict[str, Any]:
    """A record whose field names are in lower case, without spaces and punctuation."""
    return {plain_key(key): value for key, value in record.items()}


def first_of(fields: Mapping[str, Any], keys: Iterable[str]) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def as_text(value: object) -> str:
    """A string or a number as text, and null as an empty one."""
    if isinstance(value, list | dict):
        raise TypeError
    return "" if value is None else str(value)


def scalar_fields(record: Mapping[str, Any], without: Collection[str] = ()) -> dict[str, str]:
    """The fields that hold a string or a number, except those whose plain names are in `without`.

    Of nested fields only the keys of patients and notes are kept, under names such as patient.id.
    """
    nested = {
        f"{key}.{name}": value
        for key, inner in record.items()
        if isinstance(inner, dict) and plain_key(key) not in ("meta", "metadata")
        for name, value in inner.items()
        if is_grouping_field(f"{key}.{name}")
    }
    return {
        key: str(value)
        for key, value in {**record, **nested}.items()
        if isinstance(value, str | int | float) and plain_key(key) not in without
    }


def whole_number(value: object) -> int | None:
    if isinstance(value, str) and value.strip().isdecimal():
        return int(value)
    if isinstance(value, int | float) and not isinstance(value, bool) and value % 1 == 0:
        return int(value)
    return None
