"""Settings for few-shot NER."""

from typing import Literal

from pydantic import Field, NonNegativeInt

from clinlab.core.settings import Settings


class PromptingSettings(Settings):
    shots: NonNegativeInt = 5
    """Examples in each prompt, from the site's own train split."""
    examples: Literal["fixed", "nearest"] = "fixed"
    """The same examples for a whole site, or each note's most similar training notes."""
    reasoning: bool = False
    """Have the model explain its reading before it answers."""
    two_steps: bool = False
    """Find the spans in one request, and give them their types in another."""
    instruction: str | None = None
    """Your annotation guidelines. The visual acuity types have their own built in."""
    descriptions: dict[str, str] = Field(default_factory=dict)
    """What each type means."""
    max_tokens: int = Field(default=1024, ge=16)
    """The limit for one answer."""
    timed_notes: NonNegativeInt = 0
    """Notes of each site that are asked one at a time, past the answer store, to measure the time for a note."""
