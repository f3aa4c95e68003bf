"""Text as token ids, and as the words on which an entity can start and end.

Words come from the tokens' offsets and the characters there, so one rule serves WordPiece, byte-level BPE and
SentencePiece: a token continues a word if it carries on a run of letters or a run of digits. "VA6/18" is four words.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

from clinlab.corpus.document import Document

CHUNK_CHARACTERS = 400_000
CHUNK_DOCUMENTS = 2_000
PIECE_CHARACTERS = 50_000

# No token reaches across a lone space, so a cut before one changes none.
_WORD_GAP = re.compile(r"(?<=\S) (?=\S)")
_OTHER, _LOWER, _UPPER, _DIGIT, _SPACE, _MARK = range(6)
# Scripts without letter case may not put spaces between words, so each of their tokens is a word.
_KINDS = {"Ll": _LOWER, "Lu": _UPPER, "Nd": _DIGIT, "Mn": _MARK, "Cc": _SPACE, "Cf": _SPACE}
_JOINS = np.zeros((6, 6), dtype=bool)
_JOINS[[_LOWER, _UPPER, _UPPER, _DIGIT], [_LOWER, _LOWER, _UPPER, _DIGIT]] = True
_LAST_TABLED = 0xFFFF


@dataclass(frozen=True, slots=True)
class Tokens:
    """One text. Word `w` is `text[starts[w]:ends[w]]` and `ids[firsts[w]:stops[w]]`; white space is in no word."""

    ids: NDArray[np.int32]
    starts: NDArray[np.intp]
    ends: NDArray[np.intp]
    firsts: NDArray[np.intp]
    stops: NDArray[np.intp]


def tokenize(tokenizer: Tokenizer, documents: Sequence[Document]) -> list[Tokens]:
    # Half of a surrogate pair is not UTF-8. It becomes one "?", which moves no offset.
    texts = [document.text.encode(errors="replace").decode() for document in documents]
    short = iter(tokenizer.encode_batch([t for t in texts if len(t) <= PIECE_CHARACTERS], add_special_tokens=False))
    return [
        _find_words(text, next(short)) if len(text) <= PIECE_CHARACTERS else _in_pieces(tokenizer, text)
        for text in texts
    ]


def in_chunks(documents: Iterable[Document]) -> Iterator[list[Document]]:
    """Documents in order, in lists large enough to batch well and small enough to keep memory flat."""
    chunk: list[Document] = []
    characters = 0
    for document in documents:
        chunk.append(document)
        characters += len(document.text)
        if characters >= CHUNK_CHARACTERS or len(chunk) == CHUNK_DOCUMENTS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def _in_pieces(tokenizer: Tokenizer, text: str) -> Tokens:
    """Tokenise a long text a piece at a time, since a tokenizer takes hundreds of bytes for each character."""
    pieces, start, count = [], 0, 0
    while start < len(text):
        gap = _WORD_GAP.search(text, start + PIECE_CHARACTERS)
        end = gap.start() if gap else len(text)
        part = _find_words(text[start:end], tokenizer.encode(text[start:end], add_special_tokens=False))
        pieces.append((part.ids, part.starts + start, part.ends + start, part.firsts + count, part.stops + count))
        start, count = end, count + len(part.ids)
    return Tokens(*map(np.concatenate, zip(*pieces, strict=True)))


def _find_words(text: str, encoding: Encoding) -> Tokens:
    ids = np.array(encoding.ids, dtype=np.int32)
    offsets = np.fromiter(chain.from_iterable(encoding.offsets), dtype=np.intp, count=2 * len(ids))
    kinds = _kind_table()[np.minimum(np.frombuffer(text.encode("utf-32-le"), dtype=np.uint32), _LAST_TABLED)]

    # Some tokenizers count the space before a word as part of it, and some leave out a combining accent after it.
    solid = np.flatnonzero(kinds < _SPACE)
    low, high = solid.searchsorted(offsets).reshape(-1, 2).T
    visible = np.flatnonzero(high > low)
    starts, lasts = solid[low[visible]], solid[high[visible] - 1]
    unmarked = np.flatnonzero(np.append(kinds != _MARK, True))
    ends = unmarked[unmarked.searchsorted(lasts, side="right")]

    # The bytes of one character can be several tokens, which then overlap.
    gaps = starts[1:] - ends[:-1]
    breaks = np.ones(len(visible) + 1, dtype=bool)
    breaks[1:-1] = (gaps > 0) | ((gaps == 0) & ~_JOINS[kinds[lasts[:-1]], kinds[starts[1:]]])
    opens, closes = breaks[:-1], breaks[1:]
    return Tokens(ids, starts[opens], ends[closes], visible[opens], visible[closes] + 1)


@cache
def _kind_table() -> NDArray[np.uint8]:
    characters = map(chr, range(_LAST_TABLED + 1))
    kinds = (_SPACE if c.isspace() else _KINDS.get(unicodedata.category(c), _OTHER) for c in characters)
    return np.fromiter(kinds, dtype=np.uint8)
