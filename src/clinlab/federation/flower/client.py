"""A site in a federation over Flower. This process takes the SuperNode's tasks itself, so no code is ever sent."""

import logging
import os
import secrets
import shutil
import socket
import ssl
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic, sleep

import httpx
from flwr.app import Message, RecordDict
from flwr.common.constant import SYSTEM_TIME_TOLERANCE, TIMESTAMP_TOLERANCE, SubStatus
from flwr.proto.runtime_pb2 import AcquireTaskRequest
from flwr.supercore.constant import TaskType
from flwr.supercore.error import ApiErrorCode
from flwr.supercore.heartbeat import HeartbeatSender, make_task_heartbeat_fn_http
from flwr.supercore.interceptors import RuntimeTokenHttpInterceptor, SuperExecAuthHttpInterceptor
from flwr.supercore.runtime import RuntimeHttpClient
from flwr.supernode.runtime.run_clientapp import pull_task_input, push_message, push_task_output

from clinlab.core.errors import ClinlabError
from clinlab.core.files import atomic, write_text
from clinlab.federation.flower.messages import unwrap, wrap
from clinlab.federation.keys import CERTIFICATE
from clinlab.federation.parcels import ParcelMessage, read_manifest
from clinlab.federation.site_roles import ClientSite

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
RETRY_SECONDS = 1.0
LEAST_WAIT_SECONDS = 60.0
_LOOPBACK = "127.0.0.1"
_LOG = "supernode.log"
_ACQUIRE = frozenset({"/flwr.proto.Runtime/AcquireTask"})


class _LinkBroken(Exception):
    """Any work is saved by now, and the server asks for it again at the next login."""


@dataclass
class FlowerClient:
    member: ClientSite
    host: str
    port: int
    keep: Path | None = None
    """A folder for a copy of every parcel that comes or goes."""

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def run(self) -> None:
        """Answer the server until the federation is finished, starting a new SuperNode whenever the link breaks."""
        logging.getLogger("flwr").setLevel(logging.CRITICAL)
        # A proxy would see the weights on their way to the SuperNode.
        os.environ["no_proxy"] = ",".join(
            [_LOOPBACK, "localhost", os.environ.get("no_proxy", os.environ.get("NO_PROXY", ""))]
        )
        gone_since: float | None = None
        while (obstacle := self._probe()) is None or not self.member.done:
            if obstacle is None:
                gone_since = None
                self._session()
            elif gone_since is None:
                gone_since = monotonic()
                log.info("Waiting for the server at %s (%s).", self.address, obstacle)
            else:
                self._give_up_if_skipped(monotonic() - gone_since)
            sleep(RETRY_SECONDS)

    def _give_up_if_skipped(self, waited: float) -> None:
        """A server that skips late sites can finish and leave without this one, which then hears nothing more."""
        member = self.member
        skip_after = member.saved.skip_after or member.spec.settings.federation.skip_after
        if member.saved.run and skip_after and waited > max(LEAST_WAIT_SECONDS, 2 * skip_after):
            raise ClinlabError(
                f"The server at {self.address} has been out of reach for {waited:.0f} s. It skips late sites, so it "
                f"may have finished without {member.name}: ask its owner. If it is to start again, so can this command."
            )

    def _probe(self) -> httpx.TransportError | None:
        """Why the server cannot be reached, if it cannot."""
        certificate = self.member.keys.folder / CERTIFICATE
        try:
            context = ssl.create_default_context(cafile=certificate)
        except OSError:
            raise ClinlabError(f"{certificate} is missing or damaged. Ask the server's owner for it.") from None
        try:
            httpx.head(f"https://{self.address}/", verify=context)
        except httpx.TransportError as error:
            if "certificate has expired" in str(error):
                raise ClinlabError(
                    "The server's certificate has expired. Its owner renews it with `clinlab federate keys DIR server "
                    f"--host {self.host}`, and starts the server again. Then replace {certificate} with the new one."
                ) from None
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise ClinlabError(
                    f"The server at {self.address} does not match {certificate} ({error}). "
                    f"Check the address, and that the certificate is the latest and was made with --host {self.host}."
                ) from None
            return error
        return None

    def _session(self) -> None:
        with socket.create_server((_LOOPBACK, 0)) as free:
            port = free.getsockname()[1]
        secret, address = secrets.token_hex(32), f"{_LOOPBACK}:{port}"
        key = SuperExecAuthHttpInterceptor(master_secret=secret.encode(), protected_methods=_ACQUIRE)
        with suppress(_LinkBroken), self._supernode(port, secret) as node, _runtime(address, key) as runtime:
            while node.poll() is None:
                try:
                    token = runtime.AcquireTask(AcquireTaskRequest(supported_task_types=[TaskType.CLIENT_APP])).token
                except httpx.HTTPError:
                    token = None
                if token:
                    self._answer(address, token)
                else:
                    sleep(POLL_SECONDS)
        if f"[code: {ApiErrorCode.FLEET_NODE_ACTIVATION_FAILED:d}]" in (self.member.folder / _LOG).read_text():
            raise ClinlabError(
                f"The server refused the key {self.member.keys.private_path}: it is from an unknown site. "
                f"Give the server's owner {self.member.name}.pub from the same folder."
            )
        if not self.member.done:
            # A SuperNode whose login is refused for its timestamp ends without a word, as if all were well.
            log.warning(
                "The link to the server broke. Trying again. If this repeats, check the clocks: "
                "this machine's may be at most %d s ahead of the server's, and %d s behind.",
                SYSTEM_TIME_TOLERANCE,
                TIMESTAMP_TOLERANCE,
            )

    @contextmanager
    def _supernode(self, port: int, secret: str) -> Iterator[subprocess.Popen[bytes]]:
        keys, folder = self.member.keys, self.member.folder
        write_text(folder / "supernode.secret", secret, private=True)
        options = {
            "--superlink": self.address,
            "--root-certificates": keys.folder / CERTIFICATE,
            "--auth-supernode-private-key": keys.private_path,
            "--isolation": "process",
            "--superexec-auth-secret-file": folder / "supernode.secret",
            "--host": _LOOPBACK,
            "--port": port,
            "--max-retries": 0,
        }
        command = [
            sys.executable,
            "-m",
            "clinlab.federation.flower.supernode",
            *(f"{k}={v}" for k, v in options.items()),
        ]
        environment = os.environ | {"FLWR_HOME": str(folder / "flower")}
        with (
            (folder / _LOG).open("wb") as output,
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=output, env=environment) as node,
        ):
            yield node

    def _answer(self, address: str, token: str) -> None:
        with _runtime(address, RuntimeTokenHttpInterceptor(token)) as runtime:
            heartbeat = HeartbeatSender(make_task_heartbeat_fn_http(runtime))
            heartbeat.start()
            try:
                with _through_supernode():
                    request, context, _, _ = pull_task_input(runtime)
                reply = Message(self._reply_to(request), reply_to=request)
                with _through_supernode():
                    push_message(runtime, reply, context)
            finally:
                with suppress(RuntimeError):
                    heartbeat.stop()
            push_task_output(runtime, context, SubStatus.COMPLETED, "")

    def _reply_to(self, request: Message) -> RecordDict:
        member = self.member
        with member.scratch("The server's request") as parcel:
            unwrap(request, parcel)
            letter = read_manifest(parcel, member.keys).letter
            if (letter.run, letter.serial) != (member.saved.run, member.saved.serial):
                member.take(parcel)
            self._copy(parcel, letter)
            [reply] = member.saved.outgoing
            member.write(reply, parcel)
            self._copy(parcel, reply)
            return wrap(parcel)

    def _copy(self, parcel: Path, letter: ParcelMessage) -> None:
        if self.keep:
            with atomic(self.keep / letter.file_name, private=True) as draft:
                shutil.copyfile(parcel, draft)


def _runtime(address: str, credentials: object) -> closing[RuntimeHttpClient]:
    """A client of the SuperNode's own API, on this machine."""
    return closing(RuntimeHttpClient.from_server_address(address, True, None, interceptors=[credentials]))


@contextmanager
def _through_supernode() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Flower reports a SuperNode that has gone under several unrelated classes.
        raise _LinkBroken from error
