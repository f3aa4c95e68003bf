"""Counting what is asked of an LLM."""

from dataclasses import dataclass, field


@dataclass
class Estimate:
    """The requests that a run would send and that the store cannot answer."""

    requests: dict[str, tuple[int, int]] = field(default_factory=dict)
    """A request's key -> its prompt tokens and the most tokens of its answer. Keys let a sweep count each once."""
