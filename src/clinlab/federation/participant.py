"""What every member of a real federation does: keep its state, check each parcel, and write its own."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from pydantic import Field

from clinlab.core.errors import ClinlabError
from clinlab.core.files import scratch_folder
from clinlab.federation.checkpoint import load_state, save_state
from clinlab.federation.keys import Keyring
from clinlab.federation.parcels import Kind, ParcelMessage, ParcelRefusedError, read_manifest, unpack, write_parcel
from clinlab.federation.progress import Name, Progress, Record
from clinlab.federation.rounds import Federation
from clinlab.federation.selection import Score
from clinlab.federation.settings import RoundSettings
from clinlab.federation.site import Weights
from clinlab.federation.weights import WeightStore, is_finite


@dataclass(frozen=True)
class FederationSpec:
    """The federation as every member must see it."""

    settings: RoundSettings
    sites: list[str]
    seed: int
    score: Score
    experiment: dict[str, Any]
    """Every setting that shapes the result, by its dotted key."""

    def federation(self, shelf: WeightStore) -> Federation:
        return Federation(self.settings, self.sites, self.seed, self.score, shelf)


class ParticipantState(Record):
    identity: dict[str, Any]
    """Who this is, and of which experiment."""
    progress: Progress
    run: str | None = None
    serial: int = 0
    """Of the last parcel that a site took, or of the last requests that a coordinator sent."""
    held: dict[str, list[Name]] = Field(default_factory=dict)
    outgoing: list[ParcelMessage] = Field(default_factory=list)
    """Kept until they are answered, so that a lost parcel can be written again."""
    site_state: Name | None = None
    closed: bool = False
    skip_after: float | None = None
    """Of the last request that a site took."""


def difference(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> tuple[str, Any, Any] | None:
    """The first key on which two sets of terms differ, with our value and theirs.

    A key that one side lacks counts as off, so that a federation outlives a release that adds an option.
    """
    terms = {**ours, **theirs}
    compared = (key for key, value in terms.items() if value or (key in ours and key in theirs))
    differing = (key for key in compared if ours.get(key) != theirs.get(key))
    return next(((key, ours.get(key), theirs.get(key)) for key in differing), None)


class Participant:
    takes: ClassVar[Kind]
    stored_role: ClassVar[str]
    """The word for its role in saved states, which must never change."""

    def __init__(self, spec: FederationSpec, keys: Keyring, folder: Path, identity: Mapping[str, Any] = {}) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.spec, self.keys, self.name, self.folder = spec, keys, keys.name, folder
        self.shelf = WeightStore(folder)
        self.federation = spec.federation(self.shelf)
        self.senders = spec.sites
        identity = {"the party": f"{self.name} ({self.stored_role})", **spec.experiment, **identity}
        self.saved = ParticipantState(identity=identity, progress=self.federation.progress)
        if saved := load_state(folder, ParticipantState):
            changed = difference(saved.identity, identity)
            if not changed:
                self.saved, self.federation.progress = saved, saved.progress
            elif saved.progress.phase != "greeting":
                raise ClinlabError(
                    f"{folder} holds a federation that began with {changed[0]} = {changed[1]}, not {changed[2]}. "
                    "Change it back, or set another output_dir."
                )
            else:
                self.shelf.keep_on_disk(())

    @property
    def done(self) -> bool:
        raise NotImplementedError

    def take(self, parcel: Path) -> None:
        """Act on a parcel, or raise `Refused` with nothing changed."""
        raise NotImplementedError

    def start(self) -> None:
        self.saved.run = secrets.token_hex(16)

    def write(self, letter: ParcelMessage, path: Path) -> None:
        write_parcel(path, letter, self.shelf, self.keys)

    @contextmanager
    def scratch(self, name: str) -> Iterator[Path]:
        """A private path that is removed after the block, or else at the next start."""
        with scratch_folder(self.folder) as folder:
            yield folder / name

    def letter(self, kind: Kind, recipient: str, serial: int, **content: Any) -> ParcelMessage:
        assert self.saved.run
        experiment = self.spec.experiment
        addressed: dict[str, Any] = {
            "run": self.saved.run,
            "sender": self.name,
            "recipient": recipient,
            "experiment": experiment,
        }
        return ParcelMessage(kind=kind, serial=serial, **addressed, **content).model_copy(deep=True)

    def commit(self) -> None:
        saved, progress = self.saved, self.federation.progress
        saved.progress = progress
        sending = (name for letter in saved.outgoing for name in letter.weights)
        save_state(self.shelf, saved, {*progress.live(), *sending, *filter(None, [saved.site_state])})
        self.shelf.keep_in_memory(progress.working())

    def receive(self, parcel: Path) -> ParcelMessage:
        """Check a parcel in full, and only then put its weights on the shelf."""
        manifest = read_manifest(parcel, self.keys)
        letter = manifest.letter
        self._check_address(parcel, letter)
        self.check(parcel, letter)
        with self.scratch("weights") as scratch:
            arrived = WeightStore(scratch.parent)
            unpack(parcel, manifest, arrived)
            for name in letter.weights:
                self._check_weights(parcel, letter, arrived, name)
            for name in letter.weights:
                arrived.path(name).chmod(0o600)
                arrived.path(name).replace(self.shelf.path(name))
        return letter

    def check(self, parcel: Path, letter: ParcelMessage) -> None:
        """Refuse a letter that does not follow from the last one."""
        raise NotImplementedError

    def example(self) -> Weights | None:
        """Weights with the names and shapes that all must have."""
        raise NotImplementedError

    def _check_address(self, parcel: Path, letter: ParcelMessage) -> None:
        if differs := difference(self.spec.experiment, letter.experiment):
            key, ours, theirs = differs
            detail = f"{key} is {theirs} at {letter.sender} and {ours} here. Give every site the same config."
            raise ParcelRefusedError(parcel, "it is for another experiment", detail)
        greeting = self.federation.progress.phase == "greeting"
        invitation = greeting and letter.progress is not None and self.name not in letter.progress.greetings
        if letter.run != self.saved.run and not invitation:
            detail = "It belongs to another run of this config. Give each run its own folder of parcels."
            raise ParcelRefusedError(parcel, "it is for another experiment", detail)
        if letter.recipient != self.name:
            raise ParcelRefusedError(
                parcel, "it is out of turn", f"It is for {letter.recipient}, and this is {self.name}."
            )
        if letter.kind != self.takes or letter.sender not in self.senders:
            raise ParcelRefusedError(
                parcel, "it is out of turn", f"{self.name} expects no {letter.kind} from {letter.sender}."
            )

    def _check_weights(self, parcel: Path, letter: ParcelMessage, arrived: WeightStore, name: str) -> None:
        misfit = ParcelRefusedError(parcel, "its weights do not fit the model", f"Check the config at {letter.sender}.")
        try:
            weights = arrived.read(name)
        except ClinlabError:
            raise misfit from None
        example = self.example() or weights
        shapes = [{key: tensor.shape for key, tensor in each.items()} for each in (weights, example)]
        if not weights or shapes[0] != shapes[1] or any(t.dtype != self.federation.dtype for t in weights.values()):
            raise misfit
        if not is_finite(weights):
            raise ParcelRefusedError(parcel, "its weights are not finite", f"Training has diverged at {letter.sender}.")
