"""llm=openai: any server that speaks OpenAI's chat protocol."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self
from urllib.parse import urlsplit

from pydantic import model_validator

from clinlab.llm.addresses import is_web_address, standard_spelling
from clinlab.llm.backends.base import SHUT_DOWN_GPT4, ServerSettings
from clinlab.llm.protocol import Backend, Keep, Request
from clinlab.llm.settings import BACKENDS
from clinlab.modeling.settings import TrainerSettings

if TYPE_CHECKING:
    import openai


class OpenAiBackend(Backend):
    """Asks a server that speaks OpenAI's chat protocol, such as OpenAI itself, vLLM, Ollama or llama.cpp."""

    kind = "openai"

    class Settings(ServerSettings):
        can_stop_early = True
        lists_its_models: ClassVar[bool] = True
        """Whether the server's /models lists the names that llm.model can take."""

        @model_validator(mode="after")
        def _same_model_is_an_address(self) -> Self:
            if self.is_built_in and self.same_model_as is not None and not is_web_address(self.same_model_as):
                raise ValueError("llm.same_model_as takes the other server's address, as its llm.base_url was written.")
            return self

        @property
        def is_built_in(self) -> bool:
            """False for a plug-in that derives from this backend. Its source code is a part of its answers' keys."""
            return self.kind in BACKENDS.built_in

        @property
        def uses_address(self) -> bool:
            return True

        @property
        def stored_kind(self) -> str:
            # One server gives the same answers whichever backend reaches it.
            return "openai"

        @property
        def is_hosted_service(self) -> bool:
            """Whether the server is known to need an API key and to read `max_completion_tokens`."""
            return f".{urlsplit(self.base_url).hostname}".endswith(".openai.com")

        def answerer(self) -> str:
            return standard_spelling(self.address) if self.is_built_in else super().answerer()

        def missing(self) -> list[str]:
            from clinlab.llm.connection import check_server

            return check_server(self)

        def new_client(self, **arguments: Any) -> "openai.OpenAI":
            """The official client for this server."""
            import openai

            return openai.OpenAI(base_url=self.address, **arguments)

        def advice_on_missing_model(self) -> str:
            """What to do about a status of 404."""
            if self.model == SHUT_DOWN_GPT4:
                return (
                    f"OpenAI has shut {SHUT_DOWN_GPT4} down, so only its stored answers are left. Set another "
                    "llm.model; llm=gpt4 has the replacement."
                )
            return "Check that the server has llm.model, and llm.base_url, which usually ends in /v1."

        def advice_on_refused_format(self) -> str:
            """What to do when the server refuses `response_format`."""
            return f"Set llm.structured={'json' if self.structured == 'schema' else 'none'}."

    def __init__(self, settings: Settings, trainer: TrainerSettings) -> None:
        from clinlab.llm.server import ServedModel

        super().__init__(settings, trainer)
        self._model = ServedModel(settings)

    def answer(self, requests: Sequence[Request], keep: Keep) -> None:
        try:
            self._model.answer(requests, keep)
        finally:
            self.waited = self._model.waited
