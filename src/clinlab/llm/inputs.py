"""What an LLM needs before it can answer."""

from clinlab.llm.settings import LlmSettings


def hash_inputs(settings: LlmSettings) -> dict[str, str]:
    return settings.input_hashes()


def missing(settings: LlmSettings) -> list[str]:
    return settings.missing()
