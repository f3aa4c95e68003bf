"""The coordinator of a real federation: a Flower server, or the first site at a shared folder."""

import logging
from pathlib import Path
from time import monotonic

from clinlab.core.errors import ClinlabError
from clinlab.federation.keys import Keyring
from clinlab.federation.parcels import ParcelMessage, ParcelRefusedError
from clinlab.federation.participant import FederationSpec, Participant, difference
from clinlab.federation.progress import Task, TaskResult
from clinlab.federation.routes import due_at, next_requests
from clinlab.federation.site import Weights
from clinlab.federation.site_roles import disagreement

log = logging.getLogger(__name__)

_REMIND_SECONDS = 60.0


class Coordinator(Participant):
    """Sends every site its due tasks, and moves on when all have replied or the user's rule skips the rest.

    Replies wait on disk and are accepted in the loop's own order, so who answers first changes nothing.
    They are not saved: after a restart the requests are the same, and each site repeats its reply.
    """

    takes = "reply"
    stored_role = "hub"

    def __init__(self, spec: FederationSpec, keys: Keyring, folder: Path) -> None:
        super().__init__(spec, keys, folder)
        self.replies: dict[str, ParcelMessage] = {}
        self._asked_at, self._remind_after = monotonic(), _REMIND_SECONDS

    @property
    def done(self) -> bool:
        return self.federation.progress.phase == "finished"

    def start(self) -> None:
        super().start()
        self._ask()

    def unanswered(self) -> list[ParcelMessage]:
        return [letter for letter in self.saved.outgoing if letter.recipient not in self.replies]

    def example(self) -> Weights | None:
        return next((self.shelf[model.weights] for model in self.federation.progress.models.values()), None)

    def check(self, parcel: Path, letter: ParcelMessage) -> None:
        serial, tasks = self.saved.serial, due_at(self.federation, letter.sender)
        if letter.serial < serial or letter.sender in self.replies:
            raise ParcelRefusedError(
                parcel, "it is replayed, or came too late", f"The federation is at request {serial}."
            )
        if letter.serial > serial or not tasks:
            raise ParcelRefusedError(parcel, "it is out of turn", f"{letter.sender} was not asked for it.")
        made = [task.key for task in tasks if self.federation.makes_weights(task)]
        if len(tasks) != len(letter.answers) or letter.weights != made or not all(map(_fits, tasks, letter.answers)):
            raise ParcelRefusedError(
                parcel, "it does not answer its request", f"Check the release of clinlab at {letter.sender}."
            )

    def take(self, parcel: Path) -> None:
        reply = self.receive(parcel)
        if self.federation.progress.phase == "greeting":
            for other in self.replies.values():
                if differs := difference(other.answers[0].terms, reply.answers[0].terms):
                    reason, detail = disagreement(other.sender, reply.sender, differs)
                    raise ClinlabError(f"The federation cannot begin: {reason}. {detail}")
        self.replies[reply.sender] = reply

    def settle(self) -> bool:
        """Move on to the next requests, if the wait is over."""
        federation, late = self.federation, [letter.recipient for letter in self.unanswered()]
        waited = monotonic() - self._asked_at
        if self.done or (late and not federation.may_skip(late, waited)):
            if late and waited > self._remind_after:
                log.info("Waiting for %s, after %.0f s.", ", ".join(late), waited)
                self._remind_after = 2 * waited
            return False
        answers, round = {site: iter(reply.answers) for site, reply in self.replies.items()}, federation.progress.round
        for task in federation.due():
            if task.site in late:
                federation.skip(task)
            else:
                federation.accept(task, next(answers[task.site]))
        self.saved.held |= {site: reply.held.get(site, []) for site, reply in self.replies.items()}
        self._ask()
        if federation.progress.round > round:
            log.info("Round %d of %d is finished.", federation.progress.round, self.spec.settings.rounds)
        return True

    def _ask(self) -> None:
        saved = self.saved
        saved.serial += 1
        common = {"progress": self.federation.progress, "skip_after": self.spec.settings.federation.skip_after}
        saved.outgoing = [
            self.letter("request", site, saved.serial, weights=cargo, **common)
            for site, cargo in next_requests(self.federation, saved.held).items()
        ]
        self.commit()
        self.replies, self._asked_at, self._remind_after = {}, monotonic(), _REMIND_SECONDS


def _fits(task: Task, answer: TaskResult) -> bool:
    if task.kind == "score":
        return "validation" in answer.counts
    return answer.weights == task.key if task.kind == "train" else answer.weights in (None, task.key)
