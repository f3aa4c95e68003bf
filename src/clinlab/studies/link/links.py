"""A linker's answer for one mention."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from clinlab.core.records import LinkPrediction, Simplification, Split
from clinlab.corpus.document import NO_CODE
from clinlab.linking.composites import Reading
from clinlab.linking.mentions import NO_CANDIDATE, Candidates, Mention, gold_concepts
from clinlab.linking.normalise import normalise
from clinlab.terminology.concepts import Terminology


@dataclass(frozen=True, slots=True)
class Link:
    mention: Mention = field(repr=False)
    codes: tuple[str, ...]
    """The answer: one code, one for each part of a composite mention, or none if nothing was found."""
    confidence: float | None
    """The probability that the first code is right; None if there was nothing to calibrate it on."""
    ranked: list[str] = field(repr=False)
    scores: list[float] = field(repr=False)
    candidate_rank: int | None = field(repr=False)
    """Where the mention's gold code stood before reranking, from 1."""
    simplification: Simplification | None = field(repr=False)


@dataclass(frozen=True)
class Ranking:
    """What the stages made of some mentions."""

    mentions: Sequence[Mention]
    retrieved: Candidates
    final: Candidates
    nil: NDArray[np.float32]
    """The reranker's probability that no candidate is right."""
    simplifications: Sequence[Simplification] | None = None
    readings: Mapping[int, Reading] = field(default_factory=dict)

    @property
    def declined(self) -> NDArray[np.bool_]:
        return (self.nil > 0) & (self.nil > self.final.scores[:, 0])

    def links(self, terminology: Terminology, confidence: NDArray[np.floating] | None, threshold: float) -> list[Link]:
        """`threshold` is the least similarity at which a mention is split."""
        found, ids = self.final.concepts, np.empty(len(terminology.concepts), object)
        used = np.flatnonzero(np.bincount(found[found != NO_CANDIDATE]))
        ids[used] = [terminology.concepts[concept].id for concept in used.tolist()]
        all_ranked, all_scores = ids[found].tolist(), self.final.scores.astype(float).round(4).tolist()
        counts = (self.final.concepts != NO_CANDIDATE).sum(axis=1).tolist()
        ranks = self.retrieved.ranks(gold_concepts(self.mentions, terminology)).tolist()
        links = []
        for row, (mention, count, declined) in enumerate(zip(self.mentions, counts, self.declined, strict=True)):
            ranked, scores = all_ranked[row][:count], all_scores[row][:count]
            sure = None if confidence is None else round(float(confidence[row]), 4)
            codes, reading = ranked[:1], self.readings.get(row)
            if declined:
                nil = round(float(self.nil[row]), 4)
                ranked, scores, codes, sure = [NO_CODE, *ranked], [nil, *scores], [NO_CODE], sure and nil
            elif reading and reading.similarity >= threshold:
                codes += [terminology.concepts[concept].id for concept in reading.concepts]
            simplification = self.simplifications[row] if self.simplifications else None
            links.append(
                Link(mention, tuple(dict.fromkeys(codes)), sure, ranked, scores, ranks[row] or None, simplification)
            )
        return links


def as_rows(
    split: Split, links: Iterable[Link], terminology: Terminology, seen: Container[str]
) -> list[LinkPrediction]:
    """Lines of `predictions.jsonl`. `seen` holds the normalised texts of the training mentions."""
    rows = []
    for link in links:
        mention, text = link.mention, link.mention.text
        row = LinkPrediction(
            split=split,
            document=mention.document.id,
            start=mention.span.start,
            end=mention.span.end,
            text=text,
            gold=list(mention.gold),
            ranked=link.ranked,
            scores=link.scores,
            candidate_rank=link.candidate_rank,
            seen=normalise(text) in seen,
            in_terminology=bool(mention.gold) and all(code in terminology.positions for code in mention.gold),
        )
        if len(link.codes) > 1:
            row["codes"] = list(link.codes)
        if link.confidence is not None:
            row["confidence"] = link.confidence
        if link.simplification:
            row["simplification"] = link.simplification
        rows.append(row)
    return rows
