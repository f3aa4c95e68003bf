from types import SimpleNamespace

import numpy as np
import pytest

from clinlab.corpus.document import Document, Span
from clinlab.linking.mentions import NO_CANDIDATE, Candidates, Mention
from clinlab.terminology.concepts import Concept, Terminology

NAMES = ["fever", "cough", "rash", "headache", "dry mouth", "pain in the left knee", "nausea and vomiting at night"]
TERMINOLOGY = Terminology(
    [Concept(f"C{place}", name, (f"{name} nos", f"bad {name}"), ("finding",)) for place, name in enumerate(NAMES)]
)


def mention(text, *gold, before="has ", after=" today", document=None):
    span = Span(len(before), len(before) + len(text), codes=gold)
    whole = before + text + after
    return Mention(Document(document or whole, whole, (span,)), span, text, gold)


def candidates(*rows):
    """Lists of places in the terminology, with scores that fall slowly."""
    width = max(map(len, rows))
    concepts = np.array([[*row, *[NO_CANDIDATE] * (width - len(row))] for row in rows], dtype=np.int32)
    scores = np.where(concepts == NO_CANDIDATE, -np.inf, 0.9 - 0.01 * np.arange(width)).astype(np.float32)
    aliases = np.array([[f"bad {NAMES[place]}" if place >= 0 else "" for place in row] for row in concepts], object)
    return Candidates(concepts, scores, aliases, scores[:, 0])


def misranked(count):
    """Mentions of a fever, for which retrieval puts a cough first."""
    mentions = [mention("hot", "C0", document=f"d{number}", after=f" {number}") for number in range(count)]
    return mentions, candidates(*[[1, 0, 2]] * count)


@pytest.fixture(scope="session")
def toy():
    return SimpleNamespace(terminology=TERMINOLOGY, mention=mention, candidates=candidates, misranked=misranked)
