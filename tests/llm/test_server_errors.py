import traceback

import pytest
from llm_fixtures import FILTERED, chat_with, error, requests

from clinlab.core.errors import ClinlabError

OLD_API = "response_format value as json_schema is enabled only for api versions 2024-08-01-preview and later"
VLLM = '{"object": "error", "message": "SECRET maximum context length is 4096", "type": "BadRequestError", "code": 400}'


def failure(server, reply, question="SECRET", **changes):
    server.reply = lambda question: reply
    with pytest.raises(ClinlabError) as raised:
        chat_with(server, retries=0, **changes).ask(requests(question, schema={"type": "object"}))
    return "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    ("reply", "changes", "named", "fix"),
    [
        (error(code="context_length_exceeded", param="messages"), {}, "exceeded, parameter messages", "context_tokens"),
        (error(code=400, type="exceed_context_size_error"), {}, "code exceed_context_size_error", "llm.context_tokens"),
        ((400, VLLM), {}, "code BadRequestError", "llm.context_tokens"),
        (error(param="response_format"), {}, "parameter response_format", "llm.structured=json"),
        (error(param="response_format"), {"structured": "json"}, "parameter response_format", "llm.structured=none"),
        (
            error(message=OLD_API, code="BadRequest"),
            {"kind": "azure", "api_version": "2024-02-01"},
            "code BadRequest, parameter response_format",
            "newer llm.api_version",
        ),
        (
            error(code="unknown_parameter", param="mirostat"),
            {"options": {"mirostat": 1}},
            "code unknown_parameter, parameter mirostat",
            "llm.options.mirostat=null",
        ),
        (error(404, code="DeploymentNotFound"), {"kind": "azure"}, "code DeploymentNotFound", "of the deployment"),
        (error(404, code="model_not_found"), {"model": "gpt-4-0125-preview"}, "code model_not_found", "llm=gpt4"),
        (error(401, code="invalid_api_key"), {}, "code invalid_api_key", "OPENAI_API_KEY"),
        (error(429, code="insufficient_quota"), {}, "code insufficient_quota", "no credit"),
    ],
)
def test_an_error_names_its_code_its_parameter_and_the_fix(chat_server, reply, changes, named, fix):
    message = failure(chat_server, reply, **changes)

    assert named in message and fix in message
    assert "SECRET" not in message


@pytest.mark.parametrize("field", ["code", "param", "type"])
@pytest.mark.parametrize("echo", ["Mary has gout", "mary_smith", "MarySmith", "sk-abcdef", "4711-0815", "\x1b[2Jerror"])
def test_a_code_or_parameter_that_could_be_a_note_or_a_key_is_withheld(chat_server, field, echo):
    assert echo not in failure(chat_server, error(**{field: echo})).splitlines()[-1]


def test_an_echoed_note_about_a_temperature_does_not_change_the_request(chat_server):
    failure(chat_server, error(message="Bad input: 'temperature' 39, max_tokens"), "temperature 39")

    assert len(chat_server.received) == 1


def test_an_option_of_null_is_not_sent(chat_server):
    chat_with(chat_server, options={"reasoning_effort": None}).ask(requests("a"))

    assert "reasoning_effort" not in chat_server.received[0]


@pytest.mark.parametrize("form", FILTERED)
def test_a_filtered_prompt_blocks_nothing_and_is_sent_once(chat_server, form):
    chat_server.reply = lambda question: FILTERED[form] if question == "b" else "fine"
    for _ in range(2):
        answers = chat_with(chat_server).ask(requests(*"abc"))
        assert [(answer.text, answer.filtered) for answer in answers] == [("fine", False), ("", True), ("fine", False)]

    assert sorted(chat_server.questions) == list("abc")
