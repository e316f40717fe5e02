"""Servers that say less than the scripted provider does, or say it oddly."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import vialscope
from tests.support.provider.script import PREFLIGHT_WORDS

CHAT, RESPONSES = "openai/plain", "openai/responses/gpt-5"


def chat(text):
    return {
        "choices": [{"message": {"content": text}}],
        "usage": {"prompt_tokens": 9, "completion_tokens": 2},
    }


def response(*output, status="completed"):
    usage = {"input_tokens": 9, "output_tokens": 2, "total_tokens": 11}
    return {
        "id": "r",
        "object": "response",
        "created_at": 1,
        "status": status,
        "output": output,
        "usage": usage,
    }


def message(text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": content}


def thought(*texts):
    return {"type": "reasoning", "id": "t", "summary": [{"type": "summary_text", "text": t} for t in texts]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = self.rfile.read(int(self.headers["content-length"])).decode()
        greeting = response(message("OK")) if "responses" in self.path else chat("OK")
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(greeting if PREFLIGHT_WORDS in asked else self.server.reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def ask(study, monkeypatch):
    def ask(model, reply):
        server.reply = reply
        entry = {"model": model, "endpoint": f"http://127.0.0.1:{server.server_port}/v1", "patience_s": 0}
        settings = {"agents": "direct", "rollouts": 1, "limit": 1, "judge": "rules", "output": study.folder}
        return vialscope.run(study.tasks, entry, **settings)

    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield ask
        server.shutdown()


@pytest.mark.parametrize(
    ("model", "reply", "outcome", "calls"),
    [
        (CHAT, chat("ANSWER: 101"), ("answered", True), 1),
        (RESPONSES, response(), ("no_response", False), 4),
        (RESPONSES, response(thought()), ("no_response", False), 4),
        (RESPONSES, response(thought("ANSWER: 101")), ("answered", True), 1),
        (RESPONSES, response(message("REASONING: half"), status="failed"), ("error", None), 3),
    ],
)
def test_whose_doing_an_odd_reply_is(study, ask, model, reply, outcome, calls):
    ask(model, reply)
    assert (study.outcomes(), study.total()["output_tokens"]) == ([outcome], 2 * (1 + calls))


def test_an_error_under_status_200_is_quoted(ask):
    run = ask(CHAT, {"error": {"code": 502, "message": "the upstream is down"}})
    assert "the upstream is down" in run.calls.error.iloc[-1]
