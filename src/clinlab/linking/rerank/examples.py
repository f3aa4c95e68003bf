"""What a reranker reads, and which answers are right: the one preparation for training and for scoring."""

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


@dataclass(frozen=True)
class RerankerExamples:
    """One row for each mention that is read. With `reranker.nil`, the last column is the answer NO_CODE."""

    contexts: list[tuple[str, str, str]]
    """The text before the mention, the mention, and the text after it."""
    concepts: NDArray[np.int32]
    aliases: NDArray[np.object_]
    retrieval: NDArray[np.float32]
    right: NDArray[np.float32]
    """(rows, candidates + 1): for how many of the row's mentions each candidate is right, and for how many none is."""

    def __len__(self) -> int:
        return len(self.contexts)

    def __getitem__(self, keep: NDArray[np.bool_]) -> "RerankerExamples":
        contexts = [context for context, kept in zip(self.contexts, keep, strict=True) if kept]
        return RerankerExamples(
            contexts, self.concepts[keep], self.aliases[keep], self.retrieval[keep], self.right[keep]
        )

    def content(self) -> object:
        """What to hash."""
        return self.contexts, self.concepts, self.aliases.tolist(), self.retrieval, self.right


def prepare(
    mentions: Sequence[Mention], candidates: Candidates, terminology: Terminology, settings: RerankerSettings
) -> tuple[RerankerExamples, NDArray[np.intp], dict[str, int]]:
    """The examples, each mention's row among them (or NOT_READ), and the counts of what was unusual."""
    concepts, scores = candidates.concepts[:, : settings.k], candidates.scores[:, : settings.k]
    found = (concepts != NO_CANDIDATE).sum(axis=1)
    width, ranks = concepts.shape[1], candidates.ranks(gold_concepts(mentions, terminology))
    one_code = np.array([len(mention.gold) == 1 for mention in mentions], dtype=bool)
    reachable = (ranks > 0) & (ranks <= width)
    rows = np.full(len(mentions), NOT_READ)
    right = np.zeros((len(mentions), width + 1), dtype=np.float32)
    firsts: list[int] = []
    known: dict[object, int] = {}
    for number in np.flatnonzero(found).tolist():
        mention = mentions[number]
        same = (mention.document.id, mention.document.text, mention.text, mention.query, concepts[number].tobytes())
        rows[number] = known.setdefault(same if settings.deduplicate else number, len(firsts))
        if rows[number] == len(firsts):
            firsts.append(number)
    judged = one_code & (rows != NOT_READ)
    np.add.at(right, (rows[judged], np.where(reachable, ranks - 1, width)[judged]), 1)
    # NO_CODE never overrules an exact match, so where that is the one candidate, both answers come to the same.
    settled = rows[candidates.exact[:, 0] & (found == 1)]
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
        "repeated": np.count_nonzero(found) - len(firsts),
        "no_context": sum(not "".join(_around(mention, settings.context)).strip() for mention in mentions),
        "fewer_candidates": np.count_nonzero((found < settings.k) & ~candidates.exact[:, 0]),
        "no_candidates": np.count_nonzero(found == 0),
        "no_right_candidate": np.count_nonzero(one_code & ~reachable),
    }
    return examples, rows, {name: int(count) for name, count in counts.items()}


def _around(mention: Mention, reach: int) -> tuple[str, str]:
    text, span = mention.document.text, mention.span
    before, after = text[max(0, span.start - reach) : span.start], text[span.end : span.end + reach]
    # A form feed parts texts that only share a document, such as the lay names of one concept.
    return before.rpartition("\f")[2], after.partition("\f")[0]


def _context(mention: Mention, reach: int) -> tuple[str, str, str]:
    before, after = _around(mention, reach)
    # An abbreviation's definition is mostly out of reach, so the expanded form comes along.
    expanded = normalise(mention.query) != normalise(mention.text)
    return before, f"{mention.text} ({mention.query})" if expanded else mention.text, after
