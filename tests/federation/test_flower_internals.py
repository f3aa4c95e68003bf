"""What clinlab assumes about the parts of Flower that are not public. Run these before allowing a new Flower."""

import os
import re
import ssl
from contextlib import closing
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.serialization import load_ssh_private_key

import clinlab
from clinlab.core.errors import ClinlabError
from clinlab.federation.deployment.keys import Keyring, make_keys

pytest.importorskip("clinlab.federation.deployment.flower", exc_type=ClinlabError)

import httpx
from flwr.app import Array, ArrayRecord, RecordDict

from clinlab.federation.deployment.flower.internals import FleetConnection, FleetConnectionError, SuperLink
from clinlab.federation.deployment.flower.listener import MAX_REQUEST_BYTES, serve_fleet_api


def content(data):
    return RecordDict({"record": ArrayRecord({"array": Array("uint8", (len(data),), "bytes", data)})})


def data_of(content):
    return content["record"]["array"].data


def stored_objects(link):
    return len(link.app.state.linkstate_factory.state().object_store)


@pytest.fixture
def link(tmp_path):
    make_keys(tmp_path, ["a", "server"])
    return SuperLink({"a": Keyring(tmp_path / "server", "server", ["a"]).public["a"]})


@pytest.fixture
def connection(tmp_path, link, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    tls = ssl.create_default_context(cafile=tmp_path / "a/server.crt")
    key = load_ssh_private_key((tmp_path / "a/a.key").read_bytes(), None)
    with (
        serve_fleet_api(link.app, "127.0.0.1", 0, tmp_path / "server") as port,
        closing(FleetConnection(f"127.0.0.1:{port}", tls, key)) as connection,
    ):
        assert not link.awaits_request("a")
        connection.log_in()
        yield connection


def test_the_installed_flower_is_the_one_whose_internals_were_checked():
    assert version("flwr").startswith("1.42.")


def test_one_module_alone_imports_flowers_internals():
    private_import = re.compile(r"^\s*(from|import) flwr(?!\.app import )", re.MULTILINE)
    sources = Path(clinlab.__file__).parent.rglob("*.py")

    assert [source.name for source in sources if private_import.search(source.read_text())] == ["internals.py"]


def test_a_message_larger_than_one_http_request_travels_both_ways_and_is_then_freed(link, connection):
    data = os.urandom(MAX_REQUEST_BYTES + 1)
    assert connection.receive() is None

    link.send("a", content(data))
    request = connection.receive()
    assert data_of(request.content) == data
    assert stored_objects(link) == 0
    assert link.take_reply("a") is None

    connection.reply(request, content(data[::-1]))
    assert data_of(link.take_reply("a")) == data[::-1]
    assert stored_objects(link) == 0
    assert link.take_reply("a") is None
    assert not link.awaits_request("a")


def test_a_site_may_log_in_again_at_once_and_its_old_request_is_dropped(link, connection):
    link.send("a", content(b"request"))

    connection.log_in()

    assert link.awaits_request("a")
    assert connection.receive() is None
    assert stored_objects(link) == 0


def test_a_reply_to_a_withdrawn_request_is_ignored(link, connection):
    link.send("a", content(b"first"))
    first = connection.receive()
    link.withdraw("a")
    link.send("a", content(b"second"))

    connection.reply(first, content(b"late"))

    assert link.take_reply("a") is None
    assert data_of(connection.receive().content) == b"second"
    assert stored_objects(link) == 0


def test_half_a_reply_is_not_taken_and_is_freed_at_the_next_login(link, connection, monkeypatch):
    def disconnected(client, request):
        raise httpx.WriteError("disconnected")

    link.send("a", content(b"request"))
    request = connection.receive()
    monkeypatch.setattr("flwr.supernode.fleet_http_client.FleetHttpClient.PushObject", disconnected)
    with pytest.raises(FleetConnectionError, match="disconnected"):
        connection.reply(request, content(b"reply"))
    assert stored_objects(link) > 0
    assert link.take_reply("a") is None

    connection.log_in()

    assert stored_objects(link) == 0


def test_a_site_may_train_for_days_without_a_heartbeat(link, connection, monkeypatch):
    link.send("a", content(b"request"))
    request = connection.receive()
    for module in ("server.superlink.linkstate.in_memory_linkstate", "supercore.corestate.in_memory_corestate"):
        monkeypatch.setattr(f"flwr.{module}.now", lambda: datetime.now(UTC) + timedelta(days=10))
    assert link.take_reply("a") is None

    connection.reply(request, content(b"reply"))

    assert data_of(link.take_reply("a")) == b"reply"


def test_a_site_cannot_register_a_key_by_itself(connection):
    from flwr.proto.fleet_pb2 import RegisterNodeFleetRequest
    from flwr.supercore.error import ApiErrorCode

    with pytest.raises(httpx.HTTPStatusError) as refusal:
        connection._client.RegisterNode(RegisterNodeFleetRequest(public_key=connection._public_key))

    assert refusal.value.response.json()["code"] == ApiErrorCode.FLEET_SUPERNODE_REGISTRATION_DISABLED
