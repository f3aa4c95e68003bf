import sqlite3
import stat
import threading
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from llm_fixtures import chat_with, completion, requests, texts
from pydantic import ValidationError

from clinlab.core.cache import StageCache
from clinlab.core.errors import ClinlabError
from clinlab.llm.chat import Chat
from clinlab.llm.settings import LlmSettings
from clinlab.studies.link.settings import LinkSettings


def test_each_distinct_prompt_is_sent_once_across_runs(chat_server):
    assert texts(chat_with(chat_server).ask(requests("a", "b", "a"))) == ["re a", "re b", "re a"]
    again = chat_with(chat_server)

    assert texts(again.ask(requests("b", "c"))) == ["re b", "re c"]
    assert sorted(chat_server.questions) == ["a", "b", "c"]
    assert again.describe()["llm"].items() >= {"prompts": 2, "sent": 1, "prompt_tokens": 22, "answer_tokens": 6}.items()


@pytest.mark.parametrize("change", [{"model": "other"}, {"temperature": 0.5}, {"options": {"top_p": 0.5}}])
def test_another_model_or_decoding_does_not_get_the_old_answer(chat_server, change):
    chat_with(chat_server).ask(requests("a"))
    chat_with(chat_server, **change).ask(requests("a"))

    assert len(chat_server.received) == 2


def test_keys_of_stored_answers_stay_as_the_first_release_made_them(chat_server):
    assert requests("a")[0].key == "5857059c6800d96f3d108fd9c3bf5799"
    assert chat_with(chat_server).source.id == "27c05b7caa7eb2591a464043a14d3dd0"


def test_parallel_jobs_do_not_pay_for_the_same_prompt(chat_server):
    with ThreadPoolExecutor(3) as jobs:
        answers = list(jobs.map(lambda _: texts(chat_with(chat_server).ask(requests(*"abcdef"))), range(3)))

    assert answers[0] == answers[1] == answers[2]
    assert sorted(chat_server.questions) == list("abcdef")


def test_requests_are_in_flight_together(chat_server):
    together = threading.Barrier(4, timeout=30)
    chat_server.reply = lambda question: str(together.wait())

    assert sorted(texts(chat_with(chat_server, concurrency=4).ask(requests(*"abcd")))) == list("0123")


def test_requests_and_their_retries_are_spaced_by_the_rate(chat_server, monkeypatch):
    monkeypatch.setattr("clinlab.llm.client.monotonic", lambda: 0.0)
    chat_server.reply = lambda question: (429, "{}") if len(chat_server.received) == 1 else "fine"
    chat = chat_with(chat_server, requests_per_minute=6000)
    chat.ask(requests("a", "b"))

    assert chat.backend.waited == pytest.approx(0 + 0.01 + 0.02)


FAULTS = {
    "too many": (429, '{"error": {"message": "SECRET"}}'),
    "server error": (500, "SECRET"),
    "hanging up": None,
    "no body": (200, ""),
    "rubbish": (200, "<html>SECRET"),
    "no choices": (200, '{"choices": []}'),
    "null": completion(None),
    "blank": completion(" "),
    "aborted": completion("SECRET", "abort"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_is_retried(chat_server, fault):
    chat_server.reply = lambda question: FAULTS[fault] if len(chat_server.received) == 1 else "fine"

    assert texts(chat_with(chat_server).ask(requests("a"))) == ["fine"]


@pytest.mark.parametrize("reply", [*FAULTS.values(), (400, "SECRET"), (401, "SECRET")], ids=[*FAULTS, "400", "401"])
def test_a_lasting_fault_fails_the_run_keeps_what_finished_and_quotes_nothing(chat_server, reply, monkeypatch, caplog):
    monkeypatch.setenv("OPENAI_API_KEY", "SECRET")
    caplog.set_level("DEBUG")
    asked = requests("a", "b", "SECRET")
    chat_server.reply = lambda question: reply if question == "SECRET" else "fine"
    with pytest.raises(ClinlabError, match="are kept") as failure:
        chat_with(chat_server, concurrency=1, retries=0).ask(asked)
    assert "SECRET" not in "".join(traceback.format_exception(failure.value)) + caplog.text

    chat_server.reply = lambda question: "late"
    assert texts(chat_with(chat_server).ask(asked)) == ["fine", "fine", "late"]
    assert Counter(chat_server.questions) == {"a": 1, "b": 1, "SECRET": 2}


def test_a_server_that_never_answers_times_out(chat_server):
    done = threading.Event()
    chat_server.reply = lambda question: done.wait(30) and None
    with pytest.raises(ClinlabError, match=r"llm\.timeout"):
        chat_with(chat_server, timeout=0.05, retries=0).ask(requests("a"))
    done.set()


def test_an_empty_answer_is_kept_when_the_user_accepts_it(chat_server):
    chat_server.reply = lambda question: ""

    assert texts(chat_with(chat_server, accept_empty=True).ask(requests("a"))) == [""]


def test_the_key_and_the_schema_reach_the_server(chat_server, monkeypatch):
    monkeypatch.setenv("SITE_KEY", "abc\n")
    chat_with(chat_server, api_key_env="SITE_KEY").ask(requests("a", schema={"type": "object"}))

    (body,) = chat_server.received
    assert body["key"] == "Bearer abc"
    assert body["response_format"]["json_schema"]["schema"] == {"type": "object"}
    assert (body["temperature"], body["max_tokens"]) == (0, 8)


def test_a_dry_run_counts_what_the_store_lacks_and_sends_nothing(chat_server):
    chat_with(chat_server).ask(requests("a"))
    dry = chat_with(chat_server, dry_run=True)
    dry.ask(requests("a", "b", "b", "c"))

    assert [answer_tokens for _, answer_tokens in dry.estimate.requests.values()] == [8, 8]
    assert chat_server.questions == ["a"]


def test_the_store_is_private_and_a_private_chat_leaves_none(chat_server):
    chat_with(chat_server, private=True).ask(requests("a"))
    assert not any(StageCache().root.iterdir())

    chat_with(chat_server).ask(requests("a"))
    assert stat.S_IMODE((StageCache().area("answers") / "answers.sqlite").stat().st_mode) == 0o600


def test_a_store_from_a_later_release_or_a_damaged_one_is_left_alone(chat_server):
    path = StageCache().area("answers") / "answers.sqlite"
    database = sqlite3.connect(path)
    database.execute("PRAGMA user_version = 99")
    database.close()
    with pytest.raises(ClinlabError, match="Upgrade"):
        chat_with(chat_server).ask(requests("a"))

    path.write_text("not a database" * 20)
    with pytest.raises(ClinlabError, match="damaged"):
        chat_with(chat_server).ask(requests("a"))
    assert path.read_text() == "not a database" * 20


@pytest.mark.parametrize(
    "host", ["llm.invalid", "localhost.invalid", "127.0.0.1.invalid", "192.0.2.1", "[2001:db8::1]"]
)
def test_another_address_is_refused_before_any_lookup(no_network, host):
    given = {"kind": "openai", "model": "test", "base_url": f"http://{host}/v1"}
    with pytest.raises(ValidationError, match="allow_remote=true"):
        LlmSettings.of(**given)
    with pytest.raises(ClinlabError, match="allow_remote=true"):
        Chat(LlmSettings.class_for(given).model_construct(**given), StageCache()).ask(requests("a"))
    assert "allow_remote" not in LlmSettings.of(**given, allow_remote=True).portable()


@pytest.mark.parametrize(
    "given",
    [
        {"base_url": "http://me:SECRET@127.0.0.1/v1"},
        {"base_url": "http://127.0.0.1/v1?key=SECRET"},
        {"api_key": "SECRET"},
        {"api_key_env": "sk-SECRET"},
        {"options": {"api_key": "SECRET"}},
    ],
)
def test_a_key_in_the_config_is_refused_and_not_repeated(given):
    with pytest.raises(ValidationError, match="variable") as refusal:
        LlmSettings.of(**given)
    assert "SECRET" not in str(refusal.value)


def test_a_proxy_and_an_address_in_the_environment_are_ignored(start_server, monkeypatch):
    server, other = start_server(), start_server()
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy", "OPENAI_BASE_URL"):
        monkeypatch.setenv(name, other.url.removesuffix("/v1"))
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    chat_with(server).ask(requests("a"))

    assert (server.questions, other.questions) == (["a"], [])


def test_a_redirect_is_followed_only_with_permission(start_server):
    server, other = start_server(), start_server()
    server.reply = lambda question: (307, "", ("location", f"{other.url}/chat/completions"))
    with pytest.raises(ClinlabError, match="redirects"):
        chat_with(server).ask(requests("a"))
    assert not other.received

    assert texts(chat_with(server, allow_remote=True).ask(requests("a"))) == ["re a"]


@pytest.mark.parametrize("kind", ["none", "openai", "azure", "local", "recorded"])
@pytest.mark.parametrize(
    "given",
    [
        {"base_url": "http://me:SECRET@127.0.0.1/v1"},
        {"api_key": "SECRET"},
        {"api_key_env": "sk-SECRET"},
        {"options": {"token": "SECRET"}},
    ],
)
def test_a_key_is_refused_and_not_repeated_within_a_study_whichever_kind_is_chosen(kind, given):
    with pytest.raises(ValidationError, match="variable") as refusal:
        LinkSettings(llm={"kind": kind, **given})
    assert "SECRET" not in f"{refusal.value} {refusal.value.errors()}"
