import ssl
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from federation.hospitals import NAMES, Hospitals
from federation.toys import settings

from clinlab.core.errors import ClinlabError
from clinlab.federation.coordinator import Coordinator
from clinlab.federation.keys import make_keys
from clinlab.federation.site_roles import ClientSite

pytest.importorskip("clinlab.federation.flower", exc_type=ClinlabError)

import httpx

from clinlab.federation.flower.client import FlowerClient
from clinlab.federation.flower.superlink import SuperLink

LOOPBACK = "127.0.0.1"


def client(hospitals, name, port, site=None):
    host = hospitals.host(name, site)
    return FlowerClient(
        ClientSite(hospitals.spec(), hospitals.keys(name), hospitals.root / name, host, "server"), LOOPBACK, port
    )


@contextmanager
def superlink(hospitals):
    keys = hospitals.keys("server")
    with SuperLink(keys, NAMES).listening(LOOPBACK, 0, keys) as port:
        yield port


@pytest.fixture
def hospitals(tmp_path):
    return Hospitals(tmp_path, settings("fedavg", rounds=2))


def test_a_site_without_a_registered_key_is_refused(hospitals):
    with superlink(hospitals) as port:
        (hospitals.root / "keys/b/b.key").unlink()
        make_keys(hospitals.root / "keys", ["b"])
        with pytest.raises(ClinlabError, match=r"server refused the key .*b\.key"):
            client(hospitals, "b", port).run()


def test_a_server_with_another_certificate_is_refused(hospitals):
    with superlink(hospitals) as port:
        make_keys(hospitals.root / "keys", ["a", "server"], hosts=["example.org"])
        with pytest.raises(ClinlabError, match=r"does not match .*server\.crt"):
            client(hospitals, "a", port).run()


def test_an_expired_certificate_is_not_taken_for_a_wrong_one(hospitals, monkeypatch):
    monkeypatch.setattr("clinlab.federation.keys._CERTIFICATE_LIFE", timedelta(hours=-1))
    make_keys(hospitals.root / "keys", ["a", "server"], hosts=["localhost"])

    with superlink(hospitals) as port, pytest.raises(ClinlabError, match="Its owner renews it"):
        client(hospitals, "a", port).run()


def test_a_site_whose_clock_is_ahead_is_told_to_check_it(hospitals, monkeypatch, caplog):
    monkeypatch.setattr("flwr.superlink.routers.fleet.node_auth.now", lambda: datetime.now(UTC) - timedelta(minutes=1))

    with superlink(hospitals) as port:
        client(hospitals, "a", port)._session()

    assert "at most 5 s ahead of the server's" in caplog.text


def test_only_the_fleet_api_is_open_and_only_over_tls(hospitals):
    trusted = ssl.create_default_context(cafile=hospitals.root / "keys/a/server.crt")
    trusted.verify_flags |= ssl.VERIFY_X509_STRICT
    with superlink(hospitals) as port, httpx.Client(verify=trusted, trust_env=False) as web:
        protobuf = {"content-type": "application/protobuf"}
        assert web.post(f"https://{LOOPBACK}:{port}/v1/fleet/pull-messages", headers=protobuf).status_code == 401
        assert web.post(f"https://{LOOPBACK}:{port}/v1/control/list-runs", headers=protobuf).status_code == 404
        with pytest.raises(httpx.TransportError):
            web.post(f"http://{LOOPBACK}:{port}/v1/fleet/pull-messages")


def test_telemetry_is_off():
    from flwr.supercore import telemetry

    assert telemetry.FLWR_TELEMETRY_ENABLED == "0"


def test_a_site_stops_waiting_for_a_server_that_may_have_skipped_it_and_finished(hospitals, monkeypatch):
    monkeypatch.setattr("clinlab.federation.flower.client.LEAST_WAIT_SECONDS", 0)
    skipping = replace(hospitals.spec(), settings=settings("fedavg", rounds=2, federation={"skip_after": 0.1}))
    hub = Coordinator(skipping, hospitals.keys("server"), hospitals.root / "server")
    hub.start()
    hub.write(hub.unanswered()[0], hospitals.root / "request")
    with superlink(hospitals) as port:
        client(hospitals, "a", port).member.take(hospitals.root / "request")

    with pytest.raises(ClinlabError, match="may have finished without a"):
        client(hospitals, "a", port).run()
