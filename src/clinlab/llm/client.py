"""Sending requests to a chat server through the official client: where text may go, the rate limit, and retries.

This module uses no private name of openai or httpx2. It does rely on the two rules by which the client retries: after a
status of 500 or more, and after an `Exception` but not after any other `BaseException`. The client has no public way to
retry a successful reply or to cancel a retry. tests/llm/test_client.py fails if either rule changes.
"""

import logging
from threading import Event, Lock
from time import monotonic
from typing import Any

import httpx2
import openai
from pydantic import BaseModel, ValidationError

from clinlab.core.errors import ClinlabError
from clinlab.llm.addresses import is_loopback
from clinlab.llm.backends.openai import OpenAiBackend
from clinlab.llm.connection import names_model, read_key
from clinlab.llm.replies import ServerReply
from clinlab.llm.server_errors import ServerError

_BYTES_IN_A_TOKEN = 4
_NO_ANSWER = 598
"""This is not a real status. It marks a reply without an answer as a server error, so that the client retries."""


class _Stopped(BaseException):
    """Ends a request that is waiting to be sent. It is not an Exception, because the client would retry after one."""


class _LoadedModel(BaseModel):
    name: str
    context_length: int


class _LoadedModels(BaseModel):
    models: list[_LoadedModel]


class ServerClient:
    """The connection to one chat server.

    A server's reply may repeat the prompt or the API key. So no message here quotes a reply, and no error is chained to
    one.
    """

    def __init__(self, settings: OpenAiBackend.Settings) -> None:
        self.settings = settings
        self.waited = 0.0
        """The seconds that requests have waited because of the rate limit."""
        self.stop = Event()
        """Once it is set, nothing more is sent."""
        self._next_start, self._rate_lock = 0.0, Lock()
        host = httpx2.URL(settings.address).host
        # The settings have checked the address already. It is checked again in case the client reads it differently.
        if not (is_loopback(host) or settings.allow_remote):
            raise ClinlabError(f"Text goes to {host} only with llm.allow_remote=true.")
        for name in ("httpx2", "openai"):
            logging.getLogger(name).setLevel(logging.WARNING)
        self._http = httpx2.Client(
            # A proxy from the environment would take even a loopback request off the machine.
            trust_env=not is_loopback(host),
            follow_redirects=settings.allow_remote,
            limits=httpx2.Limits(max_connections=settings.concurrency),
            event_hooks={"request": [self._wait_for_rate_limit], "response": [self._mark_no_answer]},
        )
        self._openai = settings.new_client(
            api_key=read_key(settings), timeout=settings.timeout, max_retries=settings.retries, http_client=self._http
        )

    def send(self, fields: dict[str, Any]) -> ServerReply | ServerError:
        """The server's final reply to a request, after any retries."""
        rest = {name: value for name, value in fields.items() if name not in ("model", "messages")}
        try:
            raw = self._openai.chat.completions.with_raw_response.create(
                model=fields["model"], messages=fields["messages"], extra_body=rest
            )
            content = raw.http_response.content
        except openai.APIStatusError as error:
            if error.status_code != _NO_ANSWER:
                return ServerError.read(error)
            content = error.response.content
        except openai.APITimeoutError:
            raise self.failure(
                f"gave no answer in {self.settings.timeout:g} seconds. Raise llm.timeout or lower llm.concurrency."
            ) from None
        except openai.APIError:
            raise self.failure(
                "cannot be reached, or closed the connection. Check that it is running, and llm.base_url."
            ) from None
        reply = _parse(content)
        if reply is None:
            raise self.failure("replied without an answer. Check llm.base_url, and the server's log.")
        return reply

    def failure(self, problem: str) -> ClinlabError:
        """The error for a problem, which is given as the end of a sentence about the server."""
        return ClinlabError(
            f"The LLM server at {self.settings.base_url} {problem} "
            "The answers that arrived are kept, so the same command asks only for the rest."
        )

    def lacks_answer(self, reply: ServerReply) -> bool:
        """Whether a reply is empty and gives no reason for it. That is most often the server's fault."""
        return not (reply.text.strip() or reply.cut_off or reply.filtered or self.settings.accept_empty)

    def ollama_context(self) -> int | None:
        """The size of the context with which Ollama has loaded the model, if it reports one."""
        try:
            response = self._http.get(self.settings.address.removesuffix("/v1") + "/api/ps")
            loaded = _LoadedModels.model_validate_json(response.content).models
        except (httpx2.HTTPError, ValidationError):
            return None
        return next((m.context_length for m in loaded if names_model(m.name, self.settings.model or "")), None)

    def _wait_for_rate_limit(self, request: httpx2.Request) -> None:
        """Delay the start of a request, or of a retry, so that the rate limits are kept."""
        costs_and_rates = [
            (1, self.settings.requests_per_minute),
            (int(request.headers.get("content-length", 0)) / _BYTES_IN_A_TOKEN, self.settings.tokens_per_minute),
        ]
        with self._rate_lock:
            now = monotonic()
            delay = max(0.0, self._next_start - now)
            self._next_start = (
                now + delay + max((60 * cost / rate for cost, rate in costs_and_rates if rate), default=0)
            )
            self.waited += delay
        if self.stop.wait(delay):
            raise _Stopped

    def _mark_no_answer(self, response: httpx2.Response) -> None:
        if response.is_success and response.request.method == "POST":
            reply = _parse(response.read())
            if reply is None or self.lacks_answer(reply):
                response.status_code = _NO_ANSWER


def _parse(content: bytes) -> ServerReply | None:
    try:
        reply = ServerReply.model_validate_json(content)
    except ValidationError:
        return None
    return None if reply.failed else reply
