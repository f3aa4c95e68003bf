"""Keeping API keys out of error messages, and out of configs, which are saved and sent to the tracker."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, ValidationError, model_validator
from pydantic_core import InitErrorDetails, PydanticCustomError

from clinlab.core.settings import Settings
from clinlab.llm.addresses import OPENAI, is_web_address

_NAMES_FOR_A_KEY = {"api_key", "key", "token"}


def _check_address(url: str) -> str:
    if re.search(r"[@?#]", url):
        raise ValueError(
            "llm.base_url cannot hold a user name, a password or a query, since configs are saved and tracked. "
            "Put the key in the variable OPENAI_API_KEY."
        )
    if not is_web_address(url):
        raise ValueError("llm.base_url is not a web address. Write it like http://127.0.0.1:8000/v1.")
    return url


def _check_variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise ValueError("llm.api_key_env takes the name of an environment variable, in capitals, and not the key.")
    return name


PlainAddress = Annotated[str, AfterValidator(_check_address)]
VariableName = Annotated[str, AfterValidator(_check_variable_name)]


class SettingsWithoutApiKey(Settings):
    """Settings that refuse an API key, whether it is given as a setting or among the options."""

    model_config = ConfigDict(hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _holds_no_api_key(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            options = given.get("options")
            if _NAMES_FOR_A_KEY & {*given, *(options if isinstance(options, Mapping) else ())}:
                raise ValueError("A key does not belong in a config. Put it in the variable OPENAI_API_KEY.")
        return given


class PassedOverSettings(SettingsWithoutApiKey):
    """Checks the settings that the chosen backend does not read. A run still records them among its overrides."""

    model_config = ConfigDict(extra="ignore")

    base_url: PlainAddress = OPENAI
    api_key_env: VariableName = "OPENAI_API_KEY"


@contextmanager
def errors_without_inputs() -> Iterator[None]:
    """Remove the given values from a ValidationError.

    `hide_input_in_errors` is not enough. Pydantic reads it from the outermost settings only, and those are a study's.
    """
    try:
        yield
    except ValidationError as failure:
        errors = [
            InitErrorDetails(
                type=PydanticCustomError(error["type"], error["msg"], error.get("ctx")),
                loc=error["loc"],
                # A mistyped choice is kept, so that the message can suggest the right word.
                input=error["input"] if error["type"] == "literal_error" else "...",
            )
            for error in failure.errors()
        ]
        raise ValidationError.from_exception_data(failure.title, errors, hide_input=True) from None
