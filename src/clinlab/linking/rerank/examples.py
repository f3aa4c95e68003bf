"""Preparing what a reranker reads, and which answers are right. Training and scoring both use this."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clinlab.linking.mentions import NO_CANDIDATE, Candidates, Mention, gold_concepts
from clinlab.linking.normalise import normalise
from clinlab.linking.rerank.settings import RerankerSettings
from clinlab.terminology.concepts import Terminology

NOT_READ = -1
"""The row of a mention that has no candidates, and so has no example."""


@dataclass(frozen=True)
class RerankerExamples:
    """The inputs of a reranker, with a row for each mention that is read. Repeated mentions may share a row."""

    contexts: list[tuple[str, str, str]]
    """The text before the mention, the mention, and the text after it."""
    concepts: NDArray[np.int32]
    aliases: NDArray[np.object_]
    retrieval: NDArray[np.float32]
    """(rows, candidates): the scores before reranking."""
    right: NDArray[np.float32]
    """(rows, candidates + 1): how many of the row's mentions have each candidate as gold. The last is NO_CODE."""

    def __len__(self) -> int:
        return len(self.contexts)

    def __getitem__(self, keep: NDArray[np.bool_]) -> "RerankerExamples":
        contexts = [context for context, kept in zip(self.contexts, keep, strict=True) if kept]
        return RerankerExamples(
            contexts, self.concepts[keep], self.aliases[keep], self.retrieval[keep], self.right[keep]
        )

    def content(self) -> object:
        """Everything in the examples, for a cache key."""
        return self.contexts, self.concepts, self.aliases.tolist(), self.retrieval, self.right


def prepare(
    mentions: Sequence[Mention], candidates: Candidates, terminology: Terminology, settings: RerankerSettings
) -> tuple[RerankerExamples, NDArray[np.intp], dict[str, int]]:
    """The examples, each mention's row among them (or NOT_READ), and the counts of what was unusual."""
    concepts, scores = candidates.concepts[:, : settings.k], candidates.scores[:, : settings.k]
    candidate_counts = (concepts != NO_CANDIDATE).sum(axis=1)
    width, ranks = concepts.shape[1], candidates.ranks(gold_concepts(mentions, terminology))
    one_code = np.array([len(mention.gold) == 1 for mention in mentions], dtype=bool)
    has_right_candidate = (ranks > 0) & (ranks <= width)
    rows, firsts = _assign_rows(mentions, concepts, deduplicate=settings.deduplicate)

    right = np.zeros((len(mentions), width + 1), dtype=np.float32)
    labelled = one_code & (rows != NOT_READ)
    np.add.at(right, (rows[labelled], np.where(has_right_candidate, ranks - 1, width)[labelled]), 1)
    # NO_CODE never overrules an exact match, so if that is the only candidate, both answers are equally right.
    settled = rows[candidates.exact[:, 0] & (candidate_counts == 1)]
    right[settled, width] = right[settled, 0]

    examples = RerankerExamples(
        [_context(mentions[number], settings.context) for number in firsts],
        concepts[firsts],
        candidates.aliases[firsts, : settings.k],
        np.where(concepts != NO_CANDIDATE, scores, 0).astype(np.float32)[firsts],
        right[: len(firsts)],
    )
    counts: dict[str, Any] = {
        "mentions": len(mentions),
        "composite": sum(len(mention.gold) > 1 for mention in mentions),
        "repeated": np.count_nonzero(candidate_counts) - len(firsts),
        "no_context": sum(not "".join(mention.context(settings.context)).strip() for mention in mentions),
        "fewer_candidates": np.count_nonzero((candidate_counts < settings.k) & ~candidates.exact[:, 0]),
        "no_candidates": np.count_nonzero(candidate_counts == 0),
        "no_right_candidate": np.count_nonzero(one_code & ~has_right_candidate),
    }
    return examples, rows, {name: int(count) for name, count in counts.items()}


def _assign_rows(
    mentions: Sequence[Mention], concepts: NDArray[np.int32], *, deduplicate: bool
) -> tuple[NDArray[np.intp], list[int]]:
    """Each mention's row among the examples, and the first mention of each row."""
    rows = np.full(len(mentions), NOT_READ)
    firsts: list[int] = []
    row_of_key: dict[object, int] = {}
    for number in np.flatnonzero((concepts != NO_CANDIDATE).any(axis=1)).tolist():
        mention = mentions[number]
        key = (mention.document.id, mention.document.text, mention.text, mention.query, concepts[number].tobytes())
        rows[number] = row_of_key.setdefault(key if deduplicate else number, len(firsts))
        if rows[number] == len(firsts):
            firsts.append(number)
    return rows, firsts


def _context(mention: Mention, characters: int) -> tuple[str, str, str]:
    before, after = mention.context(characters)
    # An abbreviation's definition is usually outside the context, so the long form is added in brackets.
    expanded = normalise(mention.query) != normalise(mention.text)
    return before, f"{mention.text} ({mention.query})" if expanded else mention.text, after
