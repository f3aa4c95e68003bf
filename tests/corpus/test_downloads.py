import hashlib
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from clinlab.core.cache import StageCache
from clinlab.core.errors import ClinlabError
from clinlab.corpus.downloads import Download, RemoteFile, fetch

CONTENT = b"fever\tB-Sign\n"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A dataset on a loopback server, and the paths that the server was asked for."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "public").mkdir()
    (tmp_path / "public" / "train.tsv").write_bytes(CONTENT)
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "public")) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        address, sha256 = f"http://127.0.0.1:{server.server_port}", hashlib.sha256(CONTENT).hexdigest()
        files = {
            "iob/train.tsv": RemoteFile(f"{address}/train.tsv", sha256),
            "changed.tsv": RemoteFile(f"{address}/train.tsv", "0" * 64),
            "gone.tsv": RemoteFile(f"{address}/gone.tsv", sha256),
            "licensed.tsv": None,
        }
        yield Download("fevers", "CC0", "Example (2024)", files, own_copy="Ask its publisher."), asked
        server.shutdown()


def test_a_file_is_downloaded_once_with_its_licence_and_citation(served, monkeypatch):
    dataset, asked = served
    notices = []
    monkeypatch.setattr("clinlab.corpus.downloads.logger.warning", lambda *parts: notices.append(parts[0] % parts[1:]))

    paths = [fetch(dataset, ["iob/train.tsv"], StageCache())["iob/train.tsv"] for _ in range(2)]

    assert paths[1].read_bytes() == CONTENT
    assert asked == ["/train.tsv"]
    assert notices == ["Downloading fevers.\n  Licence: CC0\n  Cite: Example (2024)"]


def test_a_damaged_copy_is_downloaded_again(served):
    path = fetch(served[0], ["iob/train.tsv"], StageCache())["iob/train.tsv"]
    path.write_bytes(b"cut")

    fetch(served[0], ["iob/train.tsv"], StageCache())

    assert path.read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("changed.tsv", "expected checksum"),
        ("gone.tsv", r"answered 404\)\. .* set data\.root"),
        ("licensed.tsv", r"Ask its publisher\. Put it at .*licensed\.tsv"),
    ],
)
def test_a_file_that_cannot_be_had_says_why_and_leaves_nothing(served, name, message):
    with pytest.raises(ClinlabError, match=message):
        fetch(served[0], [name], StageCache())
    assert not list(StageCache().area("downloads").glob("fevers/*"))


def test_with_a_root_nothing_is_asked_of_the_server(served, tmp_path):
    dataset, asked = served

    assert fetch(dataset, ["iob/train.tsv"], StageCache(), tmp_path / "public")["iob/train.tsv"].read_bytes() == CONTENT
    with pytest.raises(ClinlabError, match=r"data\.root: .*gone\.tsv does not exist"):
        fetch(dataset, ["gone.tsv"], StageCache(), tmp_path / "public")
    assert asked == []
