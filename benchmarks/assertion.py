"""How well assertion is decided for gold spans, in English and Spanish, and how fast.

Run it with `python -m benchmarks.assertion DATA [--half set-aside] [--model] [--speed]`. DATA is the folder that holds
extraction/context_kit.jsonl and ner/ct-ebm-sp/. The rules are developed on the development half of each corpus alone.
"""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from clinlab.core.hashing import derive_seed
from clinlab.corpus.document import Assertion, Document
from clinlab.corpus.reading import read_leniently
from clinlab.extraction.assertion.kinds.base import AssertionClassifier
from clinlab.extraction.assertion.settings import ASSERTION_CLASSIFIERS, AssertionSettings
from clinlab.scoring.extraction import count_assertions, measures

HALVES = ("development", "set-aside")
FOLDS, SEEDS = 5, 3
SPANISH_LABELS = {"negated": "Negated", "historical": "History_of", "hypothetical": "Speculated"}


def context_kit(data: Path, half: str) -> list[Document]:
    """Sentences of hospital reports. Those with the same text are in the same half."""
    documents = read_leniently(data / "extraction/context_kit.jsonl")
    return [each for each in documents if HALVES[derive_seed(each.text.lower()) % 2] == half]


def ct_ebm_sp(data: Path, half: str) -> list[Document]:
    """Spanish trial announcements with their disorders. A flag is set if a span with its label covers the disorder."""

    def flagged(document: Document) -> Document:
        spans = []
        for span in document.spans:
            if span.label == "DISO":
                around = {each.label for each in document.spans if each.start <= span.start and span.end <= each.end}
                flags = {flag: label in around for flag, label in SPANISH_LABELS.items()}
                spans.append(replace(span, assertion=Assertion(**flags)))
        return replace(document, spans=tuple(spans))

    documents = read_leniently(data / "ner/ct-ebm-sp/100_new_eudract.tar.gz")
    return [flagged(each) for each in documents if HALVES[derive_seed(each.text.lower()) % 2] == half]


def fitted(kind: str, train: Sequence[Document] = ()) -> AssertionClassifier:
    classifier = ASSERTION_CLASSIFIERS.load(kind)(AssertionSettings.of(kind=kind))
    classifier.fit(train, ())
    return classifier


def counts(classifier: AssertionClassifier, documents: Sequence[Document]) -> Iterator[dict[str, Any]]:
    for gold in documents:
        bare = tuple(replace(span, assertion=None) for span in gold.spans)
        found = classifier.classify(replace(gold, spans=bare))
        yield count_assertions(gold.spans, [replace(s, assertion=a) for s, a in zip(bare, found, strict=True)])


def cross_validated(documents: Sequence[Document], seed: int) -> Iterator[dict[str, Any]]:
    fold_of: Callable[[Document], int] = lambda each: derive_seed(seed, each.text.lower()) % FOLDS  # noqa: E731
    for fold in range(FOLDS):
        classifier = fitted("model", [each for each in documents if fold_of(each) != fold])
        yield from counts(classifier, [each for each in documents if fold_of(each) == fold])


def show(name: str, counted: Iterator[dict[str, Any]]) -> None:
    for flag, m in measures(counted).items():
        print(f"{name:34}{flag:14}P {m['precision']:.3f}  R {m['recall']:.3f}  F1 {m['f1']:.3f}  gold {m['gold']}")


def joined(documents: Sequence[Document], length: int = 3000) -> Iterator[Document]:
    """The documents, joined into notes of about this many characters."""
    text, spans = "", []
    for each in documents:
        spans += [replace(s, start=s.start + len(text), end=s.end + len(text), fragments=()) for s in each.spans]
        text += each.text + "\n"
        if len(text) >= length:
            yield Document("", text, tuple(spans))
            text, spans = "", []


def show_speed(name: str, classifier: AssertionClassifier, documents: Sequence[Document]) -> None:
    notes = list(joined(documents))
    notes *= 2_000_000 // sum(len(note.text) for note in notes)
    size, spans = sum(len(note.text.encode()) for note in notes), sum(len(note.spans) for note in notes)
    started = time.process_time()
    for note in notes:
        classifier.classify(note)
    print(f"{name:34}{size / 1e6 / (time.process_time() - started):.1f} MB a CPU second, a span in {size // spans} B")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--half", choices=HALVES, default=HALVES[0])
    parser.add_argument("--model", action="store_true", help="also cross-validate assertion=model")
    parser.add_argument("--speed", action="store_true", help="also time the rules")
    given = parser.parse_args()
    for read in (context_kit, ct_ebm_sp):
        documents = read(given.data, given.half)
        show(f"{read.__name__}, rules", counts(fitted("rules"), documents))
        for seed in range(SEEDS if given.model else 0):
            show(f"{read.__name__}, model, folds {seed}", cross_validated(documents, seed))
        if given.speed:
            show_speed(f"{read.__name__}, rules", fitted("rules"), documents)


if __name__ == "__main__":
    main()
