"""Separating a model's thinking from its answer, when both come as one text."""

TAGS = {"<think>": "</think>", "<thinking>": "</thinking>", "[THINK]": "[/THINK]"}
"""The tags that open a thought, each with the one that closes it."""
_TAGS_AND_CHANNELS = TAGS | {"<|channel|>analysis<|message|>": "<|channel|>final<|message|>"}
"""The tags, and the channel markers of gpt-oss, which some servers leave in the text."""


def split_thinking(text: str) -> tuple[str, str]:
    """The thought and the answer. A thought that never ends leaves no answer."""
    for opening, closing in _TAGS_AND_CHANNELS.items():
        # Some chat templates write the opening tag themselves, so the closing one is enough.
        thought, closed, answer = text.rpartition(closing)
        if closed:
            return thought.strip().removeprefix(opening).strip(), answer.lstrip()
        if text.lstrip().startswith(opening):
            return text, ""
    return "", text
