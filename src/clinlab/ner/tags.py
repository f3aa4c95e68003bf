"""From character spans to BIO tags, and back. Tag 0 is O; label `k` has the tags 2k + 1 (B) and 2k + 2 (I)."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from clinlab.corpus.document import Span
from clinlab.ner.tokens import Tokens

OUTSIDE = 0
GOLD_COUNTS = ("spans", "nested", "discontinuous", "inside_word", "no_token")
_B, _I = slice(1, None, 2), slice(2, None, 2)


def tag_names(labels: Sequence[str]) -> list[str]:
    return ["O", *(f"{prefix}-{label}" for label in labels for prefix in "BI")]


def encode(tokens: Tokens, spans: Iterable[Span], labels: Sequence[str], counts: Counter[str]) -> NDArray[np.int16]:
    """A tag for each token. What flat tags cannot say is settled by these rules, and added to `counts`:

    - `inside_word`: a span that starts or ends inside a word takes the whole word.
    - `discontinuous`: a span in pieces takes all that lies between them.
    - `nested`: of spans that share a word, continuous beats discontinuous, then the longer, then the earlier wins.
    - `no_token`: a span of white space alone is left out.
    """
    tags = np.zeros(len(tokens.ids), dtype=np.int16)
    for span in sorted(spans, key=lambda span: (bool(span.fragments), span.start - span.end, span.start, span.label)):
        counts["spans"] += 1
        counts["discontinuous"] += bool(span.fragments)
        first = tokens.ends.searchsorted(span.start, side="right")
        last = tokens.starts.searchsorted(span.end) - 1
        if last < first:
            counts["no_token"] += 1
            continue
        counts["inside_word"] += bool(tokens.starts[first] < span.start or tokens.ends[last] > span.end)
        own = tags[tokens.firsts[first] : tokens.stops[last]]
        if own.any():
            counts["nested"] += 1
            continue
        own[:] = 2 * labels.index(span.label) + 2
        own[0] -= 1
    return tags


def decode(tokens: Tokens, logits: NDArray[np.float32], labels: Sequence[str], *, constrained: bool) -> list[Span]:
    """The spans of one text, given (tokens, tags) scores. An I that follows no tag of its own label opens a span."""
    tags = _best_valid(_word_scores(tokens, logits)) if constrained else logits[tokens.firsts].argmax(axis=1)
    breaks = np.append(~_continues(tags), True)
    inside = tags != OUTSIDE
    opens, closes = inside & breaks[:-1], inside & breaks[1:]
    found = zip(tokens.starts[opens].tolist(), tokens.ends[closes].tolist(), tags[opens].tolist(), strict=True)
    return [Span(start, end, labels[(tag - 1) // 2]) for start, end, tag in found]


def _is_inner(tags: NDArray[np.intp]) -> NDArray[np.bool_]:
    return (tags != OUTSIDE) & (tags % 2 == 0)


def _continues(tags: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Whether each tag is an I after a B or an I of the same label."""
    label = (tags + 1) // 2
    return _is_inner(tags) & (label == np.append(OUTSIDE, label)[:-1])


def _word_scores(tokens: Tokens, logits: NDArray[np.float32]) -> NDArray[np.float64]:
    """Each word's score for each tag: the sum over its tokens, of which all but the first are I under a B."""
    running = logits.cumsum(axis=0, dtype=np.float64)
    rest = running[tokens.stops - 1] - running[tokens.firsts]
    rest[:, _B] = rest[:, _I]
    return logits[tokens.firsts] + rest


def _best_valid(scores: NDArray[np.float64]) -> NDArray[np.intp]:
    """Viterbi's search for the best sequence in which every I continues a span. Overwrites `scores`."""
    tags = scores.argmax(axis=1)
    if (_is_inner(tags) == _continues(tags)).all():
        return tags
    scores[0, _I] = -np.inf
    for before, row in pairwise(scores):
        row[_I] += np.maximum(before[_B], before[_I]) - before.max()
    path = scores.argmax(axis=1).tolist()
    for word in range(len(path) - 2, -1, -1):
        following = path[word + 1]
        if following != OUTSIDE and following % 2 == 0:
            path[word] = following - int(scores[word, following - 1] >= scores[word, following])
    return np.array(path, dtype=np.intp)
