"""One site's part in a federation by files."""

import logging
from collections.abc import Collection, Iterable
from pathlib import Path
from time import monotonic, sleep

from clinlab.core.errors import ClinlabError
from clinlab.federation.coordinator import Coordinator
from clinlab.federation.exchange import Exchange
from clinlab.federation.keys import Keyring
from clinlab.federation.parcels import ParcelMessage, ParcelRefusedError
from clinlab.federation.participant import FederationSpec, Participant
from clinlab.federation.routes import can_relay
from clinlab.federation.site_roles import ClientSite, LocalSite, RelaySite, SiteParticipant
from clinlab.federation.weights import WeightStore

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25


def coordinator_by_files(spec: FederationSpec) -> str | None:
    """None for a relay. Where sites train side by side, the first one gathers their parcels."""
    return None if can_relay(spec.federation(WeightStore())) else spec.sites[0]


class FileSite:
    def __init__(self, spec: FederationSpec, keys: Keyring, folder: Path, host: LocalSite, exchange: Exchange) -> None:
        coordinator, self.exchange = coordinator_by_files(spec), exchange
        self.worker: SiteParticipant = (
            ClientSite(spec, keys, folder / "site", host, coordinator)
            if coordinator
            else RelaySite(spec, keys, folder / "site", host)
        )
        self.hub = Coordinator(spec, keys, folder / "hub") if coordinator == keys.name else None
        self._refused: set[tuple[Path, int, int]] = set()
        self._handed_at = monotonic()

    @property
    def done(self) -> bool:
        return self.worker.done and (self.hub is None or self.hub.done)

    def turn(self, parcel: Path | None = None) -> None:
        """Do all that can be done now, beginning with `parcel`, which may lie anywhere."""
        if parcel:
            self.take(parcel)
        moved = self._work(patient=False)
        gathering = self.hub and self.hub.replies.keys() - {self.hub.name}
        if not (moved or parcel or gathering or self.done):
            self._try_stray()

    def take(self, parcel: Path) -> None:
        (self.hub or self.worker).take(parcel)

    def poll(self) -> bool:
        """One look at the folder by a site that watches it. False once its part is over."""
        self._work(patient=True)
        minding = isinstance(self.worker, RelaySite) and self._mind_turn(self.worker)
        return minding or not self.done

    def watch(self, parcel: Path | None = None) -> None:
        if parcel:
            self.take(parcel)
        while self.poll():
            sleep(POLL_SECONDS)

    def _work(self, *, patient: bool) -> bool:
        """Whether there was anything to do. A `patient` site reports a refused parcel and waits for a better one."""
        moved = self._start()
        while self._step(patient):
            moved = True
        return moved

    def _try_stray(self) -> None:
        """Take a parcel that was renamed on its way, or else say why the one that is there will not do."""
        if stray := self.exchange.latest_from_others(self.worker.name):
            try:
                self.take(stray)
            except ParcelRefusedError as refusal:
                log.warning("%s", refusal)
            else:
                self._work(patient=False)

    def _start(self) -> bool:
        leader = self.hub or self.worker
        if leader.name != leader.spec.sites[0] or leader.saved.run:
            return False
        if any(found.serial > 1 for kind in ("turn", "request") for found in self.exchange.parcels(kind)):
            raise ClinlabError(
                f"{self.exchange.shared} holds parcels of a federation that {leader.folder.parent} knows nothing of. "
                "Give the same config and output_dir as before to go on with it, or use an empty folder to start anew."
            )
        leader.start()
        return True

    def _step(self, patient: bool) -> bool:
        worker, hub = self.worker, self.hub
        if hub:
            self._publish(hub, hub.unanswered())
        moved = self._take_next(worker, worker.saved.serial + 1, patient)
        if isinstance(worker, RelaySite):
            worker.work()
            self._hand_on(worker)
        else:
            self._publish(worker, worker.saved.outgoing)
        if hub:
            while self._take_next(hub, hub.saved.serial, patient, heard=hub.replies):
                pass
            moved |= hub.settle()
        return moved

    def _publish(self, party: Participant, letters: Iterable[ParcelMessage]) -> None:
        for letter in filter(self.exchange.is_new, letters):
            self.exchange.publish(party, letter)

    def _take_next(self, party: Participant, expected: int, patient: bool, heard: Collection[str] = ()) -> bool:
        # Until all have agreed, the first site may start anew, and count its parcels from 1 again.
        earliest = 1 if party.federation.progress.phase == "greeting" else expected
        for serial, route, parcel in self.exchange.parcels(party.takes):
            sender = route.removesuffix(f"-to-{party.name}")
            if serial < earliest or sender == route or sender in heard:
                continue
            try:
                status = parcel.stat()
                seen = (parcel, status.st_size, status.st_mtime_ns)
                if seen not in self._refused:
                    party.take(parcel)
                    return True
            except FileNotFoundError:
                if parcel.exists():
                    raise
            except ParcelRefusedError as refusal:
                self._refused.add(seen)
                if serial >= expected:
                    if not patient:
                        raise
                    log.warning("%s", refusal)
        return False

    def _hand_on(self, relay: RelaySite) -> None:
        for letter in filter(self.exchange.is_new, relay.saved.outgoing):
            with self.exchange.lock:
                if not self.exchange.overtaken(letter):
                    self.exchange.publish(relay, letter)
            self._handed_at = monotonic()

    def _mind_turn(self, relay: RelaySite) -> bool:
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
