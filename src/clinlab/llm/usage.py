"""Counting what is asked of an LLM."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import takewhile

from clinlab.llm.protocol import Request

TOKEN = re.compile(r"[A-Za-z]{1,5}|\S|\n| {2,8}|\t")
"""Stands in for a model's tokenizer, and errs on the high side: many give each digit and sign a token of its own."""

TOKENS_AROUND_A_TURN = 6


@dataclass
class UsageEstimate:
    """The requests that a run would send and that the store cannot answer."""

    requests: dict[str, tuple[int, int]] = field(default_factory=dict)
    """A request's key -> its prompt tokens and the most tokens of its answer. Keys let a sweep count each once."""


@lru_cache(maxsize=256)
def count_tokens(text: str) -> int:
    """About how many tokens a text has. It is the same for every model, so that every machine splits a note alike."""
    return len(TOKEN.findall(text))


def shared_start(*sequences: Sequence[object]) -> int:
    """How many tokens all the sequences begin with."""
    return sum(1 for _ in takewhile(lambda tokens: len(set(tokens)) == 1, zip(*sequences, strict=False)))


def count_prompt_tokens(request: Request) -> int:
    return sum(count_tokens(message["content"]) + TOKENS_AROUND_A_TURN for message in request.messages)
