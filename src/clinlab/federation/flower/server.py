"""The server of a federation over Flower."""

import logging
from collections.abc import Callable
from time import sleep

from clinlab.federation.coordinator import Coordinator
from clinlab.federation.flower.internals import SuperLink
from clinlab.federation.flower.listener import serve_fleet_api
from clinlab.federation.flower.messages import content_to_parcel, parcel_to_content
from clinlab.federation.parcels import ParcelMessage, ParcelRefusedError
from clinlab.federation.rounds import Federation

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1


class FlowerServer:
    """Sends a coordinator's requests to the sites over Flower, and gives it their replies."""

    def __init__(self, coordinator: Coordinator) -> None:
        self.coordinator = coordinator
        self.link = SuperLink({site: coordinator.keys.public[site] for site in coordinator.spec.sites})

    def run(self, host: str, port: int, conclude: Callable[[Federation], None]) -> None:
        """Serve until the federation is finished. `conclude` is called as soon as all results have arrived."""
        coordinator = self.coordinator
        if coordinator.saved.run is None:
            coordinator.start()
        with serve_fleet_api(self.link.app, host, port, coordinator.keys.folder) as bound_port:
            log.info("Listening on %s:%d, after round %d.", host, bound_port, coordinator.federation.progress.round)
            self._serve_until(lambda: coordinator.federation.progress.phase in ("closing", "finished"))
            conclude(coordinator.federation)
            self._serve_until(lambda: coordinator.done)

    def _serve_until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            for request in self.coordinator.unanswered():
                if self.link.awaits_request(request.recipient):
                    self._send(request)
                else:
                    self._collect_reply(request.recipient)
            if self.coordinator.settle():
                # The coordinator has new requests, so the old ones are no longer needed, even those of skipped sites.
                for site in self.coordinator.spec.sites:
                    self.link.withdraw(site)
            else:
                sleep(POLL_SECONDS)

    def _send(self, request: ParcelMessage) -> None:
        with self.coordinator.scratch(request.file_name) as parcel:
            self.coordinator.write(request, parcel)
            self.link.send(request.recipient, parcel_to_content(parcel))

    def _collect_reply(self, site: str) -> None:
        reply = self.link.take_reply(site)
        if reply is None:
            return
        with self.coordinator.scratch(f"The reply of {site}") as parcel:
            content_to_parcel(reply, parcel)
            try:
                self.coordinator.take(parcel)
            except ParcelRefusedError as refusal:
                # The site would only repeat this reply, so it is not asked again until it next logs in.
                log.warning("%s", refusal)
