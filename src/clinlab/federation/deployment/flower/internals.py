"""All that clinlab uses of Flower beyond its public API: the two ends of the Fleet API.

Flower's public API runs only apps that the server sends to the sites as code, and its `flower-superlink` program lets
anyone who reaches the port submit such an app. The older `start_server` and `start_client` are deprecated, and have
no login by key. To move messages and nothing else, we have to call the layer below.

pyproject.toml therefore allows one minor version of flwr. Before you raise that bound, run
tests/federation/test_flower_internals.py, which checks each assumption made here.
"""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from ssl import SSLContext
from types import SimpleNamespace
from typing import Any

import httpx
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey, EllipticCurvePublicKey
from flwr.app import Message, MessageType, Metadata, RecordDict
from flwr.common import constant, serde
from flwr.proto import fleet_pb2, message_pb2
from flwr.server.superlink.linkstate import InMemoryLinkState
from flwr.supercore.constant import NOOP_FEDERATION_ID, TaskType
from flwr.supercore.inflatable import inflatable_object, inflatable_utils
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.superlink.main import create_app
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor

log = logging.getLogger(__name__)

FLEET_API_PATH = "/v1/fleet/"
CLOCK_MAY_LEAD_SECONDS: int = constant.SYSTEM_TIME_TOLERANCE
CLOCK_MAY_LAG_SECONDS: int = constant.TIMESTAMP_TOLERANCE
UNKNOWN_KEY_STATUS = httpx.codes.PRECONDITION_FAILED
WRONG_CLOCK_STATUS = httpx.codes.UNAUTHORIZED
"""A login with a valid signature gets this status only when its timestamp is too early or too late."""
_MESSAGE_LIFE_SECONDS = 365 * 24 * 3600.0


class FleetConnectionError(Exception):
    """A transfer between a site and the server failed. The server repeats its request after the site's next login."""


class _UntimedLinkState(InMemoryLinkState):
    """The SuperLink's state, without Flower's time limits. Only FederationServer decides when a site is late."""

    on_login: Callable[[int], None]

    def activate_node(self, node_id: int, heartbeat_interval: float) -> bool:
        # Flower has checked the key by now. Its own method would lock a restarted site out until the old login expired.
        self.acknowledge_node_heartbeat(node_id, math.inf)
        self.on_login(node_id)
        return True

    def get_run_status(self, run_ids: set[int]) -> dict[int, Any]:
        # Flower moves messages only for a running run, and normally a ServerApp's heartbeats keep it running.
        statuses = super().get_run_status(run_ids)
        return {run_id: replace(status, status=constant.Status.RUNNING) for run_id, status in statuses.items()}


@dataclass
class _SentRequest:
    """The Flower ids of the request that a site was sent, and of its reply once that has begun to arrive."""

    request_id: str
    reply_id: str | None = None


class SuperLink:
    """The server's end of the Fleet API. It holds at most one request for each site.

    Flower stores a message as a tree of objects, each named by its hash. The leaves are chunks of the parcel.
    """

    def __init__(self, public_keys: dict[str, EllipticCurvePublicKey]) -> None:
        self.app = create_app()
        """An ASGI application with ALL of the SuperLink's APIs. Serve only the paths under FLEET_API_PATH."""
        default = self.app.state.linkstate_factory.state()
        self._state = state = _UntimedLinkState(default.federation_manager, default.object_store)
        state.on_login = self._on_login
        self.app.state.linkstate_factory = SimpleNamespace(state=lambda: state)
        self.app.state.enable_supernode_auth = True
        owner = constant.NOOP_FLWR_AID
        self._node_ids = {
            site: state.create_node(owner, constant.NOOP_ACCOUNT_NAME, public_key_to_bytes(key), 0)
            for site, key in public_keys.items()
        }
        # Every message must belong to a run. This run has no app.
        self._run_id = state.create_run(None, None, None, {}, NOOP_FEDERATION_ID, None, owner, TaskType.SERVER_APP)
        self._logged_in: set[str] = set()
        self._sent: dict[str, _SentRequest] = {}
        self._lock = threading.RLock()  # Logins arrive in the web server's threads.

    def awaits_request(self, site: str) -> bool:
        """Whether the site has logged in, and has been sent nothing since its last login or `withdraw`."""
        with self._lock:
            return site in self._logged_in and site not in self._sent

    def send(self, site: str, content: RecordDict) -> None:
        """Store a request, for the site to fetch."""
        metadata = partial(
            Metadata,
            run_id=self._run_id,
            src_node_id=constant.SUPERLINK_NODE_ID,
            dst_node_id=self._node_ids[site],
            reply_to_message_id="",
            group_id="",
            created_at=time.time(),
            ttl=_MESSAGE_LIFE_SECONDS,
            message_type=MessageType.TRAIN,
        )
        tree, objects = _split(Message(content=content, metadata=metadata(message_id="")))
        store = self._state.object_store
        with self._lock:
            for object_id in store.preregister(self._run_id, tree):
                store.put(object_id, objects[object_id].deflate())
            self._state.store_message_ins(Message(content=RecordDict(), metadata=metadata(message_id=tree.object_id)))
            self._sent[site] = _SentRequest(tree.object_id)

    def take_reply(self, site: str) -> RecordDict | None:
        """Return the site's reply when all of it has arrived. Each reply is returned only once."""
        store = self._state.object_store
        with self._lock:
            reply_id = self._reply_id(site)
            if reply_id is None or reply_id not in store:
                return None
            nodes = inflatable_object.iterate_object_tree(store.get_object_tree(reply_id))
            objects = {node.object_id: store.get(node.object_id) for node in nodes}
            if not all(objects.values()):
                return None
            store.delete(reply_id)
        return _join(reply_id, objects)

    def withdraw(self, site: str) -> None:
        """Drop the site's request and any reply to it, so that the site can be sent another."""
        with self._lock:
            reply_id = self._reply_id(site)
            if sent := self._sent.pop(site, None):
                self._state.delete_messages({sent.request_id})
                self._state.object_store.delete(sent.request_id)
            if reply_id:
                self._state.object_store.delete(reply_id)

    def _reply_id(self, site: str) -> str | None:
        sent = self._sent.get(site)
        if sent and sent.reply_id is None:
            # Flower reports each reply only once, and does so before the reply's objects have arrived.
            for header in self._state.get_message_res({sent.request_id}, self._run_id):
                sent.reply_id = header.metadata.message_id
        return sent.reply_id if sent else None

    def _on_login(self, node_id: int) -> None:
        [site] = (site for site, known_id in self._node_ids.items() if known_id == node_id)
        with self._lock:
            # A site logs in again after a restart or a failed transfer, so it no longer has its request.
            self.withdraw(site)
            self._logged_in.add(site)
        log.info("%s has joined.", site)


class FleetConnection:
    """A site's end of the Fleet API. It moves messages, and never asks for a run's app."""

    def __init__(self, address: str, tls: SSLContext, key: EllipticCurvePrivateKey) -> None:
        signer = NodeAuthHttpInterceptor(key, key.public_key())
        self._client = FleetHttpClient(f"https://{address}", verify=tls, interceptors=[signer])
        self._public_key = public_key_to_bytes(key.public_key())
        self._node: dict[str, int] = {}

    def close(self) -> None:
        self._client.close()

    def log_in(self) -> None:
        """Log in with the site's key. A failure raises an `httpx.HTTPError`."""
        request = fleet_pb2.ActivateNodeRequest(
            public_key=self._public_key, heartbeat_interval=constant.HEARTBEAT_MAX_INTERVAL
        )
        self._node = {"node_id": self._client.ActivateNode(request).node_id}

    def receive(self) -> Message | None:
        """Fetch the server's request, if there is one."""
        with _as_connection_error():
            response = self._client.PullMessages(fleet_pb2.PullMessagesRequest(node=self._node))
            if not response.messages_list:
                return None
            request, tree = serde.message_from_proto(response.messages_list[0]), response.message_object_trees[0]
            caller = {"node": self._node, "run_id": request.metadata.run_id}

            def pull(object_id: str) -> bytes:
                pulled = self._client.PullObject(message_pb2.PullObjectRequest(object_id=object_id, **caller))
                if not pulled.object_available:
                    raise FleetConnectionError("the server withdrew its request")
                return pulled.object_content

            object_ids = [node.object_id for node in inflatable_object.iterate_object_tree(tree)]
            objects = inflatable_utils.pull_objects(object_ids, pull)
            # This lets the server free its copy while the site trains.
            receipt = message_pb2.ConfirmMessageReceivedRequest(message_object_id=tree.object_id, **caller)
            self._client.ConfirmMessageReceived(receipt)
        return Message(content=_join(tree.object_id, objects), metadata=request.metadata)

    def reply(self, request: Message, content: RecordDict) -> None:
        """Send the reply to a request. The server ignores it if it has withdrawn the request."""
        reply = Message(content, reply_to=request)
        tree, objects = _split(reply)
        header = serde.message_to_proto(Message(content=RecordDict(), metadata=reply.metadata))
        header.metadata.message_id = tree.object_id
        with _as_connection_error():
            upload = self._client.PushMessages(
                fleet_pb2.PushMessagesRequest(node=self._node, messages_list=[header], message_object_trees=[tree])
            )
            caller = {"node": self._node, "run_id": request.metadata.run_id, "session_id": upload.session_id}

            def push(object_id: str, data: bytes) -> None:
                pushed = message_pb2.PushObjectRequest(object_id=object_id, object_content=data, **caller)
                if not self._client.PushObject(pushed).stored:
                    raise FleetConnectionError("the server did not store the reply")

            inflatable_utils.push_objects(objects, push, object_ids_to_push=set(upload.objects_to_push))


def _split(message: Message) -> tuple[Any, dict[str, Any]]:
    """Return the tree of the ids of a message's objects, and the objects by id."""
    with inflatable_object.no_object_id_recompute():
        return inflatable_object.get_object_tree(message), inflatable_object.get_all_nested_objects(message)


def _join(message_id: str, objects: dict[str, bytes]) -> RecordDict:
    """Return a message's content from its serialised objects. It is empty if they do not make a message."""
    try:
        content = inflatable_utils.inflate_object_from_contents(message_id, objects).content
    except MemoryError:
        raise
    except Exception:  # The other side chose these bytes, and Flower reports malformed ones under many classes.
        return RecordDict()
    return content if isinstance(content, RecordDict) else RecordDict()


@contextmanager
def _as_connection_error() -> Iterator[None]:
    try:
        yield
    except httpx.HTTPStatusError as error:
        raise FleetConnectionError(f"HTTP status {error.response.status_code}") from error
    except httpx.HTTPError as error:
        raise FleetConnectionError(str(error) or type(error).__name__) from error
