import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from llm_fixtures import chat_with, completion, texts

from clinlab.core.errors import ClinlabError
from clinlab.llm.protocol import Request

ANSWER_TOKENS = 20


def tokens(messages):
    return sum(len(message["content"]) // 4 + 4 for message in messages)


def like_ollama(context, fingerprint="fp_ollama", thought=0):
    """It drops the first messages and then the first tokens, and its answer says whether it had to."""

    def model(body):
        kept, written = body["messages"], min(ANSWER_TOKENS, body["max_tokens"])
        while len(kept) > 1 and tokens(kept) > context:
            kept = kept[1:]
        read = min(tokens(kept), context) + (thought if written > 1 else 0)
        text = "whole" if tokens(body["messages"]) + written <= context else "truncated"
        return completion(text, usage={"prompt_tokens": read, "completion_tokens": written}, fingerprint=fingerprint)

    return model


def prompt(example_words, question_words):
    return Request("Read.", (("past " * example_words, "ok"),) * 5, "note " * question_words, 50)


@pytest.mark.parametrize(
    ("asked", "fingerprint"),
    [
        pytest.param(prompt(20, 1560), "fp_ollama", id="the first example alone is dropped"),
        pytest.param(prompt(2000, 10), "fp_ollama", id="all but the question is dropped"),
        pytest.param(prompt(0, 1590), "fp_ollama", id="the answer overflows"),
        pytest.param(prompt(400, 400), None, id="messages are dropped behind a gateway"),
        pytest.param(prompt(0, 1700), None, id="tokens are dropped behind a gateway"),
    ],
)
def test_a_truncated_prompt_fails_with_the_fix_and_is_not_stored(chat_server, asked, fingerprint):
    chat_server.model = like_ollama(2048, fingerprint)
    with pytest.raises(ClinlabError, match=r"truncated a prompt.*OLLAMA_CONTEXT_LENGTH=\d+.*llm\.context_tokens"):
        chat_with(chat_server).ask([asked])

    chat_server.model = like_ollama(16384, fingerprint)
    assert texts(chat_with(chat_server).ask([asked])) == ["whole"]


def test_an_empty_answer_to_a_truncated_prompt_is_blamed_on_the_truncation(chat_server):
    chat_server.reply = lambda question: completion("", usage={"prompt_tokens": 512}, fingerprint="fp_ollama")

    with pytest.raises(ClinlabError, match="truncated a prompt"):
        chat_with(chat_server).ask([prompt(0, 1000)])


def test_a_run_fails_exactly_when_a_prompt_does_not_fit(chat_server):
    chat_server.model = like_ollama(1024)

    @given(st.integers(0, 120), st.lists(st.integers(1, 600), min_size=1, max_size=3))
    def check(example_words, lengths):
        asked = [prompt(example_words, length) for length in lengths]
        spare = 1024 - ANSWER_TOKENS - max(tokens(request.messages) for request in asked)
        chat = chat_with(chat_server, private=True, concurrency=1)
        if spare < 0:
            with pytest.raises(ClinlabError, match="truncated"):
                chat.ask(asked)
        elif spare > 12:
            assert texts(chat.ask(asked)) == ["whole"] * len(asked)

    check()


def test_few_prompts_are_tested_and_none_if_ollama_says_that_they_fit(chat_server):
    chat_server.model = like_ollama(8192)
    asked = [prompt(100, 100 + place * 37 % 60) for place in range(60)]
    chat_with(chat_server, private=True).ask(asked)
    assert 60 < len(chat_server.received) <= 60 + 12

    chat_server.received.clear()
    chat_server.pages["/api/ps"] = (200, json.dumps({"models": [{"name": "test:latest", "context_length": 8192}]}))
    chat_with(chat_server, private=True).ask(asked)
    assert len(chat_server.received) == 60


def test_a_thought_that_is_counted_with_the_prompt_is_no_truncation(chat_server):
    chat_server.model = like_ollama(8192, thought=300)

    assert texts(chat_with(chat_server).ask([prompt(50, 50)])) == ["whole"]


def test_a_count_that_leaves_out_cached_tokens_is_no_truncation(chat_server):
    def model(body):
        cached = 500 if body["messages"][0]["content"].startswith("Read.") else 0
        return completion("whole", usage={"prompt_tokens": tokens(body["messages"]) - cached})

    chat_server.model = model

    assert texts(chat_with(chat_server).ask([prompt(100, 200)])) == ["whole"]
