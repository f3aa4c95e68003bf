"""A parcel: a zip file with weights as safetensors, and a signed JSON manifest that lists their hashes."""

import hashlib
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from errno import EINVAL
from pathlib import Path
from typing import IO, Any, Literal

import orjson
from pydantic import Field, NonNegativeInt, PositiveFloat, ValidationError

from clinlab.core.errors import ClinlabError
from clinlab.core.files import atomic
from clinlab.federation.deployment.keys import Keyring
from clinlab.federation.progress import FederationProgress, Name, StateRecord, TaskResult
from clinlab.federation.weights import SUFFIX, WeightStore

FORMAT = 1
MAX_MANIFEST_BYTES = 256 * 2**20
_MANIFEST, _SIGNATURE = "manifest.json", "manifest.sig"
_BLOCK = 2**22

ParcelKind = Literal["turn", "request", "reply"]
"""In a relay, a turn passes the whole federation to the next site. A server sends a request, and a site its reply."""


class ParcelRefusedError(ClinlabError):
    """A parcel that was not taken. Nothing has changed at the site that refused it."""

    def __init__(self, parcel: Path, reason: str, detail: str) -> None:
        super().__init__(f"{parcel.name} is refused: {reason}. {detail}")


class ParcelMessage(StateRecord):
    """The content of a parcel. Together with the tensors that it names, it is all that ever leaves a site."""

    kind: ParcelKind
    run: str
    """An id that is drawn when the federation starts, so that the parcels of two runs of one config differ."""
    serial: NonNegativeInt
    sender: str
    recipient: str
    experiment: dict[str, Any]
    weights: list[Name] = Field(default_factory=list)
    """The names of the tensors in the parcel: models' weights, and a strategy's extras."""
    progress: FederationProgress | None = None
    answers: list[TaskResult] = Field(default_factory=list)
    held: dict[str, list[Name]] = Field(default_factory=dict)
    """The names of the tensors that each site already has."""
    skip_after: PositiveFloat | None = None
    """In a request, the seconds after which the server goes on without a site."""

    @property
    def file_name(self) -> str:
        return f"{self.serial:05d}-{self.kind}-{self.sender}-to-{self.recipient}.parcel"


class FileChecksum(StateRecord):
    """The size and hash of one file of tensors in a parcel."""

    bytes: NonNegativeInt
    sha256: str


class ParcelManifest(StateRecord):
    """The signed part of a parcel."""

    format: int
    message: ParcelMessage = Field(alias="letter")
    files: dict[Name, FileChecksum]


def write_parcel(path: Path, message: ParcelMessage, store: WeightStore, keys: Keyring) -> None:
    """Write and sign a parcel. The tensors that the message names must have been saved in the store."""
    with atomic(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        files = {}
        for name in message.weights:
            with store.path(name).open("rb") as source, archive.open(name + SUFFIX, "w", force_zip64=True) as target:
                files[name] = _copy(source, target)
        manifest = ParcelManifest(format=FORMAT, letter=message, files=files).model_dump_json().encode()
        archive.writestr(_MANIFEST, manifest)
        archive.writestr(_SIGNATURE, keys.sign(manifest))


def read_manifest(path: Path, keys: Keyring) -> ParcelManifest:
    """Read the manifest, and refuse it unless a trusted participant signed it."""
    with _opened(path) as archive:
        content, signature = (_read_small(archive, name) for name in (_MANIFEST, _SIGNATURE))
        claimed = orjson.loads(content)
        sender, format = str(claimed["letter"]["sender"]), claimed["format"]
    if sender not in keys.public:
        raise ParcelRefusedError(
            path, "it is from an unknown site", f"{sender[:64]!r} is not a site of this federation."
        )
    if not keys.signed_by(sender, content, signature):
        raise ParcelRefusedError(
            path,
            f"it was altered, or not signed with the key of {sender}",
            f"Ask for it again, and check {keys.folder / sender}.pub.",
        )
    if format != FORMAT:
        raise ParcelRefusedError(
            path,
            f"it has format {format}, and this release has {FORMAT}",
            "Install the same release of clinlab at every site.",
        )
    try:
        return ParcelManifest.model_validate(claimed)
    except ValidationError:
        raise ParcelRefusedError(
            path, "its manifest is malformed", f"Check the release of clinlab at {sender}."
        ) from None


def unpack(path: Path, manifest: ParcelManifest, into: WeightStore) -> None:
    """Write out the parcel's tensors, which must be exactly those that the manifest lists."""
    with _opened(path) as archive:
        listed = [*(name + SUFFIX for name in manifest.files), _MANIFEST, _SIGNATURE]
        if sorted(archive.namelist()) != sorted(listed) or set(manifest.files) != set(manifest.message.weights):
            raise ValueError
        for name, listing in manifest.files.items():
            if archive.getinfo(name + SUFFIX).file_size != listing.bytes:
                raise ValueError
            with archive.open(name + SUFFIX) as source, into.path(name).open("wb") as target:
                if _copy(source, target) != listing:
                    raise ValueError


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    again = "Copy it again. Its sender writes it anew if the sender's command is run once more."
    with path.open("rb") as file:
        # A zip's index comes last, so a file that stops early has none.
        if not zipfile.is_zipfile(file):
            raise ParcelRefusedError(path, "it is cut short, or is not a parcel", again)
        try:
            with zipfile.ZipFile(file) as archive:
                yield archive
        except Exception as error:  # zipfile reports damage under many classes, and so do its decompressors.
            if isinstance(error, OSError) and error.errno not in (None, EINVAL):
                raise
            raise ParcelRefusedError(path, "it was altered", again) from None


def _read_small(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).file_size > MAX_MANIFEST_BYTES:
        raise ValueError
    return archive.read(name)


def _copy(source: IO[bytes], target: IO[bytes]) -> FileChecksum:
    hash, size = hashlib.sha256(), 0
    while block := source.read(_BLOCK):
        hash.update(block)
        size += target.write(block)
    return FileChecksum(bytes=size, sha256=hash.hexdigest())
