"""JSON records, one a line or in one array: ours, tokens with tags, Prodigy's, doccano's and BigBio's."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from clinlab.corpus.alignment import Draft, Mark, enclose
from clinlab.corpus.codes import damaged_code, split_codes
from clinlab.corpus.readers.conll import from_tags
from clinlab.corpus.readers.passages import lay_out
from clinlab.corpus.sources import Readable, walk
from clinlab.corpus.tables import plain_name
from clinlab.corpus.text import read_records
from clinlab.store.errors import ClinlabError

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_IDS = ("id", "documentid", "docid", "noteid", "nctid", "pmid", "filename")
_TEXTS = ("text", "notetext", "data", "content")
_SPANS = ("spans", "entities", "ents", "annotations", "label", "labels")
_TAGS = ("nertags", "tags", "ner", "labels")
_CODES = ("codes", "code", "kbid", "cui", "conceptid", "normalized")
_KEPT_EXTRAS = ("confidence", "score", "name", "logmar")
_EXAMPLE = 'A line looks like {"id": "n1", "text": "VA 6/18", "spans": [{"start": 3, "end": 7, "label": "VA"}]}.'
_plain_key = lru_cache(maxsize=1024)(plain_name)


def read_jsonl(path: Readable) -> Iterator[Draft]:
    for source in walk(path, JSON_SUFFIXES):
        records = list(read_records(source))
        # Prodigy keeps the tasks that its annotator rejected or skipped.
        drafts = [
            read_record(record, where)
            for where, record in records
            if not (isinstance(record, dict) and record.get("answer") in ("reject", "ignore"))
        ]
        if drafts:
            drafts[0].counts["rejected_documents"] = len(records) - len(drafts)
        yield from drafts


def read_record(record: Any, where: str, *, tags_needed: bool = True) -> Draft:
    fields = _fields(record, where, "a document")
    try:
        draft = _content(fields, where, tags_needed)
    except (TypeError, KeyError, IndexError, ValueError, AttributeError):
        raise ClinlabError(f"{where}: a field has the wrong shape. {_EXAMPLE}") from None
    extra = fields.get("meta") or fields.get("metadata")
    draft.meta = {
        key: str(value)
        for key, value in [*(extra.items() if isinstance(extra, dict) else ()), *record.items()]
        if isinstance(value, str | int | float) and _plain_key(key) not in (*_TEXTS, "id")
    }
    # BigBio's id only numbers the records.
    name = _first(fields, ("documentid", "id") if "passages" in fields else _IDS)
    if name is not None:
        draft.id, draft.unit = str(name).strip(), "documents"
    return draft


def _fields(record: object, where: str, what: str) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise ClinlabError(f"{where}: {what} must be a JSON object. {_EXAMPLE}")
    return {_plain_key(key): value for key, value in record.items()}


def _first(fields: Mapping[str, Any], keys: tuple[str, ...]) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def _content(fields: Mapping[str, Any], where: str, tags_needed: bool) -> Draft:
    text, tokens = _first(fields, _TEXTS), fields.get("tokens")
    if "passages" in fields:
        pieces = [zip(passage["offsets"], passage["text"], strict=True) for passage in fields["passages"]]
        text = lay_out([(offsets[0], part) for piece in pieces for offsets, part in piece], where)
    elif tokens and isinstance(tokens[0], str) and "spans" not in fields:
        tags = _first(fields, _TAGS)
        if _is_tag_list(tags) or not isinstance(text, str):
            return _tagged(tokens, ["O"] * len(tokens) if tags is None and not tags_needed else tags, where)
    elif tokens == [] and text is None:
        return from_tags([], [], where)
    if not isinstance(text, str):
        raise ClinlabError(f"{where}: the record has no text, and no tokens with tags. {_EXAMPLE}")
    # doccano writes a document's own classes under label, beside its entities.
    lists = [fields[key] for key in _SPANS if fields.get(key) and (key in _SPANS[:4] or _holds_spans(fields[key]))]
    if lists and not isinstance(lists[0], list):
        raise TypeError
    return Draft(None, text, [_mark(span, tokens, where) for span in (lists[0] if lists else ())])


def _is_tag_list(value: object) -> bool:
    return isinstance(value, list) and bool(value) and not _holds_spans(value)


def _holds_spans(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, list | dict) for item in value)


def _tagged(tokens: list[str], tags: object, where: str) -> Draft:
    if not isinstance(tags, list) or len(tags) != len(tokens):
        raise ClinlabError(f"{where}: ner_tags must be a list with one tag for each of the {len(tokens)} tokens.")
    if not all(isinstance(tag, str) for tag in tags):
        raise ClinlabError(
            f"{where}: the tags are numbers, and the file does not say what they stand for. "
            "Export them as names such as B-Disease (in Hugging Face datasets, with the feature's int2str)."
        )
    return from_tags(tokens, tags, where)


def _mark(span: Any, tokens: Any, where: str) -> Mark:
    if isinstance(span, list):
        span = dict(zip(("start", "end", "label"), span, strict=False))
    fields = _fields(span, where, "a span")
    ends = _first(fields, ("start", "startoffset", "begin")), _first(fields, ("end", "endoffset"))
    pieces = _first(fields, ("fragments", "offsets")) or [ends]
    quote = _first(fields, ("text", "mention"))
    if isinstance(quote, list):
        quote = " ".join(quote)
    elif quote is None and "tokenstart" in fields and tokens and isinstance(tokens[0], dict):
        quote = " ".join(token["text"] for token in tokens[fields["tokenstart"] : fields["tokenend"] + 1])
    label = _first(fields, ("label", "type", "entitytype", "entitygroup"))
    if isinstance(label, list | dict):
        raise TypeError
    offsets = [(_offset(start, where), _offset(end, where)) for start, end in pieces]
    found = enclose(offsets, "" if label is None else str(label).strip(), _codes(_first(fields, _CODES), where))
    if extra := {key: value for key, value in span.items() if _plain_key(key) in _KEPT_EXTRAS}:
        found = replace(found, confidence=extra.pop("confidence", None), extra=extra)
    return Mark(found, None if quote is None else str(quote), where)


def _offset(value: object, where: str) -> int:
    if isinstance(value, str) and value.strip().isdecimal():
        return int(value)
    if isinstance(value, int | float) and not isinstance(value, bool) and value % 1 == 0:
        return int(value)
    raise ClinlabError(f"{where}: a span needs a start and an end that are whole numbers. {_EXAMPLE}")


def _codes(value: object, where: str) -> tuple[str, ...]:
    if value is None:
        return ()
    if isinstance(value, list):
        # In a list each item is one code already.
        return tuple(code for item in value for code in _code(item, where, separators=""))
    return _code(value, where, "|+")


def _code(value: object, where: str, separators: str) -> tuple[str, ...]:
    if isinstance(value, dict):
        value = value["db_id"]
    if isinstance(value, float):
        if value % 1 or value >= 10**15:
            raise damaged_code(str(value), where)
        value = int(value)
    if not isinstance(value, str | int):
        raise TypeError
    return split_codes(str(value), where, separators)
