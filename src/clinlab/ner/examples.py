"""A site's training windows: tokenised once, kept on disk, and drawn in an order that depends on nothing but a seed."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clinlab.core.cache import StageCache
from clinlab.core.errors import ClinlabError
from clinlab.core.files import read_json, write_json
from clinlab.core.hashing import derive_seed, digest
from clinlab.corpus.document import Document
from clinlab.ner.tags import GOLD_COUNTS, encode
from clinlab.ner.tokenizer import TaggerTokenizer
from clinlab.ner.tokens import in_chunks
from clinlab.ner.windows import Piece, Window

_VERSION = 2


class TrainingWindow(NamedTuple):
    piece: Piece
    tags: NDArray[np.int16]


def digest_documents(documents: Sequence[Document]) -> str:
    """The hash of the documents' texts and spans."""
    return digest(
        [
            digest([(d.text, [(s.start, s.end, s.label, s.fragments) for s in d.spans]) for d in chunk])
            for chunk in in_chunks(documents)
        ]
    )


class TrainingWindows:
    """The windows of some documents. The arrays are mapped from the cache, so only what is drawn takes memory."""

    def __init__(self, site: str, documents: Sequence[Document], reader: TaggerTokenizer, cache: StageCache) -> None:
        key = (digest_documents(documents), reader.key)
        folder = cache.stage("windows", _VERSION, key, lambda draft: _write(draft, documents, reader))
        self.counts: dict[str, int] = read_json(folder / "counts.json")
        if not self.counts["windows"]:
            raise ClinlabError(f"The site {site} has no text to train on. Check its train split.")
        self.site = site
        self._ids = np.memmap(folder / "ids", dtype=np.int32, mode="r")
        self._tags = np.memmap(folder / "tags", dtype=np.int16, mode="r")
        table = np.fromfile(folder / "windows", dtype=np.int64).reshape(-1, len(Window._fields) + 1)
        self._windows, self.has_entity = table[:, :-1], table[:, -1].astype(bool)

    def __len__(self) -> int:
        return len(self._windows)

    def __getitem__(self, number: int) -> TrainingWindow:
        window = Window(*self._windows[number].tolist())
        return TrainingWindow((self._ids, window), self._tags[window.first : window.last])

    def draw(self, seed: int, start: int, count: int, empty_share: float) -> list[TrainingWindow]:
        return draw_from([self], seed, start, count, empty_share)


def draw_from(
    sources: Sequence[TrainingWindows], seed: int, start: int, count: int, empty_share: float
) -> list[TrainingWindow]:
    """Examples `start` to `start + count` of an endless stream of shuffled passes over the sources' windows together.

    A pass has every window with an entity, and a new choice of `empty_share` of the others.
    """
    has_entity = np.concatenate([source.has_entity for source in sources])
    full, empty = np.flatnonzero(has_entity), np.flatnonzero(~has_entity)
    extra = round(empty_share * len(empty)) if len(full) else len(empty)
    drawn: list[int] = []
    while len(drawn) < count:
        number, place = divmod(start + len(drawn), len(full) + extra)
        random = np.random.default_rng(derive_seed(seed, *(source.site for source in sources), "pass", number))
        order = random.permutation(np.concatenate([full, random.choice(empty, extra, replace=False)]))
        drawn += order[place : place + count - len(drawn)].tolist()
    firsts = [0, *accumulate(map(len, sources))]
    owners = [bisect_right(firsts, window) - 1 for window in drawn]
    return [sources[owner][window - firsts[owner]] for owner, window in zip(owners, drawn, strict=True)]


def _write(folder: Path, documents: Sequence[Document], reader: TaggerTokenizer) -> None:
    counts: Counter[str] = Counter(dict.fromkeys(("tokens", "windows", *GOLD_COUNTS), 0))
    with (folder / "ids").open("wb") as ids, (folder / "tags").open("wb") as tags:
        tables: list[NDArray[Any]] = []
        for chunk in in_chunks(documents):
            rows = []
            for document, tokens in zip(chunk, reader.tokenize(chunk), strict=True):
                encoded = encode(tokens, document.spans, reader.labels, counts)
                ids.write(tokens.ids.data)
                tags.write(encoded.data)
                for window in reader.cutter.cut(len(encoded)):
                    places = [counts["tokens"] + place for place in window]
                    rows.append([*places, encoded[window.first : window.last].any()])
                counts["tokens"] += len(encoded)
            counts["windows"] += len(rows)
            tables.append(np.array(rows, dtype=np.int64))
    (folder / "windows").write_bytes(b"".join(table.tobytes() for table in tables))
    write_json(folder / "counts.json", counts)
