"""Flower's SuperLink, in a thread of this process, with only its Fleet API open."""

import io
import logging
import socket
import threading
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from flwr.app import Message, Metadata, RecordDict
from flwr.app.message import remove_content_from_message
from flwr.common.constant import NOOP_ACCOUNT_NAME, NOOP_FLWR_AID, SUPERLINK_NODE_ID
from flwr.supercore.constant import NOOP_FEDERATION_ID, TaskType
from flwr.supercore.fab import Fab
from flwr.supercore.heartbeat import HeartbeatSender
from flwr.supercore.inflatable.inflatable_object import (
    get_all_nested_objects,
    get_object_tree,
    iterate_object_tree,
    no_object_id_recompute,
)
from flwr.supercore.inflatable.inflatable_utils import inflate_object_from_contents
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.superlink.main import create_app
from starlette.responses import Response

from clinlab.core.errors import ClinlabError
from clinlab.federation.keys import CERTIFICATE, TLS_KEY, Keyring

log = logging.getLogger(__name__)

_FLEET_API = "/v1/fleet/"
_MAX_REQUEST_BYTES = 64 * 2**20
"""Flower sends a parcel in pieces of 5 MB."""
_MESSAGE_LIFE_SECONDS = 365 * 24 * 3600.0
# A SuperNode wants an app's description with each run. This one has no code, and the names in it are never loaded.
_EMPTY_APP = """
[project]
name = "clinlab"
version = "1.0.0"
[tool.flwr.app]
publisher = "clinlab"
components = {serverapp = "none:none", clientapp = "none:none"}
"""


class Lost(Exception):
    """A message will never be answered, and has to be sent again."""


class SuperLink:
    def __init__(self, keys: Keyring, sites: list[str]) -> None:
        self._app = create_app()
        logging.getLogger("flwr").setLevel(logging.ERROR)
        logging.getLogger("uvicorn.error").setLevel(logging.CRITICAL)
        self._app.state.enable_supernode_auth = True
        self._state = state = self._app.state.linkstate_factory.state()
        self._nodes = {
            site: state.create_node(NOOP_FLWR_AID, NOOP_ACCOUNT_NAME, public_key_to_bytes(keys.public[site]), 0)
            for site in sites
        }
        self.logins = dict.fromkeys(sites, 0)
        """How often each site has logged in. A site that does so again has lost what it was sent."""
        self._activate, state.activate_node = state.activate_node, self._log_in
        app = state.store_fab(Fab("", _empty_app(), {}))
        self._run = state.create_run(
            "clinlab/clinlab", "1.0.0", app, {}, NOOP_FEDERATION_ID, None, NOOP_FLWR_AID, TaskType.SERVER_APP
        )
        self._task = state.get_tasks(run_ids=[self._run])[0].task_id
        state.claim_task(self._task)
        state.activate_task(self._task)
        self._replies: dict[str, str] = {}

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        # The Control API shares the port, asks for no password, and would let anyone register a key or start a run.
        allowed = scope["type"] == "http" and scope["path"].startswith(_FLEET_API)
        # Flower reads a whole request before it checks the key.
        size = dict(scope.get("headers", ())).get(b"content-length")
        allowed = allowed and size is not None and int(size) <= _MAX_REQUEST_BYTES
        await (self._app if allowed else Response(status_code=404))(scope, receive, send)

    def online(self, site: str) -> bool:
        return self._nodes[site] in self._state.get_nodes(self._run)

    def send(self, site: str, content: RecordDict) -> str:
        metadata = Metadata(
            run_id=self._run,
            message_id="",
            src_node_id=SUPERLINK_NODE_ID,
            dst_node_id=self._nodes[site],
            reply_to_message_id="",
            group_id="",
            created_at=time.time(),
            ttl=_MESSAGE_LIFE_SECONDS,
            message_type="train",
            src_task_id=self._task,
        )
        message, store = Message(content=content, metadata=metadata), self._state.object_store
        with no_object_id_recompute():
            sent: str = message.object_id
            message.metadata.__dict__["_message_id"] = sent
            store.preregister(self._run, get_object_tree(message))
            for name, part in get_all_nested_objects(message).items():
                store.put(name, part.deflate())
        self._state.store_message_ins(remove_content_from_message(message))
        return sent

    def reply(self, sent: str) -> Message | None:
        """The reply, once all of it is here."""
        if sent not in self._replies:
            for head in self._state.get_message_res({sent}, self._run):
                self._replies[sent] = head.metadata.message_id
                if head.has_error():
                    raise Lost
        name, store = self._replies.get(sent), self._state.object_store
        if name is None:
            return None
        if name not in store:
            raise Lost
        parts = {tree.object_id: store.get(tree.object_id) for tree in iterate_object_tree(store.get_object_tree(name))}
        return inflate_object_from_contents(name, parts) if all(parts.values()) else None

    def forget(self, sent: str) -> None:
        self._state.delete_messages({sent})
        for name in filter(None, (sent, self._replies.pop(sent, None))):
            self._state.object_store.delete(name)

    @contextmanager
    def listening(self, host: str, port: int, keys: Keyring) -> Iterator[int]:
        """Serve over TLS until the block ends. Yields the port."""
        files = {"ssl_certfile": keys.folder / CERTIFICATE, "ssl_keyfile": keys.folder / TLS_KEY}
        config = uvicorn.Config(self, lifespan="off", ws="none", log_config=None, timeout_graceful_shutdown=1, **files)  # type: ignore[arg-type]
        try:
            config.load()
        except OSError:
            raise ClinlabError(
                f"{keys.folder} lacks a matching {CERTIFICATE} and {TLS_KEY}. Make them with `clinlab federate keys`."
            ) from None
        try:
            listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            raise ClinlabError(f"Cannot listen on {host}:{port} ({error.strerror}). Set another --listen.") from None
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        heartbeat = HeartbeatSender(lambda: self._state.acknowledge_task_heartbeat(self._task))
        with listener:
            thread.start()
            heartbeat.start()
            try:
                yield listener.getsockname()[1]
            finally:
                heartbeat.stop()
                server.should_exit = True
                thread.join()

    def _log_in(self, node: int, heartbeat_interval: float) -> bool:
        # Flower has checked the key by now. Left alone, it would shut a restarted site out for a minute.
        self._state.deactivate_node(node)
        site = next(site for site, number in self._nodes.items() if number == node)
        self.logins[site] += 1
        log.info("%s has joined.", site)
        return bool(self._activate(node, heartbeat_interval))


def _empty_app() -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("pyproject.toml", _EMPTY_APP)
    return content.getvalue()
