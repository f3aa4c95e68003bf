"""Noticing that a server read only a part of a prompt.

Ollama fits a long prompt into its context by dropping the first messages and then the first tokens, and drops more if
the answer fills the context. It does not report this. The only sign is its count of the prompt's tokens.
"""

import math
from collections.abc import Callable
from threading import Lock

from clinlab.core.errors import ClinlabError
from clinlab.llm.protocol import Answer, Request
from clinlab.llm.usage import count_prompt_tokens

Messages = list[dict[str, str]]

_SMALLEST_CONTEXT = 128
"""A lower count from an unknown server is not a real count. Some gateways give such placeholders."""
_CHARACTERS_IN_A_TOKEN = 4.5
"""Tokenizers give fewer characters per token than this on most prompts."""
_MOST_CHARACTERS_IN_A_TOKEN = 6
_ESTIMATE_MARGIN = 1.25
_ONE_TOKEN = "text "
_SPARE_TOKENS = 4


def was_surely_cut(request: Request, answer: Answer) -> bool:
    """Whether a stored answer's count of prompt tokens is below what any tokenizer would give. It needs no server."""
    words = sum(len(message["content"].split()) for message in request.messages)
    return _SMALLEST_CONTEXT <= answer.prompt_tokens < min(words, _characters(request) / _MOST_CHARACTERS_IN_A_TOKEN)


class TruncationCheck:
    """Tests whether a server truncated a prompt.

    Tokenizers differ too much for a count alone to show a small loss. So if a count is doubtful, the prompt is sent
    again, asking for one token, with as many words before it as its answer had tokens. If the server's count grows by
    that many, it read the start of the prompt and had room for the answer.
    """

    def __init__(self, count: Callable[[Messages], int | None], address: str, context_tokens: int) -> None:
        """`count` has the server count a prompt's tokens, and gives None if it refuses the prompt."""
        self._count, self._address, self._context_tokens = count, address, context_tokens
        self._passed = (0.0, 0.0, 0.0)
        """The highest value of each measure in `check` among the prompts that passed the test."""
        self._test_lock = Lock()

    def check(self, request: Request, read: int, written: int, *, ollama: bool, context: int | None) -> None:
        """Raise if the server truncated the prompt.

        `read` and `written` are the server's counts of the prompt's and the answer's tokens. `context` is the size of
        its context, if that is known.
        """
        estimate = count_prompt_tokens(request)
        if context and max(estimate, read) * _ESTIMATE_MARGIN + written <= context:
            return
        if not (ollama or _is_doubtful(request, read)):
            return
        # No test is needed if prompts have passed that were at least as long, by the server's count and by the
        # estimate, and whose count fell at least as far below the estimate.
        measures = (read + written, estimate, estimate / read)
        with self._test_lock:
            if all(measure <= passed for measure, passed in zip(measures, self._passed, strict=True)):
                return
            if not self._has_room(request.messages, read, max(written, 1)):
                raise ClinlabError(self._explain(read, max(estimate, read) + written, context))
            self._passed = tuple(map(max, measures, self._passed))  # type: ignore[assignment]

    def _has_room(self, messages: Messages, read: int, written: int) -> bool:
        first = {**messages[0], "content": _ONE_TOKEN * (written + _SPARE_TOKENS) + messages[0]["content"]}
        padded = self._count([first, *messages[1:]])
        if padded is None or padded >= read + written:
            return True  # A server that refuses a long prompt does not cut one.
        # When Ollama holds a thinking model to a schema, it counts the thought as a part of the prompt.
        return padded >= (self._count(messages) or read) + written

    def _explain(self, read: int, needed: int, context: int | None) -> str:
        enough = max(self._context_tokens, 2 ** math.ceil(math.log2(needed)))
        lower = f"set llm.context_tokens={context}" if context else "lower llm.context_tokens to the server's context"
        return (
            f"The LLM server at {self._address} truncated a prompt to fit its context: it read {read:,} tokens, and "
            f"the prompt and its answer need about {needed:,}. That answer is not stored. Start the server with a "
            f"larger context (for Ollama, OLLAMA_CONTEXT_LENGTH={enough}), or, to split notes into smaller pieces, "
            f"{lower}."
        )


def _is_doubtful(request: Request, read: int) -> bool:
    """Whether a server's count of a prompt's tokens suggests truncation."""
    if read < _SMALLEST_CONTEXT:
        return False
    # Contexts are powers of two, and a prompt whose first tokens were dropped fills one, or half of one.
    fills_a_context = read > 500 and abs(read - 2 ** round(math.log2(read))) <= 2
    return fills_a_context or read < _characters(request) / _CHARACTERS_IN_A_TOKEN


def _characters(request: Request) -> int:
    return sum(len(message["content"]) for message in request.messages)
