"""Serving the SuperLink's Fleet API over TLS, on one address, from a thread of this process."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from clinlab.core.errors import ClinlabError
from clinlab.federation.deployment.flower.internals import FLEET_API_PATH
from clinlab.federation.deployment.keys import CERTIFICATE, TLS_KEY

MAX_REQUEST_BYTES = 64 * 2**20
"""Flower sends a parcel in chunks of 5 MB, so a site never needs more."""


@dataclass(frozen=True)
class _FleetApiOnly:
    """Lets only calls of the Fleet API through to the SuperLink.

    The SuperLink's Control API shares the port and asks for no password. It would let anyone register a key.
    """

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Flower reads a whole request into memory before it checks the caller's key, so the size is checked here.
        size = Headers(scope=scope).get("content-length")
        allowed = scope["path"].startswith(FLEET_API_PATH) and size is not None and int(size) <= MAX_REQUEST_BYTES
        handler = self.app if allowed else Response(status_code=404)
        await handler(scope, receive, send)


@contextmanager
def serve_fleet_api(app: ASGIApp, host: str, port: int, key_folder: Path) -> Iterator[int]:
    """Serve until the block ends. Yields the port, which the system chooses if `port` is 0."""
    # Both libraries log routine events, such as a site that disconnects, in terms that do not help our users.
    logging.getLogger("flwr").setLevel(logging.CRITICAL)
    logging.getLogger("uvicorn.error").setLevel(logging.CRITICAL)
    server = uvicorn.Server(_load_config(_FleetApiOnly(app), key_folder))
    with _bind(host, port) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()


def _load_config(app: ASGIApp, key_folder: Path) -> uvicorn.Config:
    config = uvicorn.Config(
        app,
        ssl_certfile=key_folder / CERTIFICATE,
        ssl_keyfile=key_folder / TLS_KEY,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        # Longer than the 5 s for which a site reuses an idle connection, so that it never picks one that is closing.
        timeout_keep_alive=30,
        timeout_graceful_shutdown=1,
    )
    try:
        config.load()
    except OSError:
        raise ClinlabError(
            f"{key_folder} lacks a matching {CERTIFICATE} and {TLS_KEY}. Make them with `clinlab federate keys`."
        ) from None
    return config


def _bind(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ClinlabError(f"Cannot listen on {host}:{port} ({error.strerror}). Set another --listen.") from None
