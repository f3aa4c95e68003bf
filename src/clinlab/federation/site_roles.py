"""A site in a real federation: one that answers a coordinator's requests, or one in a relay with no coordinator."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from clinlab.core.hashing import digest
from clinlab.federation.keys import Keyring
from clinlab.federation.parcels import ParcelMessage, ParcelRefusedError
from clinlab.federation.participant import FederationSpec, Participant, difference
from clinlab.federation.progress import Task, TaskResult
from clinlab.federation.rounds import Federation
from clinlab.federation.routes import due_at, next_turn
from clinlab.federation.site import Site, Weights
from clinlab.federation.work import perform

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LocalSite:
    """What a hospital brings to a federation."""

    site: Site
    initial: Weights
    terms: dict[str, Any] = field(default_factory=dict)
    """What every site must have alike."""
    about: dict[str, Any] = field(default_factory=dict)
    """Counts and hashes for the result. They are sent to the other sites."""
    inputs: dict[str, str] = field(default_factory=dict)
    """The hashes of what the site reads, which may not change during a federation. They stay here."""
    close: Callable[[Federation, str], None] = lambda federation, model: None
    """Called with the site's own model's name when all results are in."""
    prepare: Callable[[Federation], None] = lambda federation: None
    """Called before each task, so that the site can follow what all sites said when they greeted."""


class SiteParticipant(Participant):
    def __init__(self, spec: FederationSpec, keys: Keyring, folder: Path, host: LocalSite) -> None:
        super().__init__(spec, keys, folder, {**host.terms, **host.inputs})
        self.host = host
        if self.saved.site_state:
            host.site.restore(self.shelf.read(self.saved.site_state))

    @property
    def done(self) -> bool:
        return self.saved.closed

    def example(self) -> Weights:
        return self.host.initial

    def check(self, parcel: Path, letter: ParcelMessage) -> None:
        if letter.run == self.saved.run and letter.serial <= self.saved.serial:
            raise ParcelRefusedError(
                parcel, "it is replayed", f"{self.name} has already taken parcel {self.saved.serial}."
            )
        if letter.progress is None:
            raise ParcelRefusedError(parcel, "it is out of turn", f"It has no work for {self.name}.")
        for site, greeting in letter.progress.greetings.items():
            if differs := difference(self.host.terms, greeting.terms):
                raise ParcelRefusedError(parcel, *disagreement(self.name, site, differs))
        theirs = self.spec.federation(self.shelf)
        theirs.progress = letter.progress
        tasks = due_at(theirs, self.name)
        if not tasks:
            raise ParcelRefusedError(parcel, "it is out of turn", f"It has no work for {self.name}.")
        if any(
            task.weights and task.weights not in self.shelf and task.weights not in letter.weights for task in tasks
        ):
            detail = f"It builds on weights that {self.folder} lacks. Restore that folder's latest copy."
            raise ParcelRefusedError(parcel, "it is out of turn", detail)

    def adopt(self, letter: ParcelMessage) -> None:
        assert letter.progress
        self.federation.progress = letter.progress
        self.saved.run, self.saved.serial, self.saved.held = letter.run, letter.serial, letter.held
        self.saved.outgoing, self.saved.skip_after = [], letter.skip_after

    def do(self, task: Task) -> TaskResult:
        self.host.prepare(self.federation)
        answer = perform(task, self.host.site, self.federation, self.host.initial)
        match task.kind:
            case "greet":
                answer.terms, answer.about = self.host.terms, self.host.about
            case "train":
                self.saved.site_state = digest("state", task.key)
                self.shelf[self.saved.site_state] = self.host.site.state()
                self.shelf.save([self.saved.site_state])
                log.info("%s trained round %d of %d.", self.name, task.round, self.spec.settings.rounds)
            case "close":
                self.host.close(self.federation, task.model)
                self.saved.closed = True
        return answer


def disagreement(one: str, other: str, differs: tuple[str, Any, Any]) -> tuple[str, str]:
    key, first, second = differs
    fix = "Give every site the same one."
    if key == "labels":
        fix = f"If all are meant, give every site labels=[{','.join(sorted({*first, *second}))}]."
    return f"the sites disagree on the {key}", f"{one} has {first}, and {other} has {second}. {fix}"


class ClientSite(SiteParticipant):
    """Answers each request with a reply, and keeps that reply until the next request."""

    takes = "request"
    stored_role = "member"

    def __init__(self, spec: FederationSpec, keys: Keyring, folder: Path, host: LocalSite, coordinator: str) -> None:
        super().__init__(spec, keys, folder, host)
        self.senders = [coordinator]

    def take(self, parcel: Path) -> None:
        request = self.receive(parcel)
        self.adopt(request)
        answers = [self.do(task) for task in due_at(self.federation, self.name)]
        made = [answer.weights for answer in answers if answer.weights]
        held = {self.name: sorted({*made, *(name for name in self.federation.progress.live() if name in self.shelf)})}
        reply = self.letter("reply", request.sender, request.serial, answers=answers, weights=made, held=held)
        self.saved.outgoing = [reply]
        self.commit()


class RelaySite(SiteParticipant):
    """Takes the whole federation in a parcel, does all that is due here, and hands it on."""

    takes = "turn"
    stored_role = "relay"

    def take(self, parcel: Path) -> None:
        self.adopt(self.receive(parcel))
        self.commit()

    def work(self) -> None:
        """Go on with the turn, if it is this site's."""
        saved, federation = self.saved, self.federation
        if saved.run is None or saved.outgoing or not federation.due():
            return
        while tasks := due_at(federation, self.name):
            federation.accept(tasks[0], self.do(tasks[0]))
            if tasks[0].kind == "train":
                self.commit()
        self._hand_on(saved.serial + 1)

    def skip(self) -> None:
        """Take the turn back from the site that it was handed to, and give it to the next."""
        late = self.saved.outgoing[0]
        for task in due_at(self.federation, late.recipient):
            self.federation.skip(task)
        # It may yet work on the withdrawn parcel, and drop weights as it does.
        self.saved.held.pop(late.recipient, None)
        self._hand_on(late.serial + 1)

    def _hand_on(self, serial: int) -> None:
        saved, progress = self.saved, self.federation.progress
        live = progress.live()
        saved.held = {site: sorted(live.intersection(names)) for site, names in saved.held.items()}
        saved.held[self.name], saved.outgoing = sorted(live), []
        if self.federation.due():
            site, cargo = next_turn(self.federation, saved.held)
            saved.outgoing = [self.letter("turn", site, serial, progress=progress, weights=cargo, held=saved.held)]
        self.commit()
