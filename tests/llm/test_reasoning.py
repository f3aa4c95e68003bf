"""Models that reason or think, behind stand-ins that reply as their services do."""

import pytest
from llm_fixtures import chat_with, completion, error, requests, texts

from clinlab.core.errors import ClinlabError

THOUGHT_TOKENS = 500
LIMIT_REACHED = "Could not finish the message because max_tokens or model output limit was reached."


def reasoning_model(at_limit):
    def model(body):
        if "max_tokens" in body:
            return error(param="max_tokens", code="unsupported_parameter")
        if body.get("temperature", 1) != 1:
            return error(param="temperature", code="unsupported_value")
        if body["max_completion_tokens"] < THOUGHT_TOKENS:
            return at_limit
        usage = {"completion_tokens": 503, "completion_tokens_details": {"reasoning_tokens": THOUGHT_TOKENS}}
        return completion("fine", usage=usage)

    return model


@pytest.mark.parametrize("kind", ["openai", "azure"])
@pytest.mark.parametrize("at_limit", [completion("", "length"), error(message=LIMIT_REACHED)], ids=["empty", "400"])
def test_a_reasoning_model_works_under_any_name_and_the_lost_temperature_is_recorded(chat_server, at_limit, kind):
    chat_server.model = reasoning_model(at_limit)
    asked = requests(*"abcdefghijkl")
    assert texts(chat_with(chat_server, kind=kind, concurrency=3).ask(asked)) == ["fine"] * 12
    # Only the requests in flight at the start are sent more than once.
    assert len(chat_server.received) <= 12 + 3 * 3

    again = chat_with(chat_server, kind=kind)
    again.ask(asked)
    counts = {"sent": 0, "cut_off": 0, "without_temperature": 12, "thinking_tokens": 12 * THOUGHT_TOKENS}
    assert again.describe()["llm"].items() >= counts.items()


def test_a_temperature_that_the_user_chose_is_not_dropped(chat_server):
    chat_server.model = reasoning_model(completion("", "length"))

    with pytest.raises(ClinlabError, match=r"unsupported_value, parameter temperature. Set llm\.temperature=null"):
        chat_with(chat_server, temperature=0.7).ask(requests("a"))


def test_an_older_azure_api_gets_the_older_name_of_the_limit(chat_server):
    refusal = error(message="Unrecognized request argument supplied: max_completion_tokens")
    chat_server.model = lambda body: refusal if "max_completion_tokens" in body else f"limit {body['max_tokens']}"

    assert texts(chat_with(chat_server, kind="azure", api_version="2024-02-01").ask(requests("a"))) == ["limit 8"]


def test_a_server_that_refuses_both_names_of_the_limit_is_not_asked_for_ever(chat_server):
    def refuse(body):
        return error(param=next(name for name in body if name.startswith("max_")), code="unsupported_parameter")

    chat_server.model = refuse
    with pytest.raises(ClinlabError, match="parameter max_completion_tokens"):
        chat_with(chat_server).ask(requests("a"))
    assert len(chat_server.received) == 2


THINKERS = {
    "inline": (completion("<think>Hm, {so}", "length"), completion("<think>Hm, {so}.</think>\n\nfine")),
    "opened by the template": (completion("Hm, so", "length"), completion("Hm, so.\n</think>\n\nfine")),
    "ollama": (completion("", "length", reasoning="Hm"), completion("fine", reasoning="Hm.")),
    "llama.cpp": (completion(None, "length", reasoning_content="Hm"), completion("fine", reasoning_content="Hm.")),
    "cut off in the answer": (completion("fi", "length", reasoning="Hm."), completion("fine", reasoning="Hm.")),
    "mistral": (
        completion("[THINK]Hm", "length"),
        completion([{"type": "thinking", "thinking": [{"text": "Hm."}]}, {"type": "text", "text": "fine"}]),
    ),
}


@pytest.mark.parametrize("form", THINKERS)
def test_a_thinking_model_gets_room_within_the_context_and_its_thought_is_left_out(chat_server, form):
    def model(body):
        # vLLM refuses a limit that does not fit beside the prompt.
        if body["max_tokens"] + 300 > 2000:
            return error(message="This model's maximum context length is 2000 tokens.")
        return THINKERS[form][body["max_tokens"] > THOUGHT_TOKENS]

    chat_server.model = model
    asked = requests(*(f"{letter} " * 300 for letter in "abcd"))
    answers = chat_with(chat_server, context_tokens=2000, concurrency=2).ask(asked)

    assert [(answer.text, answer.cut_off, answer.thinking_tokens > 0) for answer in answers] == [
        ("fine", False, True)
    ] * 4


def test_a_model_that_rambles_keeps_its_limit(chat_server):
    chat_server.model = lambda body: completion(f"Well, {body['max_tokens']}", "length")

    assert texts(chat_with(chat_server).ask(requests(*"abcd"))) == ["Well, 8"] * 4
    assert len(chat_server.received) == 4 + 1


def test_white_space_up_to_the_limit_is_no_thinking(chat_server):
    chat_server.reply = lambda question: completion("\n" * 8, "length")
    (answer,) = chat_with(chat_server).ask(requests("a"))

    assert (answer.cut_off, answer.thinking_tokens, len(chat_server.received)) == (True, 0, 1)


def test_a_draft_in_an_unfinished_thought_is_no_answer(chat_server):
    chat_server.reply = lambda question: completion('<think>Perhaps {"entities": []}, or', "length")
    (answer,) = chat_with(chat_server).ask(requests("a"))

    assert (answer.text, answer.cut_off) == ("", True)
