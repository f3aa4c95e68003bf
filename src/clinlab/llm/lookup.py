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
    """Finds the stored answers of one LLM.

    Format 1 recorded no origin, and nothing in an answer shows one. So a model's answers of that format are assigned to
    the first origin that asks for one of them, and never to a second. If the user repeats an old command first, that is
    the right one.
    """

    def __init__(self, store: AnswerStore, source: AnswerSource, *, may_assign: bool) -> None:
        self._store, self._source, self._may_assign = store, source, may_assign
        self._warned_of_assignment = self._warned_of_others = False

    def find(self, requests: Collection[Request]) -> tuple[dict[str, AnswerRow], list[Request]]:
        """The stored answer to each request that has one, and the requests that must be sent.

        Of several answers to one prompt, it takes the first usable one, or else the latest.
        """
        by_key = {request.key: request for request in requests}
        best: dict[str, AnswerRow] = {}
        for row in self._own_rows(by_key):
            request, best_so_far = by_key[row.entry.prompt], best.get(row.entry.prompt)
            if best_so_far is None or _preference(row, request) > _preference(best_so_far, request):
                best[request.key] = row
        return best, [request for key, request in by_key.items() if key not in best or _is_stale(best[key], request)]

    def ask_again(self, prompts: Iterable[str]) -> None:
        """Mark this LLM's answers to these prompts to be asked again."""
        self._store.ask_again(self._own_rows(prompts))

    def warn_of_other_origins(self, requests: Collection[Request]) -> None:
        """Warn, before the prompts are paid for, if another server has answered them under the same model name."""
        if self._warned_of_others or not self._source.origin:
            return
        rows = self._store.find(self._source.id, (request.key for request in requests))
        assigned = self._store.assigned_origin(self._source.id)
        answered = {(row.entry.origin or assigned, row.entry.prompt) for row in rows}
        others = Counter(origin for origin, _ in answered if origin not in (None, self._source.origin))
        for origin, count in others.most_common(1):
            self._warned_of_others = True
            log.warning(
                "The store has answers to %d of these prompts from %s, under the same model name. They are asked "
                "again. If that is exactly the same model, set llm.same_model_as=%s to use them.",
                *(count, origin, origin),
            )

    def _own_rows(self, prompts: Iterable[str]) -> list[AnswerRow]:
        rows, origins = self._store.find(self._source.id, prompts), {self._source.origin}
        if self._source.origin and any(not row.entry.origin for row in rows) and self._owns_format_1_answers():
            origins.add("")
        return [row for row in rows if row.entry.origin in origins]

    def _owns_format_1_answers(self) -> bool:
        """Whether the answers without an origin belong to this LLM. They are assigned to it if they have no owner."""
        source = self._source
        if self._may_assign and self._store.assigned_origin(source.id) is None:
            self._store.assign_origin(source.id, source.origin)
        ours = self._store.assigned_origin(source.id) in (None, source.origin)
        if ours and not self._warned_of_assignment:
            self._warned_of_assignment = True
            log.warning(
                "Stored answers of %s from an earlier release do not say which server gave them. They are taken to be "
                "from %s, the first to need them. If that is wrong, run `clinlab answers assign %s ADDRESS` with the "
                "right server's llm.base_url, and repeat this run in a new output_dir.",
                *(source.model, source.origin, source.id),
            )
        return ours


def _preference(row: AnswerRow, request: Request) -> tuple[bool, bool, int]:
    """A sort key under which the answer to use comes last."""
    usable = not fault_of(row.entry.answer, request)
    return not _is_stale(row, request), usable, -row.id if usable else row.id


def _is_stale(row: AnswerRow, request: Request) -> bool:
    """Whether to ask again. Format 1 kept answers to truncated prompts, and answers that were cut off in thinking."""
    if row.ask_again or row.entry.answered_by is not None:
        return row.ask_again
    answer = row.entry.answer
    return (answer.cut_off and not split_thinking(answer.text)[1].strip()) or was_surely_cut(request, answer)
