"""A federation by files: a folder in which a site finds its parcels and leaves its own."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from time import monotonic, sleep

from filelock import BaseFileLock, FileLock

from clinlab.federation.hub import Hub
from clinlab.federation.keys import Keyring
from clinlab.federation.members import Host, Member, Relay, Worker
from clinlab.federation.parcels import Letter, Refused
from clinlab.federation.party import Charter, Party
from clinlab.federation.routes import can_relay
from clinlab.federation.weights import Shelf
from clinlab.store.errors import ClinlabError

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
_FILE_NAME = re.compile(r"(\d+)-(turn|request|reply)-(.+)\.parcel")


def coordinator_by_files(charter: Charter) -> str | None:
    """None for a relay. Where sites train side by side, the first one gathers their parcels."""
    return None if can_relay(charter.federation(Shelf())) else charter.sites[0]


@dataclass
class Exchange:
    """File names only say where to look: what counts is in the signed manifest."""

    shared: Path
    own: Path
    """For the parcels between the first site and itself, which need not travel."""
    keep: bool = False
    """Whether a site leaves its earlier parcels in the folder."""
    published: set[str] = field(default_factory=set)

    def parcels(self, kind: str) -> list[tuple[int, str, Path]]:
        """(serial, "SENDER-to-RECIPIENT", path), newest first."""
        named = ((_FILE_NAME.fullmatch(path.name), path) for each in (self.shared, self.own) for path in each.glob("*"))
        return sorted(((int(name[1]), name[3], path) for name, path in named if name and name[2] == kind), reverse=True)

    @cached_property
    def lock(self) -> BaseFileLock:
        """Handing a turn on and taking it back must not cross, or the relay would fork."""
        return FileLock(self.shared / ".relay.lock", mode=0o666)

    def overtaken(self, turn: Letter) -> bool:
        """Whether the relay has gone on, either from this turn or without it."""
        return any(serial >= turn.serial and path.name != turn.file_name for serial, _, path in self.parcels("turn"))

    def newest(self, kind: str) -> int:
        return max((serial for serial, _, _ in self.parcels(kind)), default=0)

    def publish(self, party: Party, letter: Letter) -> None:
        """Write a parcel, once for each run of the command: that mends one that was lost or damaged."""
        if letter.file_name in self.published:
            return
        private = letter.sender == letter.recipient and letter.kind != "turn"
        path = (self.own if private else self.shared) / letter.file_name
        party.write(letter, path)
        self.published.add(letter.file_name)
        if not private:
            log.info("Wrote %s (%s bytes) for %s.", path, f"{path.stat().st_size:,}", letter.recipient)
        recipients = party.charter.sites if letter.kind == "turn" else [letter.recipient]
        ours = {f"{letter.sender}-to-{recipient}" for recipient in recipients}
        for serial, route, earlier in self.parcels(letter.kind):
            if serial < letter.serial and route in ours and (private or not self.keep):
                earlier.unlink(missing_ok=True)


class FileSite:
    """One site's part in a federation by files."""

    def __init__(self, charter: Charter, keys: Keyring, folder: Path, host: Host, exchange: Exchange) -> None:
        coordinator, self.exchange = coordinator_by_files(charter), exchange
        self.worker: Worker = (
            Member(charter, keys, folder / "site", host, coordinator)
            if coordinator
            else Relay(charter, keys, folder / "site", host)
        )
        self.hub = Hub(charter, keys, folder / "hub") if coordinator == keys.name else None
        self._refused: set[tuple[Path, int, int]] = set()
        self._handed_at = monotonic()

    @property
    def done(self) -> bool:
        return self.worker.done and (self.hub is None or self.hub.done)

    def take(self, parcel: Path) -> None:
        """Take one parcel, wherever it lies."""
        (self.hub or self.worker).take(parcel)

    def turn(self, *, patient: bool = False) -> None:
        """Do all that can be done now. A `patient` site reports a refused parcel and waits for a better one."""
        self._start()
        while self._step(patient):
            pass

    def poll(self) -> bool:
        """One look at the folder by a site that watches it. False once its part is over."""
        self.turn(patient=True)
        minding = isinstance(self.worker, Relay) and self._mind_turn(self.worker)
        return minding or not self.done

    def watch(self) -> None:
        while self.poll():
            sleep(POLL_SECONDS)

    def _start(self) -> None:
        leader = self.hub or self.worker
        if leader.name == leader.charter.sites[0] and leader.saved.run is None:
            if max(map(self.exchange.newest, ("turn", "request"))) > 1:
                raise ClinlabError(
                    f"{self.exchange.shared} holds parcels of a federation that {leader.folder.parent} knows nothing "
                    "of. Set output_dir as before to go on with it, or use an empty folder to start anew."
                )
            leader.start()

    def _step(self, patient: bool) -> bool:
        worker, hub, moved = self.worker, self.hub, False
        if isinstance(worker, Relay):
            moved = self._take_newest(worker, worker.saved.serial + 1, patient)
            worker.work()
            self._hand_on(worker)
            return moved
        if hub:
            for request in hub.unanswered():
                self._take_newest(hub, request.serial, patient, request.recipient)
            moved = hub.settle()
            for request in hub.unanswered():
                self.exchange.publish(hub, request)
        moved |= self._take_newest(worker, worker.saved.serial + 1, patient)
        for reply in worker.saved.outgoing:
            self.exchange.publish(worker, reply)
        return moved

    def _take_newest(self, party: Party, earliest: int, patient: bool, sender: str | None = None) -> bool:
        for parcel in self._addressed(party, earliest, sender):
            try:
                status = parcel.stat()
                seen = (parcel, status.st_size, status.st_mtime_ns)
                if seen not in self._refused:
                    party.take(parcel)
                    return True
            except FileNotFoundError:
                if parcel.exists():
                    raise
            except Refused as refusal:
                if not patient:
                    raise
                log.warning("%s", refusal)
                self._refused.add(seen)
        return False

    def _addressed(self, party: Party, earliest: int, sender: str | None) -> Iterator[Path]:
        for serial, route, path in self.exchange.parcels(party.takes):
            if (
                serial >= earliest
                and route.endswith(f"-to-{party.name}")
                and route.startswith(f"{sender}-to-" if sender else "")
            ):
                yield path

    def _hand_on(self, relay: Relay) -> None:
        for letter in relay.saved.outgoing:
            if letter.file_name not in self.exchange.published:
                with self.exchange.lock:
                    if not self.exchange.overtaken(letter):
                        self.exchange.publish(relay, letter)
                self.exchange.published.add(letter.file_name)
                self._handed_at = monotonic()

    def _mind_turn(self, relay: Relay) -> bool:
        """Take back a turn that is overdue by the user's rule. False once there is none that could become so."""
        federation = relay.federation
        last = federation.progress.phase == "closing" and len(federation.due()) == 1
        if federation.settings.federation.skip_after is None or last or not relay.saved.outgoing:
            return False
        [letter] = relay.saved.outgoing
        if federation.may_skip([letter.recipient], monotonic() - self._handed_at):
            with self.exchange.lock:
                if not self.exchange.overtaken(letter):
                    relay.skip()
                    self._hand_on(relay)
                    return True
        return not self.exchange.overtaken(letter)
