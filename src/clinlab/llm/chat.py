"""Asking an LLM: each distinct prompt once, whichever run or process asks first."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

from filelock import FileLock
from tqdm import tqdm

from clinlab.llm.answers import AnswerStore, Stored
from clinlab.llm.inputs import identify, usable_context
from clinlab.llm.protocol import Answer, Backend, Request
from clinlab.llm.recorded import Recording, Source, read_recording
from clinlab.llm.settings import BACKENDS, LlmSettings
from clinlab.llm.usage import Estimate, count_prompt_tokens
from clinlab.modeling.settings import TrainerSettings
from clinlab.store.cache import StageCache
from clinlab.store.errors import ClinlabError
from clinlab.store.hashing import digest


class Chat:
    """No model is loaded and no connection made until the store lacks an answer.

    A dry run notes in `estimate` what it would have sent. A private chat leaves nothing in the cache.
    """

    def __init__(
        self,
        settings: LlmSettings,
        cache: StageCache,
        trainer: TrainerSettings | None = None,
        *,
        dry_run: bool = False,
        private: bool = False,
    ) -> None:
        self.settings, self.trainer, self.dry_run = settings, trainer or TrainerSettings(), dry_run
        self.estimate = Estimate()
        self.seconds = 0.0
        """The time that the backend has spent on answers."""
        self._scratch = TemporaryDirectory() if private else None
        self._cache = cache
        self._used: dict[str, Answer | None] = {}
        self._sent = 0

    @cached_property
    def source(self) -> Source:
        if self.recording:
            return self.recording.source
        if not self.settings.model:
            raise ClinlabError("No LLM is chosen. Set llm=local, llm=openai or llm=recorded.")
        identity = identify(self.settings, self.trainer)
        return Source(id=identity, model=self.settings.model, context_tokens=usable_context(self.settings))

    @cached_property
    def recording(self) -> Recording | None:
        return read_recording(self.settings) if self.settings.kind == "recorded" else None

    @cached_property
    def backend(self) -> Backend:
        backend: Backend = BACKENDS.load(self.settings.kind)(self.settings, self.trainer)
        return backend

    def ask(self, requests: Sequence[Request], *, timed: bool = False) -> list[Answer | None]:
        """An answer for each request. None means that a recording lacks it, or that a dry run did not ask.

        Timed requests are sent one at a time, even if the store has their answers.
        """
        if self.recording:
            # An abbreviation and its long form share a prompt, but a table has a row for each.
            answers = [self.recording.find(request) for request in requests]
            self._used |= {f"{r.key} {r.mention}": answer for r, answer in zip(requests, answers, strict=True)}
            return answers
        found = self._fetch({request.key: request for request in requests}, timed)
        self._used |= found
        return [found[request.key] for request in requests]

    def describe(self) -> dict[str, Any]:
        """The run's `llm` (counts) and `answers` (where they came from, and the receipt that exports them)."""
        answers = {key: answer for key, answer in self._used.items() if answer}
        counts = {
            "prompts": len(self._used),
            "sent": self._sent,
            "not_recorded": len(self._used) - len(answers),
            "prompt_tokens": sum(answer.prompt_tokens for answer in answers.values()),
            "answer_tokens": sum(answer.answer_tokens for answer in answers.values()),
            "cut_off": sum(answer.cut_off for answer in answers.values()),
        }
        receipt = None if self.recording else self._store.issue_receipt(self.source.id, list(answers))
        return {"llm": counts, "answers": {**self.source.model_dump(), "receipt": receipt}}

    @cached_property
    def _store(self) -> AnswerStore:
        return AnswerStore(Path(self._scratch.name) if self._scratch else self._cache.area("answers"))

    def _fetch(self, requests: dict[str, Request], timed: bool) -> dict[str, Answer | None]:
        missing = list(requests.values()) if timed else self._unanswered(list(requests.values()))
        if self.dry_run:
            for request in missing:
                key = digest(self.source.id, request.key)
                self.estimate.requests[key] = (count_prompt_tokens(request), request.max_tokens)
        elif missing:
            with self._turn(missing[0]):
                for batch in [[request] for request in missing] if timed else [self._unanswered(missing)]:
                    self._send(batch)
        # Reading back gives every job the one answer that the store kept.
        stored = self._store.find(self.source.id, requests)
        return {key: stored[key].answer if key in stored else None for key in requests}

    def _unanswered(self, requests: list[Request]) -> list[Request]:
        stored = self._store.find(self.source.id, (request.key for request in requests))
        return [request for request in requests if request.key not in stored]

    def _turn(self, first: Request) -> FileLock:
        """Parallel jobs take turns at a server, so that none pays for another's prompt and the rate holds for all.

        Jobs with a model of their own wait only for those with the same examples.
        """
        name = digest(self.source.id, first.examples if self.settings.kind == "local" else None)
        return FileLock(self._store.path.with_name(f"{name}.lock"))

    def _send(self, requests: list[Request]) -> None:
        if not requests:
            return
        backend, store, model = self.backend, self._store, self.source.id
        with tqdm(total=len(requests), desc="Asking the LLM", disable=len(requests) == 1 or None, leave=False) as bar:

            def keep(request: Request, answer: Answer) -> None:
                store.add([Stored(model, request.key, request.mention, answer)])
                bar.update()

            start = perf_counter() - backend.waited
            backend.answer(requests, keep)
            self.seconds += perf_counter() - backend.waited - start
        if lost := self._unanswered(requests):
            raise ClinlabError(f"The backend llm={self.settings.kind} left {len(lost)} requests without an answer.")
        self._sent += len(requests)
