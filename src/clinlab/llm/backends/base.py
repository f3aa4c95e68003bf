"""The settings from which backends derive their own, and the rule that keeps text on this machine.

A stored answer is found by `identity` and `origin`. If either changes, users pay for their answers again.
"""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from clinlab.core.effects import NO_EFFECT, ActiveIf, effective_values
from clinlab.core.hashing import digest
from clinlab.core.settings import UserPath
from clinlab.llm.addresses import OPENAI, is_loopback, is_web_address, standard_spelling
from clinlab.llm.api_keys import PlainAddress, VariableName
from clinlab.llm.settings import BACKENDS, LlmSettings
from clinlab.modeling.settings import TrainerSettings

SHUT_DOWN_GPT4 = "gpt-4-0125-preview"


class ChatModelSettings(LlmSettings):
    """The settings of every backend that asks a model, whether in this process or at a server."""

    can_stop_early: ClassVar[bool] = False
    """Whether to stop the backend, by raising from `keep`, when its first answers are all unusable."""

    temperature: NonNegativeFloat | None = 0.0
    """The sampling temperature; null sends none. A model that refuses 0 is asked without one."""
    seed: Annotated[NonNegativeInt, ActiveIf(lambda llm: llm.temperature != 0, "llm.temperature=0")] = 0
    """The seed for sampling. It is not used at a temperature of 0."""
    context_tokens: int = Field(default=8192, ge=256)
    """The most tokens for a prompt, any thinking and the answer together. Longer notes are split."""
    structured: Literal["schema", "json", "none"] = "schema"
    """How an answer is held to its format: by a JSON schema, by JSON mode, or by the prompt alone."""

    @model_validator(mode="after")
    def _names_a_model(self) -> Self:
        if not self.model:
            raise ValueError(f"llm={self.kind} needs a model. Set llm.model to its name.")
        return self

    @property
    def decoding(self) -> list[Any]:
        """The settings that decide how the model writes its answer."""
        return [self.temperature, self.seed if self.temperature != 0 else None, self.structured]

    def usable_context(self) -> int:
        """How many tokens a prompt and its answer may hold together."""
        return self.context_tokens

    @abstractmethod
    def identity(self, trainer: TrainerSettings) -> str:
        """The hash of the model and of the settings that shape its answers."""

    @abstractmethod
    def answerer(self) -> str:
        """Who answers a request that is sent now. A run's result counts its answers under this name."""

    @abstractmethod
    def origin(self) -> str:
        """What answers are stored under beside `identity`, since one name may mean another model at each server."""


class ServerSettings(ChatModelSettings):
    """The settings of a backend that may send text to a server."""

    base_url: PlainAddress = OPENAI
    """The server's address."""
    allow_remote: Annotated[bool, NO_EFFECT] = False
    """Let text leave this machine: to an address that is not loopback, through a proxy, or by a redirect."""
    api_key_env: Annotated[VariableName, NO_EFFECT] = "OPENAI_API_KEY"
    """The name of the environment variable that holds the API key."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """More fields for each request, such as top_p or reasoning_effort."""
    same_model_as: Annotated[str | None, ActiveIf(lambda llm: llm.same_model_as is not None, "it is not set")] = None
    """The address of another server that has exactly the same model. The two then share their stored answers."""
    concurrency: Annotated[int, NO_EFFECT] = Field(default=8, ge=1, le=256)
    """How many requests may wait for an answer at once."""
    requests_per_minute: Annotated[PositiveFloat | None, NO_EFFECT] = None
    """The most requests to send in a minute, retries included; null sets no limit."""
    tokens_per_minute: Annotated[PositiveFloat | None, NO_EFFECT] = None
    """The most tokens to send in a minute; null sets no limit."""
    timeout: Annotated[PositiveFloat, NO_EFFECT] = 300.0
    """How many seconds to wait for one answer."""
    retries: Annotated[NonNegativeInt, NO_EFFECT] = 4
    """How many times a failed request is sent again."""
    accept_empty: bool = False
    """Count a reply without text as a malformed answer. Otherwise such a reply fails the run."""

    @model_validator(mode="before")
    @classmethod
    def _suits_the_service(cls, given: Any) -> Any:
        names_old_model = isinstance(given, dict) and given.get("model") == SHUT_DOWN_GPT4
        if names_old_model and given.get("options") == {"reasoning_effort": "none"}:
            # This is llm=gpt4 with the paper's model named. That model took no such option, so no stored answer has it.
            return {**given, "options": {}}
        return given

    @model_validator(mode="after")
    def _may_send_text(self) -> Self:
        if self.uses_address and self.is_remote and not self.allow_remote:
            raise ValueError(self.why_not_sent())
        return self

    @property
    def uses_address(self) -> bool:
        """Whether text goes to `base_url`. A plug-in may need no server, so the default address does not count."""
        return self.base_url != OPENAI

    @property
    def is_remote(self) -> bool:
        """Whether `base_url` is on another machine."""
        return not is_loopback(urlsplit(self.base_url).hostname or "")

    @property
    def address(self) -> str:
        """The address to which a server's paths, such as /models, are added."""
        return self.address_of(self.base_url)

    def address_of(self, url: str) -> str:
        """An address without the ending that users often paste with it."""
        return url.rstrip("/").removesuffix("/chat/completions")

    def why_not_sent(self) -> str:
        """The message for a remote address without permission."""
        return (
            f"llm.base_url points at {urlsplit(self.base_url).hostname}, so text from your corpus would leave this "
            "machine. Set llm.allow_remote=true if it may, or give llm.base_url a loopback address such as 127.0.0.1."
        )

    @property
    def stored_kind(self) -> str:
        """The kind's name in the keys of its stored answers."""
        return self.kind

    def identity(self, trainer: TrainerSettings) -> str:
        parts = [self.stored_kind, self.model, self.decoding, self.options]
        # A setting that a backend adds may change its answers, unless it is marked as having no effect.
        values = effective_values(self).items()
        added = {key: repr(value) for key, value in values if key.partition(".")[0] not in PlugInSettings.model_fields}
        return digest(*parts, added) if added else digest(*parts)

    def answerer(self) -> str:
        # A plug-in's code may choose the model and change the prompt, and it may or may not read the address.
        address = None if self.base_url == OPENAI else standard_spelling(self.base_url)
        return f"{self.kind}-{digest(BACKENDS.source(self.kind), address)[:12]}"

    def origin(self) -> str:
        other = self.same_model_as
        if other is None:
            return self.answerer()
        return standard_spelling(self.address_of(other)) if is_web_address(other) else other


class PlugInSettings(ServerSettings):
    """The settings of a backend that declares none of its own. It may read any key of the built-in backends."""

    revision: str | None = None
    """The revision of a model on the hub."""
    path: UserPath | None = None
    """A file that the backend reads."""
    batch_size: PositiveInt = 16
    """How many prompts the backend answers at once."""
    api_version: Annotated[str | None, NO_EFFECT] = None
    """The version of the server's API."""
