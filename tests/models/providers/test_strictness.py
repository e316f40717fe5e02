"""The strict provider takes what the official SDKs send, and turns down what the real one would."""

import json
import urllib.error
import urllib.request

import anthropic
import openai
import pytest

from tests.support.provider.script import Say, ToolUse
from tests.support.provider.server import ScriptedProvider

SAY = Say("Look.", "Hm.", [ToolUse("bash", {"command": "ls"}), ToolUse("bash", {"command": "pwd"})])
ASK = [{"role": "user", "content": "How many?"}]
OPEN = {"type": "object", "properties": {"count": {"type": "integer"}}}
CLOSED = OPEN | {"additionalProperties": False, "required": ["count"]}
FUNCTION = {"type": "function", "function": {"name": "bash", "parameters": OPEN}}
SOL, OPUS = {"model": "gpt-5.6-sol"}, {"model": "claude-opus-5-5", "max_tokens": 99}
GOOD = {
    "openai": ("/v1/chat/completions", SOL | {"messages": ASK}),
    "responses": ("/v1/responses", SOL | {"input": ASK}),
    "anthropic": ("/v1/messages", OPUS | {"messages": ASK}),
    "gemini": ("/v1beta/models/gemini-3.8-flash:generateContent", {"contents": [{"parts": [{"text": "?"}]}]}),
    **{
        name: (f"/{name}/v1/chat/completions", {"model": "m", "messages": ASK})
        for name in ("xai", "mistral", "groq", "moonshot")
    },
}


@pytest.fixture
def provider():
    with ScriptedProvider(lambda request: SAY, strict=True) as provider:
        yield provider


def status_of(provider, name, changes, key=None):
    path, body = GOOD[name]
    key = key or provider.key_of("openai" if name == "responses" else name)
    header = {"anthropic": {"x-api-key": key}, "gemini": {"x-goog-api-key": key}}
    headers = header.get(name, {"Authorization": f"Bearer {key}"}) | {"anthropic-version": "2023-06-01"}
    request = urllib.request.Request(provider.url + path, json.dumps(body | changes).encode(), headers)
    try:
        reply = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
    except urllib.error.HTTPError as error:
        reply = error
    with reply:
        return reply.status


def answering(schema):
    return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}


@pytest.mark.parametrize(
    ("name", "changes", "complaint"),
    [
        ("openai", {"model": "gpt-5-mini"}, "does not exist"),
        ("openai", {"temperature": 0}, "'temperature' is not supported"),
        ("openai", {"max_tokens": 9}, "max_completion_tokens"),
        ("openai", {"cache_control": {}}, "Unknown parameter: 'cache_control'"),
        ("openai", {"tools": [FUNCTION]}, "/v1/responses"),
        ("openai", {"stream_options": {"include_usage": True}}, "only allowed when"),
        ("responses", {"input": [ASK[0] | {"name": "me"}]}, "input.0.name"),
        ("responses", {"max_output_tokens": 9}, "16 or more"),
        (
            "responses",
            {"store": False, "input": [{"type": "reasoning", "id": "rs", "summary": []}]},
            "not kept",
        ),
        (
            "responses",
            {"text": {"format": {"type": "json_schema", "name": "reply", "strict": True, "schema": OPEN}}},
            "additionalProperties",
        ),
        ("anthropic", {"model": "claude-sonnet-4-5"}, "model: claude-sonnet-4-5"),
        ("anthropic", {"temperature": 0}, "temperature"),
        ("anthropic", {"thinking": {"type": "disabled"}}, "thinking.type.disabled"),
        ("anthropic", {"messages": [ASK[0] | {"content": " "}]}, "non-whitespace"),
        ("anthropic", answering(OPEN), "additionalProperties"),
        ("anthropic", answering(CLOSED | {"properties": {"reasoning": {"type": "string"}}}), "reasoning"),
        ("anthropic", {"system": "Reply in this form:\nREASONING: <how you got there>"}, "reasoning"),
        ("gemini", {"generationConfig": {"max_tokens": 9}}, 'Unknown name "max_tokens"'),
        ("gemini", {"generationConfig": {"responseSchema": CLOSED}}, 'Unknown name "additionalProperties"'),
        ("xai", {"stop": ["."]}, "not supported"),
        ("mistral", {"max_completion_tokens": 9}, "Extra inputs"),
        ("groq", {"messages": [ASK[0] | {"reasoning_content": "Hm."}]}, "unsupported"),
        ("moonshot", {"temperature": 0}, "only 1"),
    ],
)
def test_it_turns_down_what_the_provider_would(provider, name, changes, complaint):
    assert (status_of(provider, name, {}), provider.rejected) == (200, [])
    status_of(provider, name, changes)
    (reason,) = provider.rejected
    assert complaint in reason


@pytest.mark.parametrize("name", GOOD)
def test_another_provider_s_key_is_refused(provider, name):
    assert status_of(provider, name, {}, key=provider.key_of("minimax")) in (400, 401)


def test_claude_s_thinking_is_bound_to_its_place(provider):
    client = anthropic.Anthropic(base_url=provider.url, api_key=provider.key_of("anthropic"), max_retries=0)
    with client.messages.stream(**OPUS, messages=ASK) as stream:
        blocks = [block.to_dict(exclude_none=True) for block in stream.get_final_message().content]
    assert [block["type"] for block in blocks] == ["thinking", "text", "tool_use", "thinking", "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": block["id"]} for block in blocks if "id" in block]

    def go_on(question, reply):
        turns = [{"role": "assistant", "content": reply}, {"role": "user", "content": results}]
        client.messages.create(**OPUS, messages=[{"role": "user", "content": question}, *turns])

    go_on("How many?", blocks)
    go_on("How many?", blocks[1:])
    go_on("Another question", [block for block in blocks if block["type"] != "thinking"])
    thinking_first = sorted(blocks, key=lambda block: block["type"] != "thinking")
    for question, reply in (("Another question", blocks), ("How many?", thinking_first)):
        with pytest.raises(anthropic.BadRequestError, match="bound to a different conversation"):
            go_on(question, reply)


def test_the_openai_sdk_can_send_encrypted_reasoning_back(provider):
    client = openai.OpenAI(base_url=f"{provider.url}/v1", api_key=provider.key_of("openai"), max_retries=0)
    *_, last = client.responses.create(**SOL, input=ASK, store=False, stream=True)
    items = [item.to_dict() for item in last.response.output]
    results = [
        {"type": "function_call_output", "call_id": item["call_id"], "output": ""} for item in items[2:]
    ]
    client.responses.create(**SOL, input=[*ASK, *items, *results], store=False)
    assert provider.requests[-1].reasoning == ["Hm."]
