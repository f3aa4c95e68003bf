"""Finding each mention's candidate concepts."""

from collections.abc import Sequence
from math import ceil
from pathlib import Path

import numpy as np

from clinlab.linking.aliases import Aliases, Example
from clinlab.linking.mentions import NO_CANDIDATE, Candidates, Combine, Mention, gold_concepts
from clinlab.linking.normalise import normalise
from clinlab.linking.pool import Channel, Pooler
from clinlab.linking.retrieve.base import PAIR, Materials, Retriever
from clinlab.linking.settings import RETRIEVERS, SIGNALS, CandidateSettings, EncoderSettings
from clinlab.linking.signals import DEFAULT_WEIGHTS, Values, document_support, fit_weights
from clinlab.linking.workbench import Arrays, Workbench
from clinlab.modeling.hub import ModelFiles
from clinlab.terminology.concepts import Terminology

_USUAL_K = 64


class CandidateSearch:
    """Retrieval is dear and cached; the signals are cheap and added after it."""

    def __init__(
        self,
        terminology: Terminology,
        examples: Sequence[Example],
        settings: CandidateSettings,
        encoder: EncoderSettings,
        model: ModelFiles | None,
        bench: Workbench,
    ) -> None:
        self.examples, self.settings, self.model, self.bench = examples, settings, model, bench
        self._prepared = False
        with bench.stopwatch("index"):
            self.aliases = Aliases(
                terminology,
                examples,
                as_aliases=settings.train_aliases,
                new_concepts=settings.new_concepts,
                lowercase=model is None or encoder.lowercase,
            )
        materials = Materials(self.aliases, settings, encoder, model, bench)
        with bench.stopwatch("load"):
            self._retrievers: dict[str, Retriever] = {
                kind: RETRIEVERS.load(kind)(materials, **({} if kind in RETRIEVERS.built_in else settings.options))
                for kind in settings.retrievers
            }
        given = {name: getattr(settings, name) for name in SIGNALS}
        self.tunable = [name for name, weight in given.items() if weight == "auto"]
        self.weights: dict[str, float] = given | {name: DEFAULT_WEIGHTS[name] for name in self.tunable}
        scale = max(1.0, settings.k / _USUAL_K)
        depths = {kind: settings.tfidf_depth if kind == "tfidf" else settings.depth for kind in self._retrievers}
        self._depths = {kind: ceil(depth * scale) for kind, depth in depths.items()}
        # Wider than k, since a signal may lift a concept into the best k.
        self._width = 2 * max(settings.k, _USUAL_K)

    @property
    def terminology(self) -> Terminology:
        return self.aliases.terminology

    def __call__(
        self, mentions: Sequence[Mention], rewrites: Sequence[str | None] | None = None, combine: Combine = "merge"
    ) -> Candidates:
        """Give all of a document's mentions in one call. One whose rewrite is None is searched for as it is."""
        with self.bench.stopwatch("search"):
            own = pool = self._pool(mentions)
            if rewrites and (asked := [row for row, rewrite in enumerate(rewrites) if rewrite and rewrite.strip()]):
                again = self._pool([mentions[row] for row in asked], [rewrites[row] or "" for row in asked], combine)
                pool = {name: values.copy() for name, values in own.items()}
                for name, values in again.items():
                    pool[name][asked] = values
            scores = self._weighted(pool, self._signals(mentions, own, pool), self.weights)
            order = np.argsort(-scores, axis=1, kind="stable")[:, : self.settings.k]
            concepts, aliases, scores = (
                np.take_along_axis(values, order, axis=1) for values in (pool["concepts"], pool["aliases"], scores)
            )
            strings = np.where(concepts == NO_CANDIDATE, "", self.aliases.strings[aliases])
            return Candidates(concepts, scores, strings, pool["scores"][:, 0].clip(0, 1).round(5))

    def tune(self, mentions: Sequence[Mention]) -> None:
        """Fit the weights that are set to auto."""
        if not (self.tunable and mentions):
            return
        with self.bench.stopwatch("search"):
            pool = self._pool(mentions)
            signals = self._signals(mentions, pool, pool)
            fixed = {name: 0.0 if name in self.tunable else weight for name, weight in self.weights.items()}
            right = pool["concepts"] == gold_concepts(mentions, self.terminology)[:, None]
            free = {name: signals[name] for name in signals if name in self.tunable}
            self.weights |= fit_weights(self._weighted(pool, signals, fixed), free, right)

    def save(self, folder: Path) -> None:
        """Write the indexes, for a workbench to be made from."""
        self.prepare()
        self.bench.save(folder)

    def prepare(self) -> None:
        """Build or load the indexes. A search whose results are cached never needs them."""
        if not self._prepared:
            with self.bench.stopwatch("index"):
                for retriever in self._retrievers.values():
                    retriever.prepare()
            self._prepared = True

    def _signals(self, mentions: Sequence[Mention], own: Arrays, pool: Arrays) -> dict[str, Values]:
        groups = self.aliases.group_numbers(mention.group for mention in mentions)
        signals = {}
        on = {name for name in SIGNALS if getattr(self.settings, name)} if mentions else set()
        if "prior" in on:
            signals["prior"] = np.log1p(
                self.aliases.concept_counts(pool["concepts"], groups[:, None]), dtype=np.float32
            )
        if "homonyms" in on:
            signals["homonyms"] = np.zeros(pool["scores"].shape, np.float32)
        if "document" in on:
            signals["document"] = document_support(mentions, own, pool["concepts"])
        return signals

    @staticmethod
    def _weighted(pool: Arrays, signals: dict[str, Values], weights: dict[str, float]) -> np.ndarray:
        return sum((weights[name] * values for name, values in signals.items()), pool["scores"])

    def _pool(
        self, mentions: Sequence[Mention], rewrites: Sequence[str] = (), combine: Combine | None = None
    ) -> Arrays:
        """The concepts that retrieval finds. Each distinct request is searched once."""
        lowercase = self.aliases.lowercase
        texts = [normalise(mention.query, lowercase) for mention in mentions]
        pairs = list(zip(texts, [normalise(rewrite, lowercase) for rewrite in rewrites] or texts, strict=True))
        numbers = {pair: number for number, pair in enumerate(sorted(set(pairs)))}
        # Without examples among the aliases, nothing has to be left out.
        grouped = len(self.aliases.blocks) > 1
        groups = self.aliases.group_numbers(mention.group if grouped else None for mention in mentions)
        asked = np.column_stack([np.array([numbers[pair] for pair in pairs], np.int64), groups])
        requests, request_of = np.unique(asked, axis=0, return_inverse=True)

        def compute() -> Arrays:
            channels = self._channels(list(numbers), combine) if numbers else []
            return Pooler(self.aliases, channels, self.settings.fusion, self._width).pool(*requests.T)

        keys = {kind: retriever.key for kind, retriever in self._retrievers.items()}
        key = (self.aliases.key, keys, self.settings.options, self._depths, self.settings.fusion, self._width)
        if None in keys.values() or not numbers:
            pool = compute()
        else:
            pool = self.bench.result("candidates", (key, list(numbers), requests, combine), compute)
        return {name: values[request_of] for name, values in pool.items()}

    def _channels(self, pairs: list[tuple[str, str]], combine: Combine | None) -> list[list[Channel]]:
        self.prepare()
        texts, rewrites = zip(*pairs, strict=True)
        joined = [f"{rewrite}{PAIR}{text}" for text, rewrite in pairs]
        wordings = {"merge": [texts, rewrites], "replace": [rewrites]}.get(combine or "", [texts])
        return [
            [
                self._channel(kind, joined if combine == "paper" and retriever.reads_pairs else wording)
                for kind, retriever in self._retrievers.items()
            ]
            for wording in wordings
        ]

    def _channel(self, kind: str, queries: Sequence[str]) -> Channel:
        distinct, places = np.unique(np.array(queries, object), return_inverse=True)
        retriever = self._retrievers[kind]
        return Channel(retriever, retriever.represent(distinct.tolist())[places], self._depths[kind])
