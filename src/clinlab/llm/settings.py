"""Settings of the LLM layer, and the rule that keeps text on this machine."""

import re
from contextlib import suppress
from ipaddress import ip_address
from typing import (
    Annotated,
    Any,
    Literal,
    Self,
)
from urllib.parse import urlsplit

from pydantic import (
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from clinlab.core.effects import NO_EFFECT
from clinlab.core.errors import ClinlabError
from clinlab.core.plugins import ListedRegistry
from clinlab.core.settings import Settings, UserPath

BACKENDS = ListedRegistry(
    "clinlab.llms",
    {
        "openai": "clinlab.llm.server:ServerBackend",
        "azure": "clinlab.llm.server:ServerBackend",
        "local": "clinlab.llm.local:LocalModel",
    },
)

OPENAI = "https://api.openai.com/v1"
SHUT_DOWN_GPT4 = "gpt-4-0125-preview"

_CONNECTION_KEYS = frozenset(
    {
        "allow_remote",
        "api_key_env",
        "api_version",
        "concurrency",
        "requests_per_minute",
        "tokens_per_minute",
        "timeout",
        "retries",
    }
)
DELIVERY_KEYS = _CONNECTION_KEYS | {"accept_unusable"}
"""Keys that say how requests travel and when a run gives up, and have no effect on an answer."""

_UNREAD_BY = {
    "openai": {"path", "revision", "batch_size", "api_version"},
    "azure": {"path", "revision", "batch_size"},
    "local": {*_CONNECTION_KEYS, "base_url", "same_model_as", "path", "options", "accept_empty"},
}
_HOW_TO_SET_AZURE = (
    "For llm=azure, set llm.base_url to the resource's endpoint alone, such as https://NAME.openai.azure.com, "
    "llm.model to the deployment's name, and llm.api_version if you need a dated version of the API."
)
_DEFAULT_PORTS = {"http": 80, "https": 443}


class LlmSettings(Settings):
    model_config = ConfigDict(hide_input_in_errors=True)

    kind: str = "none"
    model: str | None = None
    """The server's name for the model; for azure, the deployment; for local, a hub name or a folder."""
    revision: str | None = None
    path: UserPath | None = None
    """Recorded answers: what `clinlab answers export` wrote, or a table with the columns mention and answer."""
    temperature: NonNegativeFloat | None = 0.0
    """None sends no temperature. A model that refuses 0 is asked without one."""
    seed: NonNegativeInt = 0
    """Used only at a temperature above 0."""
    context_tokens: int = Field(default=8192, ge=256)
    """What a prompt and its answer may hold together. Longer notes are split, and thinking may fill the rest."""
    structured: Literal["schema", "json", "none"] = "schema"
    """How an answer is held to its format: by a JSON schema, by JSON mode, or by the prompt alone."""
    batch_size: PositiveInt = 16
    base_url: str = OPENAI
    """The server's address; for azure, the resource's endpoint."""
    api_version: Annotated[str | None, NO_EFFECT] = None
    """A dated version of Azure's API, such as 2024-10-21, in place of the v1 API."""
    same_model_as: str | None = None
    """The address of another server that has the very same model. The two then share their stored answers."""
    allow_remote: Annotated[bool, NO_EFFECT] = False
    """Let text leave this machine: to an address that is not loopback, through a proxy, or by a redirect."""
    api_key_env: Annotated[str, NO_EFFECT] = "OPENAI_API_KEY"
    """The name of the environment variable that holds the key."""
    concurrency: Annotated[int, NO_EFFECT] = Field(default=8, ge=1, le=256)
    requests_per_minute: Annotated[PositiveFloat | None, NO_EFFECT] = None
    tokens_per_minute: Annotated[PositiveFloat | None, NO_EFFECT] = None
    timeout: Annotated[PositiveFloat, NO_EFFECT] = 300.0
    """Seconds to wait for one answer."""
    retries: Annotated[NonNegativeInt, NO_EFFECT] = 4
    accept_empty: bool = False
    """Count a reply without text as the model's own malformed answer, where it would otherwise fail the run."""
    accept_unusable: Annotated[bool, NO_EFFECT] = False
    """Score a run even if most of its answers are cut off, empty or filtered."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """More fields for each request, such as top_p or reasoning_effort."""

    @property
    def active(self) -> bool:
        return self.kind != "none"

    @property
    def is_table(self) -> bool:
        """Whether the answers are recorded in a table, which knows mentions and no prompts."""
        return self.kind == "recorded" and self.path is not None and ".json" not in "".join(self.path.suffixes).lower()

    @property
    def is_server(self) -> bool:
        return self.kind in ("openai", "azure")

    @property
    def is_remote(self) -> bool:
        return not is_loopback(urlsplit(self.base_url).hostname or "")

    @property
    def address(self) -> str:
        """What a server's paths, such as /models, are added to."""
        if self.kind == "azure" and self.base_url == OPENAI:
            raise ClinlabError(_HOW_TO_SET_AZURE)
        return self.address_of(self.base_url)

    def address_of(self, url: str) -> str:
        """An address without what users paste after it. Azure's portal shows an endpoint with and without its path."""
        url = url.rstrip("/").removesuffix("/chat/completions")
        return re.sub(r"(/openai)?(/v1)?$", "/openai/v1", url, count=1) if self.kind == "azure" else url

    def portable(self) -> dict[str, Any]:
        """What a model folder may hold. Leave to send text away, and the key to send, are for its user to give."""
        return self.model_dump(mode="json", exclude={"allow_remote", "api_key_env", "path"})

    @model_validator(mode="before")
    @classmethod
    def _holds_no_key(cls, given: Any) -> Any:
        if isinstance(given, dict):
            options = given.get("options")
            if {"api_key", "key", "token"} & {*given, *(options if isinstance(options, dict) else ())}:
                raise ValueError("A key does not belong in a config. Put it in the variable OPENAI_API_KEY.")
        return given

    @model_validator(mode="before")
    @classmethod
    def _suits_the_service(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if given.get("kind") == "azure":
            if {"endpoint", "deployment"} & set(given) or re.search(r"/deployments/|\?", str(given.get("base_url"))):
                raise ValueError(_HOW_TO_SET_AZURE)
            return {"api_key_env": "AZURE_OPENAI_API_KEY", **given}
        if given.get("model") == SHUT_DOWN_GPT4 and given.get("options") == {"reasoning_effort": "none"}:
            # This is llm=gpt4 with the paper's model named. That model took no such option, so no stored answer has it.
            return {**given, "options": {}}
        return given

    @field_validator("api_version")
    @classmethod
    def _is_a_date(cls, version: str | None) -> str | None:
        if version in (None, "v1"):
            return None
        if not re.fullmatch(r"\d{4}-\d\d-\d\d(-preview)?", version):
            raise ValueError("llm.api_version is a date, such as 2024-10-21. Leave it out for Azure's v1 API.")
        return version

    @field_validator("api_key_env")
    @classmethod
    def _names_a_variable(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError("llm.api_key_env takes the name of an environment variable, in capitals, and not the key.")
        return name

    @field_validator("base_url")
    @classmethod
    def _is_a_plain_address(cls, url: str) -> str:
        if re.search(r"[@?#]", url):
            raise ValueError(
                "llm.base_url cannot hold a user name, a password or a query, since configs are saved and tracked. "
                "Put the key in the variable OPENAI_API_KEY."
            )
        if not is_web_address(url):
            raise ValueError("llm.base_url is not a web address. Write it like http://127.0.0.1:8000/v1.")
        return url

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if self.kind == "recorded":
            if self.path is None:
                raise ValueError("llm=recorded reads its answers from a file. Set llm.path.")
        elif self.active:
            BACKENDS.locate(self.kind)
            if not self.model:
                raise ValueError(f"llm={self.kind} needs a model. Set llm.model to its name.")
        if self.is_server and self.same_model_as is not None and not is_web_address(self.same_model_as):
            raise ValueError("llm.same_model_as takes the other server's address, as its llm.base_url was written.")
        if self.is_server and self.is_remote and not self.allow_remote:
            if self.kind == "azure" and self.base_url == OPENAI:
                raise ValueError(f"{_HOW_TO_SET_AZURE} Text goes there only with llm.allow_remote=true.")
            raise ValueError(
                f"llm.base_url points at {urlsplit(self.base_url).hostname}, so text from your corpus would leave this "
                "machine. Set llm.allow_remote=true if it may, or give llm.base_url a loopback address such as "
                "127.0.0.1."
            )
        return self

    def unread(self) -> dict[str, str]:
        keys = set(type(self).model_fields) - {"kind"}
        by_kind = {"none": keys, "recorded": keys - {"path", "model", "accept_unusable"}, **_UNREAD_BY}
        reasons = dict.fromkeys(sorted(by_kind.get(self.kind, ())), f"llm={self.kind}")
        if self.same_model_as is None:
            reasons.setdefault("same_model_as", "it is not set")
        return reasons if self.temperature != 0 else {"seed": "llm.temperature=0", **reasons}


def is_web_address(url: str) -> bool:
    """Whether it is an address with no user name, password or query."""
    with suppress(ValueError):
        parts = urlsplit(url)
        plain = not re.search(r"[\s\\@?#]", url)
        return plain and parts.scheme in _DEFAULT_PORTS and bool(parts.hostname) and parts.port != 0
    return False


def standard_spelling(address: str) -> str:
    """One spelling for all that mean the same server."""
    parts = urlsplit(address)
    host = "127.0.0.1" if parts.hostname == "localhost" else parts.hostname or ""
    port = "" if parts.port in (None, _DEFAULT_PORTS[parts.scheme]) else f":{parts.port}"
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{port}{parts.path.rstrip('/')}"


def is_loopback(host: str) -> bool:
    """Judged from the text alone: a name that resolves to loopback now may not when the request is sent."""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"
