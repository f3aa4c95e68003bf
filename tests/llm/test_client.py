"""The two rules of the official client's retries on which `clinlab.llm.client` relies."""

import pytest
from llm_fixtures import completion

from clinlab.llm.client import ServerClient, _Stopped
from clinlab.llm.settings import LlmSettings

FIELDS = {"model": "test", "messages": [{"role": "user", "content": "a"}]}


@pytest.fixture
def client(chat_server):
    return ServerClient(LlmSettings.of(kind="openai", model="test", base_url=chat_server.url, retries=3))


def test_the_client_retries_a_successful_reply_that_has_no_answer(chat_server, client):
    replies = iter([completion(""), completion("at last")])
    chat_server.reply = lambda question: next(replies)

    assert client.send(FIELDS).text == "at last"


def test_the_client_retries_no_more_once_it_is_stopped(chat_server, client):
    def fail_and_stop(question):
        client.stop.set()
        return 500, "{}"

    chat_server.reply = fail_and_stop
    with pytest.raises(_Stopped):
        client.send(FIELDS)

    assert len(chat_server.received) == 1
