"""Whose answers a run gets from the store."""

import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from llm_fixtures import chat_with, requests, texts
from outside_packages import install_package
from pydantic import ValidationError

from clinlab.core.cache import StageCache
from clinlab.core.errors import ClinlabError
from clinlab.llm.chat import Chat
from clinlab.llm.settings import LlmSettings


def test_another_server_under_the_same_name_is_asked_anew_and_both_answers_are_kept(start_server):
    first, second = start_server(), start_server()
    second.reply = lambda question: "of the second"
    chat_with(first).ask(requests("a"))
    chat = chat_with(second)

    assert texts(chat.ask(requests("a"))) == ["of the second"]
    assert chat.describe()["answers"]["answered_by"] == {second.url: 1}
    assert texts(chat_with(first).ask(requests("a"))) == ["re a"]
    assert len(first.received) == len(second.received) == 1


def test_a_dry_run_counts_each_servers_calls_apart(start_server):
    chats = [chat_with(start_server(), dry_run=True) for _ in range(2)]
    for chat in chats:
        chat.ask(requests("a"))

    assert len(chats[0].estimate.requests | chats[1].estimate.requests) == 2


def test_servers_said_to_have_one_model_share_answers_and_each_is_named_for_its_own(start_server):
    first, second, third = start_server(), start_server(), start_server()
    chat_with(first).ask(requests("a"))
    chat_with(second, same_model_as=first.url).ask(requests("a", "b"))
    chat = chat_with(third, same_model_as=f"{first.url}/")
    chat.ask(requests("a", "b"))

    assert (first.questions, second.questions, third.questions) == (["a"], ["b"], [])
    assert chat.describe()["answers"]["answered_by"] == {first.url: 1, second.url: 1}
    assert third.url not in str(chat.describe())


def test_other_spellings_of_an_address_are_the_same_server(chat_server):
    url = chat_server.url
    for spelling in (url, f"{url}/", f"{url}/chat/completions", url.replace("127.0.0.1", "LocalHost")):
        chat_with(chat_server, base_url=spelling).ask(requests("a"))

    assert [body["path"] for body in chat_server.received] == ["/v1/chat/completions"]


def test_same_model_as_takes_an_address(chat_server):
    with pytest.raises(ValidationError, match="other server's address"):
        chat_with(chat_server, same_model_as="true")


BACKEND = """
from clinlab.llm.protocol import Answer

class Mine:
    waited = 0.0

    def __init__(self, settings, trainer): ...

    def answer(self, requests, keep):
        for request in requests:
            keep(request, Answer("<think>Hm.</think> {}"))
"""


def test_a_plug_in_whose_code_changed_is_asked_anew_unless_it_is_said_to_be_the_same(tmp_path, monkeypatch):
    install_package(tmp_path, monkeypatch, {"clinlab.llms": {"mine": "my_backend:Mine"}})

    def ask(reply, **changes):
        (tmp_path / "my_backend.py").write_text(BACKEND.format(reply))
        monkeypatch.delitem(sys.modules, "my_backend", raising=False)
        chat = Chat(LlmSettings.of(kind="mine", model="test", **changes), StageCache())
        return texts(chat.ask(requests("a"))), *chat.describe()["answers"]["answered_by"]

    old, first_version = ask("old")
    assert (old, ask("the new")[0]) == (["old"], ["the new"])
    assert ask("the newest", same_model_as=first_version) == (["old"], first_version)


def test_a_store_with_zeroed_bytes_gives_the_right_answers_or_is_refused(chat_server):
    asked = requests(*(f"q{number}" for number in range(40)))
    expected = texts(chat_with(chat_server).ask(asked))
    path = StageCache().area("answers") / "answers.sqlite"
    whole, refused = path.read_bytes(), []

    @given(st.sampled_from(range(0, len(whole), 97)), st.sampled_from([4, 64, 4096]))
    def zero(start, length):
        path.write_bytes((whole[:start] + bytes(length) + whole[start + length :])[: len(whole)])
        try:
            assert texts(chat_with(chat_server).ask(asked)) == expected
        except ClinlabError as error:
            refused.append(str(error))
        assert len(chat_server.received) == 40

    zero()
    assert refused and all("damaged" in message for message in refused)
