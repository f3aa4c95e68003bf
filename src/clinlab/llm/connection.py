"""Reaching an LLM server: its API key, and whether it is ready to be asked."""

import os

import httpx2
from pydantic import BaseModel, ValidationError

from clinlab.core.errors import ClinlabError
from clinlab.llm.backends.openai import OpenAiBackend

_SECONDS_FOR_A_LIST = 10


class _Model(BaseModel):
    id: str
    owned_by: str | None = None


class _ModelList(BaseModel):
    data: list[_Model] | None

    def serves(self, name: str) -> bool:
        models = self.data or []
        if [model.owned_by for model in models] == ["llamacpp"]:
            return True  # With one model loaded, llama.cpp answers under any name.
        return any(names_model(model.id, name) for model in models)


def names_model(listed: str, name: str) -> bool:
    """Whether a name in a server's list means the model that the user named."""
    # Ollama adds the tag that a name leaves out, and ignores letter case.
    return listed.lower() in (name.lower(), f"{name.lower()}:latest")


def read_key(settings: OpenAiBackend.Settings) -> str:
    """The API key, from the environment variable that the settings name."""
    if not _given_key(settings) and settings.is_remote and settings.is_hosted_service:
        raise ClinlabError(_ask_for_key(settings))
    # The client requires a key, and most servers on this machine accept any.
    key = _given_key(settings) or "none"
    if not (key.isascii() and key.isprintable()):
        raise ClinlabError(f"The variable {settings.api_key_env} holds characters that no key has. Set it again.")
    return key


def check_server(settings: OpenAiBackend.Settings) -> list[str]:
    """What would keep the server from answering. It is contacted only if it is on this machine, to list its models."""
    try:
        address, key = settings.address, read_key(settings)
    except ClinlabError as error:
        return [str(error)]
    if not settings.is_remote:
        return _check_model_list(settings, address, key)
    if _given_key(settings):
        return []
    return [f"{_ask_for_key(settings)} If that server takes no key, any word will do."]


def _ask_for_key(settings: OpenAiBackend.Settings) -> str:
    return f"The environment variable {settings.api_key_env} is not set. Put the key for {settings.base_url} in it."


def _given_key(settings: OpenAiBackend.Settings) -> str:
    return os.environ.get(settings.api_key_env, "").strip()


def _check_model_list(settings: OpenAiBackend.Settings, address: str, key: str) -> list[str]:
    server = f"The LLM server at {address}"
    try:
        response = httpx2.get(
            f"{address}/models",
            headers={"authorization": f"Bearer {key}"},
            timeout=_SECONDS_FOR_A_LIST,
            trust_env=False,
        )
    except httpx2.HTTPError:
        return [f"{server} is not running. Start it with the model {settings.model}, or correct llm.base_url."]
    if not settings.lists_its_models:
        return []
    if response.status_code == httpx2.codes.UNAUTHORIZED:
        return [f"{server} needs a key. Put a valid one in the environment variable {settings.api_key_env}."]
    if response.status_code == httpx2.codes.NOT_FOUND and not address.endswith("/v1"):
        return [f"{server} has no list of models. Check llm.base_url, which usually ends in /v1."]
    try:
        listed = _ModelList.model_validate_json(response.content)
    except ValidationError:
        return []  # Some gateways answer requests and list nothing.
    if listed.serves(settings.model or ""):
        return []
    return [
        f"{server} does not list the model {settings.model}. Load it there (for Ollama, `ollama pull "
        f"{settings.model}`), or set llm.model to a name from {address}/models."
    ]
