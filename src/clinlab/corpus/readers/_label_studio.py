"""Label Studio's JSON and JSON-MIN exports of a project that labels plain text."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from clinlab.core.errors import ClinlabError
from clinlab.corpus.alignment import RawDocument, RawSpan, align, cuts_word
from clinlab.corpus.document import Span
from clinlab.corpus.readers._code_fields import code_fields, codes_in_text, is_code_field, with_codes
from clinlab.corpus.readers._fields import (
    SHAPE_ERRORS,
    TEXT_FIELDS,
    as_text,
    plain_key,
    scalar_fields,
    whole_number,
)

_NOT_DATA = ("id", "annotator", "annotationid", "createdat", "updatedat", "leadtime", "agreement")
_TEXT_FIELDS = (*TEXT_FIELDS, "note", "report", "body")
_SAMPLE = 50
_ADDRESS = re.compile(r"(?:[a-z][\w-]*://|/data/)\S+")
_Result = dict[str, Any]
"""What one control says of one region: its `value`, the control's name as `from_name`, and the text's as `to_name`."""


@dataclass
class _Task:
    where: str
    id: str | None
    data: dict[str, Any]
    annotations: list[list[RawSpan]] = field(default_factory=list)
    """The spans of each annotation that was submitted."""
    text_names: set[str] = field(default_factory=set)
    counts: Counter[str] = field(default_factory=Counter)


def is_task(record: object) -> bool:
    """Whether a record is a Label Studio task. In JSON-MIN, a task without regions looks like any other record."""
    return isinstance(record, dict) and (_is_full(record) or any(map(_is_regions, record.values())))


def read_tasks(records: Iterable[tuple[str, Any]]) -> Iterator[RawDocument]:
    """A document for each task of an export, given its records with their places."""
    tasks: dict[str, _Task] = {}
    for where, record in records:
        try:
            task = (_full_task if _is_full(record) else _minimal_task)(record, where)
        except SHAPE_ERRORS:
            raise ClinlabError(f"{where}: this is not a Label Studio task. Export the project again as JSON.") from None
        # JSON-MIN has a record for each annotation, so a task comes again for each further annotator.
        first = tasks.setdefault(task.id or where, task)
        if first is not task and scalar_fields(first.data) == scalar_fields(task.data):
            first.annotations += task.annotations
        elif first is not task:
            tasks[where] = task
    text_field = _text_field(list(tasks.values()))
    return (_raw_document(task, text_field) for task in tasks.values())


def _is_full(record: dict[str, Any]) -> bool:
    return isinstance(record.get("data"), dict) and not any(isinstance(record.get(key), str) for key in TEXT_FIELDS)


def _is_regions(value: object) -> bool:
    match value:
        case [{"start": _, "end": _, **rest}, *_]:
            return "label" not in rest and any(key == "taxonomy" or str(key).endswith("labels") for key in rest)
    return False


def _full_task(record: dict[str, Any], where: str) -> _Task:
    meta = record.get("meta")
    task = _Task(where, as_text(record.get("id")) or None, (meta if isinstance(meta, dict) else {}) | record["data"])
    made = record.get("annotations") or record.get("completions") or []
    submitted = [each for each in made if not (each.get("was_cancelled") or each.get("skipped"))]
    for annotation in [each for each in submitted if each.get("ground_truth")] or submitted:
        results = annotation["result"] or []
        task.annotations.append(_raw_spans(results, task))
        task.text_names |= {as_text(each.get("to_name")) for each in results if "start" in each.get("value", ())}
    task.counts["rejected_documents"] = int(bool(made) and not submitted)
    if not submitted:
        # An export may list predictions by their ids alone.
        predictions = [each for each in record.get("predictions") or () if isinstance(each, dict)]
        task.counts["predicted_spans"] = sum(len(each.get("result") or ()) for each in predictions)
    return task


def _minimal_task(record: dict[str, Any], where: str) -> _Task:
    data = {key: value for key, value in record.items() if plain_key(key) not in _NOT_DATA}
    task = _Task(where, as_text(record.get("id")) or None, data)
    regions = {key: values for key, values in data.items() if _is_regions(values)}
    # JSON-MIN has no predictions of its own, but passes on those that were imported among a task's data.
    predicted = [key for key in regions if plain_key(key).startswith(("pred", "preannot"))]
    results = [{"from_name": key, "value": each} for key in regions if key not in predicted for each in regions[key]]
    for key in filter(is_code_field, data.keys() - regions.keys()) if results else ():
        for answer in filter(None, data[key] if isinstance(data[key], list) else [data[key]]):
            if isinstance(answer, dict) and "start" in answer:
                results.append({"from_name": key, "value": answer})
            else:
                # JSON-MIN may write a region's one answer without the region.
                task.counts["codes_without_span"] += 1
    if record.get("was_cancelled"):
        task.counts["rejected_documents"] = 1
    elif results or record.get("annotation_id", [] in data.values()):
        task.annotations.append(_raw_spans(results, task))
    else:
        task.counts["predicted_spans"] = sum(len(regions[key]) for key in predicted)
    return task


def _raw_spans(results: list[_Result], task: _Task) -> list[RawSpan]:
    regions: dict[tuple[str, int, int], list[_Result]] = defaultdict(list)
    for result in results:
        value = result.get("value") or {}
        if "start" not in value:
            task.counts["other_annotations"] += 1
            continue
        start, end = whole_number(value["start"]), whole_number(value["end"])
        if start is None or end is None or "startOffset" in value:
            raise ClinlabError(
                f"{task.where}: this Label Studio project labels HyperText, Paragraphs or audio, whose offsets do not "
                "count the characters of one text. clinlab reads projects that use the Text tag."
            )
        regions[as_text(result.get("id")), start, end].append(result)
    return [
        raw_span
        for (_, start, end), said in regions.items()
        for raw_span in _region_spans(start, end, said, task.where)
    ]


def _region_spans(start: int, end: int, results: list[_Result], where: str) -> Iterator[RawSpan]:
    """A span for each label of a region. What other controls say of the region is its code, or else its comment."""
    labels: list[Any] = []
    codes: dict[str, list[str]] = defaultdict(list)
    chosen, comments, quote = [], [], None
    for result in results:
        value, typed = result["value"], result["value"].get("text")
        quote = typed if isinstance(typed, str) and typed else quote
        labels += value.get("labels") or ()
        leaves = [path[-1] for path in value.get("taxonomy") or ()]
        chosen += leaves
        answers = list(
            map(as_text, [*leaves, *(value.get("choices") or ()), *(typed if isinstance(typed, list) else ())])
        )
        if is_code_field(control := as_text(result.get("from_name"))):
            codes[control] += [code for answer in answers for code in codes_in_text(answer, where)]
        else:
            comments += answers
        if isinstance(meta := result.get("meta"), dict) and isinstance(meta.get("text"), list):
            comments += [said for said in map(as_text, meta["text"]) if said not in comments]
    coded = [tuple(code for name in names for code in codes[name]) for names in code_fields(tuple(codes))]
    for label in labels or chosen or [""]:
        yield RawSpan(
            with_codes(Span(start, end, as_text(label).strip(), comment="|".join(comments)), coded), quote, where
        )


def _text_field(tasks: list[_Task]) -> str | None:
    """The field of the tasks' data that was labelled. An export names only the tag that showed it."""
    names = {name for task in tasks for name in task.text_names}
    if len(names) > 1:
        raise ClinlabError(
            f"{next(task.where for task in tasks if task.text_names)}: this Label Studio project labels "
            f"{len(names)} texts in each task, and a document has one. Export each text as a task of its own."
        )
    sample = [task for task in tasks if any(task.annotations)][:_SAMPLE] or tasks[:_SAMPLE]

    def likelihood(key: str) -> tuple[int, bool, bool, int]:
        texts = [(text, task) for task in sample if isinstance(text := task.data.get(key), str)]
        fitting = sum(_count_fitting(text, raw_spans) for text, task in texts for raw_spans in task.annotations[:1])
        return fitting, key in names, plain_key(key) in _TEXT_FIELDS, sum(len(text) for text, _ in texts)

    return max((key for key, value in sample[0].data.items() if isinstance(value, str)), key=likelihood, default=None)


def _count_fitting(text: str, raw_spans: list[RawSpan]) -> int:
    spans = align(RawDocument(None, text, raw_spans, likely_counting="utf-16"))
    return sum(
        bool(span and (raw_span.quote or not cuts_word(text, span)))
        for raw_span, span in zip(raw_spans, spans, strict=True)
    )


def _raw_document(task: _Task, text_field: str | None) -> RawDocument:
    text = task.data.get(text_field or "")
    if not isinstance(text, str) or _ADDRESS.fullmatch(text):
        raise ClinlabError(
            f"{task.where}: the Label Studio task does not hold its text, or holds only its address. "
            "Put each text in the data of its task."
        )
    meta = scalar_fields(task.data, without=("id", plain_key(text_field or "")))
    raw = RawDocument(task.id, text, meta=meta, counts=task.counts, annotated=bool(task.annotations))
    raw.likely_counting = "utf-16"
    first, *others = task.annotations or [[]]
    if any({raw_span.span for raw_span in other} != {raw_span.span for raw_span in first} for other in others):
        raise ClinlabError(
            f"{task.where}: the Label Studio task has {len(task.annotations)} annotations, and its annotators "
            "disagree. Keep one annotation for each task, or mark one as the ground truth and export as JSON."
        )
    task.counts["repeated_annotations"] = len(others)
    return replace(raw, spans=first)
