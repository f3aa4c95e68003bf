"""The server of a federation over Flower."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from time import sleep

from clinlab.federation.coordinator import Coordinator
from clinlab.federation.flower.messages import unwrap, wrap
from clinlab.federation.flower.superlink import Lost, SuperLink
from clinlab.federation.parcels import ParcelMessage, ParcelRefusedError
from clinlab.federation.rounds import Federation

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1


@dataclass
class Posting:
    message: str | None
    """None once its reply has been refused: the site is asked again when it next logs in."""
    login: int


class FlowerServer:
    def __init__(self, hub: Coordinator) -> None:
        self.hub, self.link = hub, SuperLink(hub.keys, hub.spec.sites)
        self._posted: dict[str, Posting] = {}

    def run(self, host: str, port: int, conclude: Callable[[Federation], None]) -> None:
        """Serve until the federation is finished. `conclude` is called as soon as all results are in."""
        hub = self.hub
        if hub.saved.run is None:
            hub.start()
        with self.link.listening(host, port, hub.keys) as bound:
            log.info("Listening on %s:%d, after round %d.", host, bound, hub.federation.progress.round)
            self._serve_while(lambda: hub.federation.progress.phase not in ("closing", "finished"))
            conclude(hub.federation)
            self._serve_while(lambda: not hub.done)

    def _serve_while(self, condition: Callable[[], bool]) -> None:
        while condition():
            for request in self.hub.unanswered():
                self._pursue(request)
            if self.hub.settle():
                for site in list(self._posted):
                    self._withdraw(site)
            else:
                sleep(POLL_SECONDS)

    def _pursue(self, request: ParcelMessage) -> None:
        site, link = request.recipient, self.link
        posting = self._posted.get(site)
        if posting is None:
            if link.online(site):
                login = link.logins[site]
                with self.hub.scratch(request.file_name) as parcel:
                    self.hub.write(request, parcel)
                    self._posted[site] = Posting(link.send(site, wrap(parcel)), login)
        elif posting.login != link.logins[site]:
            self._withdraw(site)
        elif posting.message:
            self._collect(site, posting.message)

    def _collect(self, site: str, sent: str) -> None:
        try:
            if reply := self.link.reply(sent):
                self.link.forget(sent)
                self._posted[site].message = None
                with self.hub.scratch(f"The reply of {site}") as parcel:
                    unwrap(reply, parcel)
                    self.hub.take(parcel)
        except Lost:
            log.warning("%s is out of reach. Waiting for it.", site)
            self._withdraw(site)
        except ParcelRefusedError as refusal:
            log.warning("%s", refusal)

    def _withdraw(self, site: str) -> None:
        if message := self._posted.pop(site).message:
            self.link.forget(message)
