"""The folder in which a site finds its parcels and leaves its own."""

import logging
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from filelock import BaseFileLock, FileLock

from clinlab.federation.parcels import ParcelMessage
from clinlab.federation.participant import Participant

log = logging.getLogger(__name__)

_FILE_NAME = re.compile(r"(\d+)-(turn|request|reply)-(.+)\.parcel")


class Found(NamedTuple):
    serial: int
    route: str
    """SENDER-to-RECIPIENT."""
    path: Path


@dataclass
class Exchange:
    """File names only say where to look: what counts is in the signed manifest."""

    shared: Path
    own: Path
    """For the parcels between the first site and itself, which need not travel."""
    keep: bool = False
    """Whether a site leaves its earlier parcels in the folder."""
    _published: set[tuple[str, str]] = field(default_factory=set)

    @cached_property
    def lock(self) -> BaseFileLock:
        """Handing a turn on and taking it back must not cross, or the relay would fork."""
        return FileLock(self.shared / ".relay.lock", mode=0o666)

    def parcels(self, kind: str) -> list[Found]:
        """Newest first."""
        named = ((_FILE_NAME.fullmatch(path.name), path) for each in (self.shared, self.own) for path in each.glob("*"))
        return sorted((Found(int(n[1]), n[3], path) for n, path in named if n and n[2] == kind), reverse=True)

    def latest_from_others(self, name: str) -> Path | None:
        """The parcel that was put in the folder last, whatever it is called, leaving out those that `name` wrote."""
        ours = re.compile(rf"\d+-\w+-{re.escape(name)}-to-.*")
        others = (path for path in self.shared.glob("[!.]*.parcel") if not ours.fullmatch(path.name))
        return max(others, key=lambda path: path.stat().st_ctime_ns, default=None)

    def overtaken(self, turn: ParcelMessage) -> bool:
        """Whether the relay has gone on, either from this turn or without it."""
        return any(found.serial >= turn.serial and found.path.name != turn.file_name for found in self.parcels("turn"))

    def is_new(self, letter: ParcelMessage) -> bool:
        """True the first time in each run of the command, so that running it again mends a lost or damaged parcel."""
        new = (letter.run, letter.file_name) not in self._published
        self._published.add((letter.run, letter.file_name))
        return new

    def publish(self, party: Participant, letter: ParcelMessage) -> None:
        """Write a parcel, and remove the party's earlier ones that it replaces."""
        private = letter.sender == letter.recipient and letter.kind != "turn"
        path = (self.own if private else self.shared) / letter.file_name
        party.write(letter, path)
        if not private:
            log.info("Wrote %s (%s bytes) for %s.", path, f"{path.stat().st_size:,}", letter.recipient)
        recipients = party.spec.sites if letter.kind == "turn" else [letter.recipient]
        ours = {f"{letter.sender}-to-{recipient}" for recipient in recipients}
        for earlier in self.parcels(letter.kind):
            if earlier.serial < letter.serial and earlier.route in ours and (private or not self.keep):
                earlier.path.unlink(missing_ok=True)
