"""What is particular to Prodigy's records: the annotator's answers, and a text that comes in several tasks."""

from collections.abc import Iterable, Iterator
from typing import Any

from clinlab.core.errors import ClinlabError
from clinlab.corpus.alignment import RawDocument
from clinlab.corpus.readers._fields import first_of

_SET_ASIDE = ("reject", "ignore")


def is_set_aside(task_or_span: object) -> bool:
    return isinstance(task_or_span, dict) and task_or_span.get("answer") in _SET_ASIDE


def join_tasks(tasks: Iterable[tuple[str, dict[str, Any], RawDocument]]) -> Iterator[RawDocument]:
    """One draft for each input, from the place, the record and the draft of each task.

    One annotator's tasks add up, since Prodigy may ask about one span or one label at a time. Several annotators must
    agree. Records without Prodigy's hash of the input stay as they are.
    """
    inputs: dict[object, dict[str, RawDocument]] = {}
    places: dict[object, str] = {}
    for where, record, draft in tasks:
        # Padded texts are not held back, since the limit on padding is checked as drafts are handed on.
        if "_input_hash" not in record or not draft.annotated or draft.padding:
            yield draft
            continue
        key = draft.id, draft.text, frozenset(pair for pair in draft.meta.items() if _is_about_the_text(pair[0]))
        places[key] = where
        annotator = first_of(record, ("_annotator_id", "_session_id"))
        first = inputs.setdefault(key, {}).setdefault(annotator if isinstance(annotator, str) else "", draft)
        if first is not draft:
            first.spans = list({mark.span: mark for mark in [*first.spans, *draft.spans]}.values())
            _add_counts(first, draft)
    for held, by_annotator in inputs.items():
        first, *others = by_annotator.values()
        for other in others:
            if {mark.span for mark in other.spans} != {mark.span for mark in first.spans}:
                raise ClinlabError(
                    f"{places[held]}: {len(by_annotator)} Prodigy annotators or sessions have labelled this text, and "
                    "they disagree. Settle it with prodigy review, or export the tasks of one annotator."
                )
            _add_counts(first, other)
        yield first


def _is_about_the_text(field: str) -> bool:
    """Prodigy's own fields differ between the tasks of one input. A patient's id tells two inputs apart."""
    return not field.startswith("_") and field not in ("answer", "score", "pattern", "flagged")


def _add_counts(first: RawDocument, other: RawDocument) -> None:
    for kind, count in [*other.counts.items(), ("repeated_annotations", 1)]:
        first.counts[kind] = first.counts.get(kind, 0) + count
