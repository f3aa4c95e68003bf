"""Choosing, among the stored answers to a prompt, the one that belongs to the LLM that is being asked."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable

from clinlab.llm.answers import AnswerRow, AnswerStore
from clinlab.llm.protocol import Request
from clinlab.llm.recorded import AnswerSource
from clinlab.llm.review import fault_of
from clinlab.llm.thinking import split_thinking
from clinlab.llm.truncation import was_surely_cut

log = logging.getLogger(__name__)


class AnswerLookup:
    """Format 1 recorded no origin, and nothing in an answer shows one. So a model's answers of that format go to the
    first origin that asks for one of them, which is the old run's if that is given again, and never to a second.
    """

    def __init__(self, store: AnswerStore, source: AnswerSource, *, may_claim: bool) -> None:
        self._store, self._source, self._may_claim = store, source, may_claim
        self._told_of_claim = self._told_of_others = False

    def find(self, requests: Collection[Request]) -> tuple[dict[str, AnswerRow], list[Request]]:
        """Each request's first usable answer or else its latest, if it has any; and the requests that need asking."""
        by_key = {request.key: request for request in requests}
        best: dict[str, AnswerRow] = {}
        for row in self._own_rows(by_key):
            request, held = by_key[row.entry.prompt], best.get(row.entry.prompt)
            if held is None or _merit(row, request) > _merit(held, request):
                best[request.key] = row
        return best, [request for key, request in by_key.items() if key not in best or _is_stale(best[key], request)]

    def ask_again(self, prompts: Iterable[str]) -> None:
        self._store.ask_again(self._own_rows(prompts))

    def tell_of_other_origins(self, requests: Collection[Request]) -> None:
        """Say, before they are paid for, that another server has answered these prompts under the same name."""
        if self._told_of_others or not self._source.origin:
            return
        rows = self._store.find(self._source.id, (request.key for request in requests))
        claimant = self._store.claimant(self._source.id)
        answered = {(row.entry.origin or claimant, row.entry.prompt) for row in rows}
        others = Counter(origin for origin, _ in answered if origin not in (None, self._source.origin))
        for origin, count in others.most_common(1):
            self._told_of_others = True
            log.warning(
                "The store has answers to %d of these prompts from %s, under the same model name. They are asked "
                "again. If that is the very same model, set llm.same_model_as=%s to use them.",
                *(count, origin, origin),
            )

    def _own_rows(self, prompts: Iterable[str]) -> list[AnswerRow]:
        rows, origins = self._store.find(self._source.id, prompts), {self._source.origin}
        if self._source.origin and any(not row.entry.origin for row in rows) and self._claim():
            origins.add("")
        return [row for row in rows if row.entry.origin in origins]

    def _claim(self) -> bool:
        """Whether the answers without an origin are this source's."""
        source = self._source
        if self._may_claim and self._store.claimant(source.id) is None:
            self._store.claim(source.id, source.origin)
        ours = self._store.claimant(source.id) in (None, source.origin)
        if ours and not self._told_of_claim:
            self._told_of_claim = True
            log.warning(
                "Stored answers of %s from an earlier release do not say which server gave them. They are taken to be "
                "from %s, the first to need them. If that is wrong, run `clinlab answers assign %s ADDRESS` with the "
                "right server's llm.base_url, and repeat this run in a new output_dir.",
                *(source.model, source.origin, source.id),
            )
        return ours


def _merit(row: AnswerRow, request: Request) -> tuple[bool, bool, int]:
    usable = not fault_of(row.entry.answer, request)
    return not _is_stale(row, request), usable, -row.id if usable else row.id


def _is_stale(row: AnswerRow, request: Request) -> bool:
    """Whether to ask again. Format 1 kept answers to truncated prompts, and thoughts that had no room to end."""
    if row.ask_again or row.entry.answered_by is not None:
        return row.ask_again
    answer = row.entry.answer
    return (answer.cut_off and not split_thinking(answer.text)[1].strip()) or was_surely_cut(request, answer)
