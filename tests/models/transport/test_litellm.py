"""Requests that go through litellm, and our own against those that it would have made."""

import os
import subprocess
import sys
from dataclasses import replace

import pytest

from tests.models.wire.test_round_trips import LOOK, converse
from tests.support.metering import BASH, ask
from tests.support.provider.script import (
    ContextTooLong,
    Cut,
    ErrorIn200,
    NoUsage,
    Raw,
    Say,
    Silence,
    Status,
    in_order,
)
from vialscope.errors import AttemptError, FatalError
from vialscope.models.connection import base_url_of
from vialscope.models.messages import Conversation, Message
from vialscope.models.metering.account import Account
from vialscope.models.providers import PROVIDERS
from vialscope.models.spec import ModelSpec

pytestmark = pytest.mark.usefixtures("only_loopback")

FOUR = Say("ANSWER: 4")
STREAMED_OR_NOT = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
SCHEMA = {"type": "object", "properties": {"a": {"type": "boolean"}}, "additionalProperties": False}
JSON = {
    "response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": SCHEMA, "strict": True}}
}


def leave_to_litellm(monkeypatch):
    """It then translates to these protocols as it does for Azure, Vertex and the rest."""
    for name, provider in PROVIDERS.items():
        monkeypatch.setitem(PROVIDERS, name, replace(provider, wire=None))


@pytest.fixture
def through_litellm(rig, monkeypatch):
    leave_to_litellm(monkeypatch)
    return rig


def efforts(*levels):
    return [{"reasoning_effort": level} for level in levels]


COMMON = [{}, {"max_completion_tokens": 99}, {"extra_body": {"odd": 1}}]
COMPARED = {
    "gpt-5.6-sol": [*COMMON, JSON, *efforts("none", "xhigh"), {"service_tier": "flex", "seed": 1}],
    "gpt-4.1": [{"temperature": 0.2, "top_p": 0.5, "stop": ["x"], "max_tokens": 9}],
    "openai/responses/gpt-5.6-sol": [{"max_tokens": 99}, JSON, *efforts("low"), {"verbosity": "low"}],
    "claude-opus-5": [
        *COMMON,
        *efforts("none", "minimal", "high", "max"),
        {"service_tier": "default", "stop": "x", "speed": "fast"},
        {"thinking": {"type": "enabled", "budget_tokens": 5000}},
    ],
    "claude-sonnet-5-5": efforts("none"),
    "claude-haiku-4-5": [*efforts("none", "low", "high"), {"temperature": 0.2, "top_k": 3}],
    "gemini/gemini-3.1-pro-preview": [
        *COMMON,
        JSON,
        *efforts("none", "minimal", "high"),
        {"service_tier": "flex", "seed": 1, "stop": "x", "top_k": 3},
    ],
    "gemini/gemini-3.7-flash": [{}],
    "gemini/gemini-2.5-flash": [
        *efforts("none", "minimal", "high"),
        {"thinking": {"type": "enabled", "budget_tokens": 9}},
    ],
    "xai/grok-4.6": [*COMMON, *efforts("low")],
    "mistral/mistral-medium-3.5": [*COMMON, *efforts("low"), {"seed": 1}],
    "moonshot/kimi-k3": COMMON,
    "minimax/MiniMax-M3": COMMON,
}


@pytest.mark.parametrize("model", COMPARED)
async def test_a_parameter_means_what_it_means_to_litellm(rig, monkeypatch, model):
    rig.provider.patch(monkeypatch, "xai", "mistral", "moonshot", "minimax")

    async def sent(**settings):
        for parameters in COMPARED[model]:
            await ask(rig.model(model, parameters=parameters, **settings))
        return [call.parameters for call in rig.calls[-len(COMPARED[model]) :]]

    ours, address = await sent(), base_url_of(ModelSpec(model=model))
    leave_to_litellm(monkeypatch)
    theirs = await sent(endpoint=address)  # another spec, so another sender
    assert len({request.headers["user-agent"] for request in rig.provider.requests}) == 2
    assert ours == theirs


@STREAMED_OR_NOT
async def test_tools_images_and_reasoning_go_through(through_litellm, route, stream):
    rig = through_litellm
    rig.provider.script = in_order(LOOK, FOUR)
    replies = await converse(
        rig, rig.model(route, stream=stream), 2, result=lambda turn: ("seen", rig.image())
    )

    last = rig.provider.requests[-1]
    assert (last.stream, len(last.images), last.reasoning) == (stream, 1, [LOOK.reasoning])
    assert [reply.text for reply in replies] == [LOOK.text, FOUR.text]
    rig.assert_ledger_matches()


async def test_thinking_goes_back_in_its_order(through_litellm):
    rig = through_litellm
    content = [
        *({"type": "thinking", "thinking": "Hm.", "signature": signature} for signature in "AB"),
        {"type": "tool_use", "id": "toolu_1", "name": "bash", "input": {"command": "a"}},
        {"type": "thinking", "thinking": "", "signature": "C"},
        {"type": "tool_use", "id": "toolu_2", "name": "bash", "input": {"command": "b"}},
    ]
    body = {"id": "m", "type": "message", "role": "assistant", "model": "claude", "content": content}
    usage = {"input_tokens": 9, "output_tokens": 9}
    rig.provider.script = in_order(Raw(body | {"stop_reason": "tool_use", "usage": usage}), Status(400))
    with pytest.raises(AttemptError):
        await converse(rig, rig.model("anthropic"), 2)
    assert rig.provider.requests[-1].body["messages"][1]["content"] == content


@STREAMED_OR_NOT
async def test_usage_is_never_litellms_estimate(through_litellm, route, stream):
    rig = through_litellm
    rig.provider.script = in_order(NoUsage(FOUR), FOUR)
    await ask(rig.model(route, stream=stream, patience_s=0))
    assert rig.calls[0].usage is None


@pytest.mark.parametrize(
    "fault",
    [
        Cut(Say("ANSWER: 41"), 0.5, clean=True),
        Cut(Say("ANSWER: 41"), 0.5),
        ErrorIn200(Status(500), Say("ANSWER: 41")),
    ],
    ids=["ended", "cut", "error"],
)
async def test_a_broken_stream_is_no_reply(through_litellm, route, fault):
    rig = through_litellm
    rig.provider.script = in_order(fault, FOUR)
    assert (await ask(rig.model(route, patience_s=0))).text == FOUR.text
    assert rig.calls[0].usage_is_unknown


@STREAMED_OR_NOT
async def test_a_fault_is_read_from_the_providers_own_response(through_litellm, route, stream):
    rig = through_litellm
    rig.provider.script = in_order(Status(429, retry_after=0), ContextTooLong(), Status(401, "No."))
    with pytest.raises(AttemptError, match="first request outgrew"):
        await ask(rig.model(route, stream=stream))
    with pytest.raises(FatalError, match="not accepted"):
        await ask(rig.model(route, stream=stream))
    assert [(call.outcome, call.cost_usd) for call in rig.calls] == [
        ("rate_limited", 0),
        *[("failed", 0)] * 2,
    ]


async def test_silence_times_out(through_litellm):
    rig = through_litellm
    rig.provider.script = lambda request: Silence(FOUR)
    with pytest.raises(AttemptError, match="nothing came"):
        await ask(rig.model(request_timeout_s=0.2, patience_s=0))


async def test_bedrocks_limit_on_bytes_is_not_the_models_context(rig, monkeypatch):
    monkeypatch.setattr("vialscope.models.errors._LARGEST_BEDROCK_BODY", 20_000)
    rig.provider.script = lambda request: Status(400, "Input is too long for requested model.")
    model = rig.model("together_ai/vlm", endpoint=f"{rig.provider.url}/v1", key_variable="OPENAI_API_KEY")
    heavy = Conversation([Message("user", (rig.image(100, 100, noisy=True), "How many?"))])
    with pytest.raises(AttemptError, match="rejected the request"):
        await model.complete(heavy, Account("solver"), tools=[BASH])


def test_importing_litellm_leaves_the_collector_and_the_environment_as_they_were():
    code = (
        "import gc, os; from vialscope.models.transport.litellm_loader import load_litellm;"
        "before = set(os.environ.items()); load_litellm();"
        "print(gc.get_freeze_count(), before ^ set(os.environ.items()))"
    )
    environment = {"PATH": os.environ["PATH"], "LITELLM_MODE": "mine"}
    printed = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True
    )
    assert printed.stdout == "0 set()\n"
