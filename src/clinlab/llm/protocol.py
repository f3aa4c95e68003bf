"""What is asked of an LLM, what it answers, and what a backend must do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

from clinlab.core.hashing import digest
from clinlab.llm.settings import LlmSettings
from clinlab.modeling.settings import TrainerSettings


@dataclass(frozen=True)
class Request:
    """A few-shot prompt."""

    instruction: str
    examples: tuple[tuple[str, str], ...] = field(repr=False)
    """Questions with their answers."""
    question: str = field(repr=False)
    max_tokens: int
    """The limit for the answer. A model that thinks first gets room for that as well."""
    schema: dict[str, Any] | None = None
    """A JSON schema for the answer."""
    mention: str | None = field(default=None, repr=False)
    """What recorded answers are looked up by when they do not hold this very prompt."""
    is_readable: Callable[[str], bool] | None = field(default=None, repr=False, compare=False)
    """Whether an answer has the form that was asked for, which a server that ignores the schema may not give."""

    @property
    def messages(self) -> list[dict[str, str]]:
        # The instruction opens the first turn, since some models' chat templates refuse a system message.
        turns = [*(turn for example in self.examples for turn in example), self.question]
        turns[0] = f"{self.instruction}\n\n{turns[0]}"
        return [{"role": "assistant" if place % 2 else "user", "content": turn} for place, turn in enumerate(turns)]

    @cached_property
    def key(self) -> str:
        return digest(self.messages, self.max_tokens, self.schema)


@dataclass(frozen=True, slots=True)
class Answer:
    text: str = field(repr=False)
    cut_off: bool = False
    """The answer reached its limit of tokens."""
    prompt_tokens: int = 0
    answer_tokens: int = 0
    """All that the model wrote, its thinking included."""
    thinking_tokens: int = 0
    filtered: bool = False
    """A content filter rejected the prompt or the answer, or the model refused."""
    without_temperature: bool = False
    """The model refused a temperature of 0, and sampled at its own."""


Keep = Callable[[Request, Answer], None]


class Backend(Protocol):
    waited: float
    """Seconds spent so far in keeping to a rate, which are no part of the time for an answer."""

    def __init__(self, settings: LlmSettings, trainer: TrainerSettings) -> None: ...

    def answer(self, requests: Sequence[Request], keep: Keep) -> None:
        """Give each answer to `keep` as soon as it is whole, from any thread. Raise if a request gets none."""
