"""Finding each mention's candidate concepts."""

from collections.abc import Sequence
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np

from clinlab.linking.aliases import Aliases, TrainingMention
from clinlab.linking.candidates.exact import ExactMatcher
from clinlab.linking.candidates.fusion import DISCOUNTS, SHARES, Fusion, Scores
from clinlab.linking.candidates.pool import Channel, Pooler
from clinlab.linking.candidates.signals import SIGNALS, SignalInputs, fit_weights
from clinlab.linking.candidates.tiers import NEAR_MISS, add_exact_matches, contenders, in_order, separate_lookalikes
from clinlab.linking.index_store import Arrays, IndexStore
from clinlab.linking.mentions import NO_CANDIDATE, Candidates, Combine, Mention, gold_concepts
from clinlab.linking.retrieve.base import PAIR, Retriever, RetrieverContext
from clinlab.linking.settings import RETRIEVERS, CandidateSettings, EncoderSettings
from clinlab.modeling.hub import ModelFiles
from clinlab.terminology.concepts import Terminology

_USUAL_K = 64
_BANDS = 20
_UNTUNED = {"dense_share": None, "train_discount": 0.0} | {name: signal.weight for name, signal in SIGNALS.items()}


class CandidateSearch:
    """Retrieval is dear and cached; the signals are cheap and added after it."""

    def __init__(
        self,
        terminology: Terminology,
        examples: Sequence[TrainingMention],
        settings: CandidateSettings,
        encoder: EncoderSettings,
        model: ModelFiles | None,
        index_store: IndexStore,
    ) -> None:
        self.examples, self.settings, self.model, self.index_store = examples, settings, model, index_store
        with index_store.stopwatch("index"):
            self.aliases = Aliases(
                terminology,
                examples,
                index_store,
                as_aliases=settings.train_aliases,
                new_concepts=settings.new_concepts,
                lowercase=model is None or encoder.lowercase,
                respelt=settings.respell,
            )
        self._retrievers: dict[str, Retriever] = {}
        with index_store.stopwatch("load"):
            self._sources = {kind: RETRIEVERS.source(kind) for kind in settings.retrievers}
            for kind, source in self._sources.items():
                context = RetrieverContext(self.aliases, settings, encoder, model, index_store.for_plugin(source))
                options = {} if kind in RETRIEVERS.built_in else settings.options
                self._retrievers[kind] = RETRIEVERS.load(kind)(context, **options)
        self._prepared = False
        given = {name: getattr(settings, name) for name in _UNTUNED if name not in settings.unread()}
        self._tunable = [name for name, weight in given.items() if weight == "auto"]
        self.weights: dict[str, Any] = given | {name: _UNTUNED[name] for name in self._tunable}
        scale = max(1.0, settings.k / _USUAL_K)
        depths = {kind: settings.tfidf_depth if kind == "tfidf" else settings.depth for kind in self._retrievers}
        self._depths = {kind: ceil(depth * scale) for kind, depth in depths.items()}
        # Wider than k, since a signal may lift a concept into the best k.
        self._width = 2 * max(settings.k, _USUAL_K)
        self._exact = ExactMatcher(self.aliases, index_store, self._width) if settings.exact_first else None

    @property
    def terminology(self) -> Terminology:
        return self.aliases.terminology

    def __call__(
        self, mentions: Sequence[Mention], rewrites: Sequence[str | None] | None = None, combine: Combine = "merge"
    ) -> Candidates:
        """Give all of a document's mentions in one call. One whose rewrite is None is searched for as it is."""
        with self.index_store.stopwatch("search"):
            mentions = self._exact.settle_queries(mentions) if self._exact else mentions
            pool = self._pool(mentions)
            firsts = pool["concepts"][:, 0].copy()
            if rewrites:
                self._search_again(pool, mentions, [rewrite or "" for rewrite in rewrites], combine)
            evidence = SignalInputs(mentions, pool, self._fusion(pool["parts"]), firsts, self.aliases)
            scores = evidence.weighted(self.weights)
            if self._exact:
                separate_lookalikes(pool, scores, mentions, self._exact)
            order, scores = in_order(pool, scores, self.settings.k)
            concepts, aliases, tiers = (
                np.take_along_axis(pool[name], order, axis=1) for name in ("concepts", "aliases", "tiers")
            )
            strings = np.where(concepts == NO_CANDIDATE, "", self.aliases.strings[aliases])
            return Candidates(concepts, scores, strings, self._similarity(pool), tiers == 0)

    def tune(self, mentions: Sequence[Mention]) -> None:
        """Fit the weights that are set to auto: first those of the fusion, which decide who is in the pool."""
        if not (self._tunable and mentions):
            return
        with self.index_store.stopwatch("search"):
            mentions = self._exact.settle_queries(mentions) if self._exact else mentions
            gold = gold_concepts(mentions, self.terminology)[:, None]
            pool, fusion = self._pool(mentions), self._fusion
            shares = SHARES if "dense_share" in self._tunable else [fusion.dense_share]
            discounts = DISCOUNTS if "train_discount" in self._tunable else [fusion.train_discount]
            # No weight can move a candidate past an exact match, so those behind one are left out of the fit.
            contending = contenders(pool)
            parts = np.where(contending, pool["parts"], -np.inf)
            tuned = fusion.tuned(parts, contending & (pool["concepts"] == gold), shares, discounts)
            if tuned != fusion:
                self.weights |= {name: getattr(tuned, name) for name in self._tunable if name not in SIGNALS}
                pool = self._pool(mentions)
            evidence = SignalInputs(mentions, pool, tuned(pool["parts"]), pool["concepts"][:, 0], self.aliases)
            self.weights |= fit_weights(evidence, self.weights, self._tunable, pool["concepts"] == gold)

    def save(self, folder: Path) -> None:
        """Write the indexes, for a workbench to be made from."""
        self.prepare()
        self.index_store.save(folder)

    def prepare(self) -> None:
        """Build or load the indexes. A search whose results are cached never needs them."""
        if not self._prepared:
            with self.index_store.stopwatch("index"):
                for retriever in self._retrievers.values():
                    retriever.prepare()
                if self._exact:
                    self._exact.prepare()
            self._prepared = True

    @property
    def _fusion(self) -> Fusion:
        share, discount = self.weights.get("dense_share"), self.weights.get("train_discount", 0.0)
        return Fusion(self.settings.fusion, tuple(self._retrievers), share, discount)

    def _similarity(self, pool: Arrays) -> Scores:
        similarity: Scores = self._fusion.plain()(pool["parts"]).max(axis=1).clip(0, 1).round(5)
        return similarity

    def _search_again(self, pool: Arrays, mentions: Sequence[Mention], rewrites: list[str], combine: Combine) -> None:
        """Replace the pool's rows that have a rewrite.

        They are searched in bands of similarity, each cached apart, so that a sweep's thresholds share them.
        """
        asked = np.flatnonzero([bool(rewrite.strip()) for rewrite in rewrites])
        similarity = self._similarity(pool)[asked].astype(float).round(4)
        bands = np.floor(similarity * _BANDS + 1e-9) * self.index_store.keeps_queries
        for band in np.unique(bands):
            rows = asked[bands == band]
            again = self._pool([mentions[row] for row in rows], [rewrites[row] for row in rows], combine)
            for name, values in again.items():
                pool[name][..., rows, :] = values

    def _pool(
        self, mentions: Sequence[Mention], rewrites: Sequence[str] = (), combine: Combine | None = None
    ) -> Arrays:
        """The concepts that retrieval finds, and the exact matches. Each distinct request is searched once."""
        texts = [self.aliases.spell(mention.query) for mention in mentions]
        pairs = list(zip(texts, [self.aliases.spell(rewrite) for rewrite in rewrites] or texts, strict=True))
        numbers = {pair: number for number, pair in enumerate(sorted(set(pairs)))}
        # Without examples among the aliases, nothing has to be left out.
        grouped = len(self.aliases.blocks) > 1
        groups = self.aliases.group_numbers(mention.group if grouped else None for mention in mentions)
        asked = np.column_stack([np.array([numbers[pair] for pair in pairs], np.int64), groups])
        requests, request_of = np.unique(asked, axis=0, return_inverse=True)

        def compute() -> Arrays:
            channels = self._channels(list(numbers), combine) if numbers else []
            return Pooler(self.aliases, channels, self._fusion, self._width).pool(*requests.T)

        keys = {kind: retriever.key for kind, retriever in self._retrievers.items()}
        plugins = (self.settings.options, self._sources)
        key = (self.aliases.key, keys, plugins, self._depths, self._fusion, self._width)
        if None in keys.values() or not numbers:
            pool = compute()
        else:
            pool = self.index_store.result("candidates", (key, list(numbers), requests, combine), compute)
        pool = {name: values.take(request_of, axis=-2) for name, values in pool.items()}
        pool["tiers"] = np.full(pool["concepts"].shape, NEAR_MISS, np.int8)
        if self._exact:
            add_exact_matches(pool, self._exact(mentions), self.aliases)
        return pool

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
