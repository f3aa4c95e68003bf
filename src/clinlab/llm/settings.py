"""Settings of the LLM layer."""

from typing import Literal

from clinlab.store.settings import Settings


class LlmSettings(Settings):
    kind: Literal["none", "openai", "local", "recorded"] = "none"
