import json

import pytest

from clinlab.llm.settings import LlmSettings


def lacks(server, **changes):
    return LlmSettings.of(**{"kind": "openai", "model": "test", "base_url": server.url, **changes}).missing()


def test_a_remote_service_needs_its_key_and_is_not_contacted(no_network, monkeypatch):
    settings = LlmSettings.of(kind="openai", model="test", base_url="https://llm.invalid/v1", allow_remote=True)
    monkeypatch.setenv("OPENAI_API_KEY", " ")
    (sentence,) = settings.missing()
    assert "OPENAI_API_KEY is not set" in sentence

    monkeypatch.setenv("OPENAI_API_KEY", "abc")
    assert settings.missing() == []


def test_a_server_that_is_not_running_is_named(chat_server):
    chat_server.shutdown()
    chat_server.server_close()

    (sentence,) = lacks(chat_server)
    assert f"{chat_server.url} is not running" in sentence


@pytest.mark.parametrize(
    ("listed", "served"),
    [
        ([{"id": "other"}, {"id": "test"}], True),
        ([{"id": "Test:latest", "owned_by": "library"}], True),
        ([{"id": "model.gguf", "owned_by": "llamacpp"}], True),
        ([{"id": "test:70b", "owned_by": "library"}], False),
        (None, False),
    ],
)
def test_a_server_on_this_machine_must_list_the_model_and_is_sent_no_text(chat_server, listed, served):
    chat_server.pages["/v1/models"] = (200, json.dumps({"data": listed}))

    assert ["does not list the model test" in sentence for sentence in lacks(chat_server)] == [True] * (not served)
    assert not chat_server.received


def test_a_refused_key_and_a_wrong_path_are_named_but_a_gateway_without_a_list_passes(chat_server):
    assert "ends in /v1" in lacks(chat_server, base_url=chat_server.url.removesuffix("/v1"))[0]

    chat_server.pages["/v1/models"] = (401, "{}")
    assert "OPENAI_API_KEY" in lacks(chat_server)[0]

    chat_server.pages.clear()
    assert lacks(chat_server) == []


def test_an_absent_file_or_folder_is_named(tmp_path):
    recorded = LlmSettings.of(kind="recorded", path=tmp_path / "answers.tsv")
    assert "answers.tsv does not exist" in recorded.missing()[0]
    assert "chat does not exist" in LlmSettings.of(kind="local", model=str(tmp_path / "chat")).missing()[0]

    recorded.path.write_text("mention\tanswer\n")
    assert recorded.missing() == LlmSettings.of().missing() == []
