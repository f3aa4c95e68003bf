"""A chat server on loopback and a tiny chat model, for the tests of everything that asks an LLM."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


def completion(text, finish="stop", usage=(), fingerprint=None, **message):
    choice = {"index": 0, "message": {"role": "assistant", "content": text, **message}, "finish_reason": finish}
    usage = {"prompt_tokens": 11, "completion_tokens": 3, **dict(usage)}
    return 200, json.dumps({"choices": [choice], "usage": usage, "system_fingerprint": fingerprint})


def error(status=400, message="SECRET", **fields):
    return status, json.dumps({"error": {"message": message, "param": None, "code": None, **fields}})


FILTERED = {
    "azure prompt": error(param="prompt", code="content_filter", innererror={"code": "ResponsibleAIPolicyViolation"}),
    "openai prompt": error(type="invalid_request_error", code="invalid_prompt"),
    "gateway": error(message="litellm.ContentPolicyViolationError: SECRET", code="400"),
    "answer": completion("SECRET", "content_filter"),
    "answer without a message": (200, json.dumps({"choices": [{"finish_reason": "content_filter"}]})),
    "refusal": completion(None, refusal="I cannot help with SECRET."),
}


def chat_with(server, dry_run=False, private=False, **changes):
    from clinlab.core.cache import StageCache
    from clinlab.llm.chat import Chat
    from clinlab.llm.settings import LlmSettings

    settings = LlmSettings.of(**{"kind": "openai", "model": "test", "base_url": server.url, "retries": 1, **changes})
    return Chat(settings, StageCache(), dry_run=dry_run, private=private)


def requests(*questions, max_tokens=8, schema=None):
    from clinlab.llm.protocol import Request

    return [Request("Echo.", (("x", "re x"),), question, max_tokens, schema) for question in questions]


def texts(answers):
    return [answer.text for answer in answers]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        keys = {"key": self.headers["authorization"], "api-key": self.headers["api-key"]}
        self.server.received.append({**body, **keys, "path": self.path})
        reply = self.server.model(body)
        if reply is not None:
            self.respond(*(completion(reply) if isinstance(reply, str) else reply))

    def do_GET(self):
        self.respond(*self.server.pages.get(self.path, (404, "{}")))

    def respond(self, status, content, *headers):
        self.send_response(status)
        for name, value in [("content-type", "application/json"), ("retry-after-ms", "1"), *headers]:
            self.send_header(name, value)
        self.send_header("content-length", str(len(content.encode())))
        self.end_headers()
        self.wfile.write(content.encode())

    def log_message(self, *_):
        pass


class ChatServer(ThreadingHTTPServer):
    """`reply` maps the last message to an answer, to (status, body, *headers), or to None for hanging up.

    `model` does the same for the whole request, and by default leaves it to `reply`.
    """

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.received = []
        self.pages = {"/v1/models": (200, json.dumps({"data": [{"id": "test"}]}))}
        self.reply = lambda question: f"re {question.split()[-1]}"
        self.model = lambda body: self.reply(body["messages"][-1]["content"])
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.overrides = ["llm=openai", "llm.model=test", f"llm.base_url={self.url}"]

    @property
    def questions(self):
        return [body["messages"][-1]["content"] for body in self.received]

    def handle_error(self, request, client_address):
        """A client that was killed, or has timed out, is no fault of the server."""


@pytest.fixture
def start_server():
    servers = []

    def start():
        servers.append(ChatServer())
        threading.Thread(target=servers[-1].serve_forever, args=(0.01,), daemon=True).start()
        return servers[-1]

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def chat_server(start_server):
    return start_server()


@pytest.fixture
def no_network(monkeypatch):
    def refuse(*_, **__):
        pytest.fail("a name was looked up or a connection made")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)


@pytest.fixture(scope="session")
def tiny_chat(tmp_path_factory):
    """A folder with a two-layer Llama of random weights, whose tokens are single bytes."""
    import torch
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({letter: number for number, letter in enumerate(letters)}, []))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<|end|>")
    tokenizer.chat_template = "{% for m in messages %}{{ m.role }}: {{ m.content }}<|end|>{% endfor %}assistant: "
    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=32768,
        initializer_range=0.5,
        eos_token_id=tokenizer.eos_token_id,
    )
    folder = tmp_path_factory.mktemp("tiny_chat")
    LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
