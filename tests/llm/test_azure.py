import pytest
from llm_fixtures import chat_with, requests
from pydantic import ValidationError

from clinlab.core.cache import StageCache
from clinlab.core.errors import ClinlabError
from clinlab.llm.chat import Chat
from clinlab.llm.settings import LlmSettings
from clinlab.runs.plan import compose_settings

ENDPOINT = "https://hospital.invalid"


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key")
    for name in ("OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN", "OPENAI_API_VERSION"):
        monkeypatch.setenv(name, "another")


@pytest.mark.parametrize("ending", ["", "/", "/openai", "/openai/v1/", "/openai/v1/chat/completions"])
def test_the_v1_api_is_the_default_however_the_endpoint_is_pasted(chat_server, ending):
    endpoint = chat_server.url.removesuffix("/v1") + ending
    settings = compose_settings("ner", ["llm=azure", f"llm.base_url={endpoint}", "llm.model=ward-7"]).llm
    Chat(settings, StageCache()).ask(requests("a"))

    (body,) = chat_server.received
    assert (body["path"], body["key"], body["model"]) == ("/openai/v1/chat/completions", "Bearer azure-key", "ward-7")
    assert (body["max_completion_tokens"], "max_tokens" in body) == (8, False)


def test_a_dated_api_has_the_deployment_in_its_path_and_shares_answers_with_v1(chat_server):
    chat_with(chat_server, kind="azure", api_version="2024-10-21").ask(requests("a"))
    chat_with(chat_server, kind="azure").ask(requests("a"))

    (body,) = chat_server.received
    assert body["path"] == "/openai/deployments/test/chat/completions?api-version=2024-10-21"
    assert (body["api-key"], body["key"]) == ("azure-key", None)


def test_text_goes_to_azure_only_with_permission(no_network):
    given = {"kind": "azure", "model": "test", "base_url": ENDPOINT}
    with pytest.raises(ValidationError, match="allow_remote=true"):
        LlmSettings.of(**given)
    with pytest.raises(ClinlabError, match="allow_remote=true"):
        Chat(LlmSettings.class_for(given).model_construct(**given), StageCache()).ask(requests("a"))


def test_without_an_endpoint_nothing_goes_to_openai_instead(no_network):
    settings = LlmSettings.of(kind="azure", model="test", allow_remote=True)

    assert "resource's endpoint" in settings.missing()[0]
    with pytest.raises(ClinlabError, match="resource's endpoint"):
        Chat(settings, StageCache()).ask(requests("a"))


def test_without_azures_key_nothing_is_sent_even_by_a_saved_linker(no_network, monkeypatch):
    saved = LlmSettings.of(kind="azure", model="test", base_url=ENDPOINT, allow_remote=True).portable()
    monkeypatch.delenv("AZURE_OPENAI_API_KEY")

    with pytest.raises(ClinlabError, match="AZURE_OPENAI_API_KEY is not set"):
        Chat(LlmSettings.of(**saved, allow_remote=True), StageCache()).ask(requests("a"))


@pytest.mark.parametrize(
    "override",
    [
        f"llm.endpoint={ENDPOINT}",
        "llm.deployment=test",
        f"llm.base_url={ENDPOINT}/openai/deployments/test/chat/completions?api-version=2025-01-01-preview",
    ],
)
def test_the_portals_words_and_its_target_uri_are_answered_with_the_keys_to_set(override):
    with pytest.raises(ClinlabError, match=r"llm\.base_url to the resource's endpoint alone.*llm\.model"):
        compose_settings("ner", ["llm=azure", "llm.model=test", "llm.allow_remote=true", override])
