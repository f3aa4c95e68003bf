"""Settings for simplification."""

from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from clinlab.core.settings import Settings
from clinlab.llm.settings import LlmSettings

_PROMPT_KEYS = ("examples", "shots", "given_examples", "example_seed", "context", "concepts", "instruction")


class SimplifySettings(Settings):
    kind: Literal["none", "llm"] = "none"
    threshold: Literal["auto"] | NonNegativeFloat = "auto"
    """Mentions whose top similarity is under this are rewritten; above 1, all are. auto tunes it on train."""
    combine: Literal["merge", "paper", "replace"] = "merge"
    """Average the scores of the mention and its rewrite; embed `rewrite [SEP] mention`; or search the rewrite alone."""
    gate: Literal["threshold", "learned"] = "threshold"
    """learned keeps a rewrite only where a model fitted on train expects it to help."""
    tuning_mentions: PositiveInt = 10_000
    """The most training mentions that are rewritten to tune the threshold or fit the gate."""
    analyse: bool = False
    """Also rewrite the mentions above the threshold and those of train, for the report. It changes no score."""
    examples: Literal["fixed", "nearest"] = "fixed"
    """The same examples in every prompt, or each mention's most similar training mentions."""
    shots: NonNegativeInt = 4
    given_examples: tuple[tuple[str, str], ...] = ()
    """Pairs of a mention and its rewrite, in place of the fixed examples drawn from train."""
    example_seed: NonNegativeInt = 0
    """Draws the fixed examples. It is apart from `seed`, so that a sweep over seeds pays for its answers once."""
    context: NonNegativeInt = 0
    """Characters of the document shown on each side of the mention."""
    concepts: NonNegativeInt = 0
    """How many names of the mention's top candidates are shown."""
    instruction: str | None = None
    """Your own wording of the task."""
    max_tokens: PositiveInt = 48
    """The limit for one answer, apart from any thinking before it."""

    @property
    def active(self) -> bool:
        return self.kind != "none"

    @property
    def tunes(self) -> bool:
        return self.threshold == "auto" or self.gate == "learned"

    def unread(self) -> dict[str, str]:
        if not self.active:
            return {key: "simplify=none" for key in type(self).model_fields if key != "kind"}
        unread = {} if self.tunes else {"tuning_mentions": f"simplify.threshold={self.threshold}"}
        if self.examples == "nearest":
            unread |= dict.fromkeys(("given_examples", "example_seed"), "simplify.examples=nearest")
        elif self.given_examples:
            unread |= dict.fromkeys(("shots", "example_seed"), "simplify.given_examples is set")
        return unread

    def unread_with(self, llm: LlmSettings) -> dict[str, str]:
        """The keys, dotted from the top of the config, that this choice of simplifier and LLM leaves unread."""
        if not self.active:
            return {"llm": "simplify=none"}
        if llm.is_table:
            return {f"simplify.{key}": "llm.path has one answer for each mention" for key in _PROMPT_KEYS}
        return {}
