"""Against Ollama and llama.cpp themselves, each started here on loopback with a small chat model."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from llm_fixtures import chat_with

from clinlab.core.errors import ClinlabError
from clinlab.llm.protocol import Request

CHATML = "{{- range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"
EYE = {"type": "object", "properties": {"eye": {"enum": ["left"]}}, "required": ["eye"], "additionalProperties": False}
SHORT = Request("Which eye?", (), "The left one.", 40, EYE)
LONG = Request("Which eye?", (("word " * 60, "ok"), ("word " * 200, "ok")), "word " * 240, 4)
"""It needs a little over 512 tokens, so Ollama drops only its first message."""


@pytest.fixture
def gguf():
    if not os.environ.get("CLINLAB_TEST_GGUF"):
        pytest.skip("CLINLAB_TEST_GGUF does not name a small ChatML model, such as SmolLM2-135M-Instruct")
    return os.environ["CLINLAB_TEST_GGUF"]


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(command, port, environment=None):
    server = SimpleNamespace(url=f"http://127.0.0.1:{port}/v1")
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while "is not running" in str(chat_with(server).settings.missing()):
                assert process.poll() is None
                time.sleep(0.2)
            yield server
        finally:
            process.terminate()


def test_ollama_truncates_and_that_is_noticed_until_its_context_is_raised(gguf, tmp_path):
    ollama, port = program("ollama"), free_port()
    environment = {"HOME": str(tmp_path), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
    (tmp_path / "Modelfile").write_text(f'FROM {gguf}\nTEMPLATE """{CHATML}"""\nPARAMETER num_thread 1\n')

    with serving([ollama, "serve"], port, environment | {"OLLAMA_CONTEXT_LENGTH": "512"}) as server:
        chat = chat_with(server, accept_empty=True)
        assert "does not list the model test" in chat.settings.missing()[0]
        subprocess.run([ollama, "create", "test"], cwd=tmp_path, env=environment, check=True, capture_output=True)
        assert chat.settings.missing() == []
        assert '"left"' in chat.ask([SHORT])[0].text
        with pytest.raises(ClinlabError, match=r"truncated a prompt.*llm\.context_tokens=512"):
            chat.ask([LONG])

    with serving([ollama, "serve"], port, environment | {"OLLAMA_CONTEXT_LENGTH": "600"}) as server:
        assert chat_with(server, accept_empty=True).ask([LONG])[0].prompt_tokens > 512


def test_llama_cpp_keeps_to_a_schema_and_its_refusal_of_a_long_prompt_is_explained(gguf):
    port = free_port()
    options = f"--host 127.0.0.1 --port {port} -c 512 -np 1 -t 1 --offline --chat-template chatml"

    with serving([program("llama-server"), "-m", gguf, *options.split()], port) as server:
        chat = chat_with(server, retries=8)
        assert '"left"' in chat.ask([SHORT])[0].text
        assert chat.settings.missing() == []
        with pytest.raises(ClinlabError, match=r"code exceed_context_size_error.*llm\.context_tokens"):
            chat.ask([LONG])
