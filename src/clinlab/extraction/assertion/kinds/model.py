"""Assertion by a small model that is trained on a site's own labels."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import PositiveFloat, PositiveInt

from clinlab.core.errors import ClinlabError
from clinlab.core.files import read_json, write_json
from clinlab.corpus.document import Assertion, Document
from clinlab.corpus.sentences import Sentences
from clinlab.extraction.assertion.kinds.rules import RuleClassifier
from clinlab.extraction.assertion.words import words_in

log = logging.getLogger(__name__)

_WEIGHTS, _BIAS = "weights.json", "bias"
_CHARACTERS_PER_WORD = 20
_NEAR = 3
_RULE_VALUE = 4.0
"""A rule's verdict has this value where a word has 1. It is so penalised less, and few labels cannot outweigh it."""

Features = dict[str, float]


class TrainedClassifier(RuleClassifier):
    """For each flag, a logistic regression on the words around a span and on the rules' verdicts."""

    kind = "model"

    class Settings(RuleClassifier.Settings):
        window: PositiveInt = 10
        """How many words are read on each side of a span, within its sentence."""
        min_examples: PositiveInt = 10
        """A flag is left to the rules unless train has this many spans with it, and as many without."""
        regularization: PositiveFloat = 1.0
        """The strength of the L2 penalty. More keeps the model closer to the rules."""

    def __init__(self, settings: "TrainedClassifier.Settings") -> None:
        super().__init__(settings)
        self.weights: dict[str, Features] = {}
        """For each flag that was learnt, the weight of each feature."""
        self._languages: list[str] = []

    def fit(self, train: Sequence[Document], validation: Sequence[Document]) -> None:
        super().fit(train, validation)
        examples: list[tuple[Features, Assertion]] = []
        languages: Counter[str] = Counter()
        texts_with: Counter[str] = Counter()
        seen: set[str] = set()
        for document in train:
            if any(span.assertion for span in document.spans):
                language = self.language_of(document)
                rows = zip(self._features(document, self._verdicts(document, language)), document.spans, strict=True)
                own = [(features, span.assertion) for features, span in rows if span.assertion]
                examples += own
                languages[language] += len(own)
                if document.text not in seen:
                    seen.add(document.text)
                    texts_with.update({name for features, _ in own for name in features})
        if not examples:
            raise ClinlabError(
                "assertion=model learns from the assertions of the spans in data.train, and none has one. Give spans "
                'a field such as "assertion": {"negated": true}, or {} if it is affirmed, or use assertion=rules.'
            )
        # A word of one note teaches little, and may be a name.
        kept = [
            {name: value for name, value in features.items() if texts_with[name] > 1 or name.startswith("rule ")}
            for features, _ in examples
        ]
        self.weights = {}
        for flag in Assertion.FLAGS:
            labels = [getattr(gold, flag) for _, gold in examples]
            if min(sum(labels), len(labels) - sum(labels)) >= self.settings.min_examples and any(kept):
                self.weights[flag] = self._fit_flag(kept, labels)
            else:
                log.warning(
                    "%s is left to the rules: %d of the %d labelled spans have it, and assertion.min_examples is %d.",
                    *(flag, sum(labels), len(labels), self.settings.min_examples),
                )
        enough = 2 * self.settings.min_examples
        self._languages = sorted(each for each, count in languages.items() if count >= enough and self.weights)

    def classify(self, document: Document) -> Sequence[Assertion | None]:
        if not document.spans:
            return []
        language = self.language_of(document)
        if language not in self._languages:
            return self.apply_rules(document, language) or self.leave_unqualified(document, language)
        verdicts = self._verdicts(document, language)
        return [
            replace(verdict, **{flag: _score(weights, features) > 0 for flag, weights in self.weights.items()})
            for verdict, features in zip(verdicts, self._features(document, verdicts), strict=True)
        ]

    def save(self, folder: Path) -> None:
        super().save(folder)
        write_json(folder / _WEIGHTS, {"languages": self._languages, "weights": self.weights})

    def load(self, folder: Path) -> None:
        super().load(folder)
        stored = read_json(folder / _WEIGHTS)
        self._languages, self.weights = stored["languages"], stored["weights"]

    def _verdicts(self, document: Document, language: str) -> list[Assertion]:
        return self.apply_rules(document, language) or [Assertion()] * len(document.spans)

    def _features(self, document: Document, verdicts: Sequence[Assertion]) -> Iterator[Features]:
        text, sentences, window = document.text, Sentences(document.text), self.settings.window
        for span, verdict in zip(document.spans, verdicts, strict=True):
            first, last = sentences.around(span.start, span.end, reach=window * _CHARACTERS_PER_WORD)
            before, after = words_in(text, first, span.start)[::-1], words_in(text, span.end, last)
            names = [f"inside {word}" for word in words_in(text, span.start, span.end)[:window]]
            for side, words in (("before", before), ("after", after)):
                names += [f"{side} {word}" for word in words[:window]]
                names += [f"near {side} {word}" for word in words[:_NEAR]]
                names.append(f"just {side} {''.join(words[:1])}")
            rules = {f"rule {flag}": _RULE_VALUE for flag in Assertion.FLAGS if getattr(verdict, flag)}
            yield dict.fromkeys(names, 1.0) | rules

    def _fit_flag(self, rows: list[Features], labels: list[bool]) -> Features:
        from sklearn.feature_extraction import DictVectorizer
        from sklearn.linear_model import LogisticRegression

        vectorizer = DictVectorizer()
        model = LogisticRegression(C=1 / self.settings.regularization, max_iter=1000)
        model.fit(vectorizer.fit_transform(rows), labels)
        weights = dict(zip(vectorizer.feature_names_, model.coef_[0].tolist(), strict=True))
        return weights | {_BIAS: float(model.intercept_[0])}


def _score(weights: Features, features: Features) -> float:
    return weights[_BIAS] + sum(weights.get(name, 0.0) * value for name, value in features.items())
