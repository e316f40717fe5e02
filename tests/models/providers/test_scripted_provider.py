"""The scripted provider against the official SDKs, since every other test trusts it."""

import base64
import io

import anthropic
import openai
import pytest
from PIL import Image

from tests.support.provider.script import Say, Tokens, ToolUse
from tests.support.provider.server import ScriptedProvider

SAY = Say("Look.", "Hm.", [ToolUse("bash", {"command": "ls"})], Tokens(100, 20, cached=30, reasoning=5))
ASK = [{"role": "user", "content": "How many?"}]


@pytest.fixture
def provider():
    with ScriptedProvider(lambda request: SAY) as provider:
        yield provider


def openai_client(provider):
    return openai.OpenAI(base_url=f"{provider.url}/v1", api_key=provider.key, max_retries=0)


def anthropic_client(provider, key=None):
    return anthropic.Anthropic(base_url=provider.url, api_key=key or provider.key, max_retries=0)


def test_chat_stream(provider):
    chat = openai_client(provider).chat.completions
    with chat.stream(model="m", messages=ASK, stream_options={"include_usage": True}) as stream:
        reply = stream.get_final_completion()
    assert reply.choices[0].message.content == "Look."
    assert reply.choices[0].message.tool_calls[0].function.arguments == '{"command": "ls"}'
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (100, 20)
    assert provider.total() == SAY.usage


def test_responses_stream(provider):
    with openai_client(provider).responses.stream(model="m", input="How many?") as stream:
        reply = stream.get_final_response()
    assert [item.type for item in reply.output] == ["reasoning", "message", "function_call"]
    assert (reply.output_text, reply.usage.input_tokens_details.cached_tokens) == ("Look.", 30)


def test_anthropic_stream(provider):
    with anthropic_client(provider).messages.stream(model="m", max_tokens=9, messages=ASK) as stream:
        reply = stream.get_final_message()
    assert (reply.content[0].thinking, reply.content[2].input) == ("Hm.", {"command": "ls"})
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (70, 20)


def png_labelled(mime):
    Image.new("RGB", (4, 4)).save(saved := io.BytesIO(), "PNG")
    data = base64.b64encode(saved.getvalue()).decode()
    return {"type": "image", "source": {"type": "base64", "media_type": mime, "data": data}}


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        (png_labelled("image/jpeg"), "appears to be image/png"),
        ({"type": "tool_result", "tool_use_id": "x", "content": "4"}, "No tool call found"),
        ({"type": "tool_use", "id": "x", "name": "bash", "input": {}}, "No tool result found"),
        ({"type": "thinking", "thinking": "Hm.", "signature": "AAAA"}, "signature"),
    ],
)
def test_it_rejects_what_a_provider_would(provider, block, complaint):
    messages = [{"role": "user", "content": [block]}]
    with pytest.raises(anthropic.BadRequestError, match=complaint):
        anthropic_client(provider).messages.create(model="m", max_tokens=9, messages=messages)


def test_it_checks_the_key(provider):
    with pytest.raises(anthropic.AuthenticationError):
        anthropic_client(provider, "wrong").messages.create(model="m", max_tokens=9, messages=ASK)


def test_anthropic_caches_only_when_asked(provider):
    provider.script = lambda request: Say("4")
    long = [{"role": "user", "content": "word" * 2000}]
    for extra in ({}, {}, {"cache_control": {"type": "ephemeral"}}, {"cache_control": {"type": "ephemeral"}}):
        anthropic_client(provider).messages.create(model="m", max_tokens=9, messages=long, extra_body=extra)
    cache_use = [(served.tokens.cached, served.tokens.cache_write) for served in provider.served]
    assert cache_use == [(0, 0), (0, 0), (0, 2000), (2000, 0)]
