"""The reply reader, on the scripted provider's streams, split and cut anywhere."""

import contextlib
import json
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.properties import repeatable
from tests.support.provider import anthropic, chat, gemini, responses
from tests.support.provider.script import Request, Say, Tokens, ToolUse
from vialscope.models.errors import ProviderError
from vialscope.models.gateway.apis.anthropic import AnthropicApi
from vialscope.models.gateway.apis.chat import ChatApi
from vialscope.models.gateway.apis.responses import ResponsesApi
from vialscope.models.messages import Reply
from vialscope.models.wire.reader import ReplyReader
from vialscope.models.wire.registry import WIRES
from vialscope.records import ToolCall

APIS = {"chat": ChatApi(), "responses": ResponsesApi(), "anthropic": AnthropicApi()}
SPEAKERS = {
    "chat": chat.Chat,
    "responses": responses.Responses,
    "anthropic": anthropic.Anthropic,
    "gemini": gemini.Gemini,
}
SEEDED = repeatable(max_examples=40)
EVERY_WIRE = pytest.mark.parametrize("wire", WIRES)

texts = st.lists(
    st.sampled_from(["a", "µ", "🧪", " ", "\n\n", "\u2028", '"', "data: [DONE]"]), max_size=6
).map("".join)
says = st.builds(
    Say,
    texts,
    texts,
    st.lists(st.builds(ToolUse, st.just("bash"), st.fixed_dictionaries({"c": texts})), max_size=3),
)
counts = st.integers(0, 10**6)
usages = st.builds(
    lambda fresh, cached, written, output: Tokens(1 + fresh + cached + written, 2 + output, cached, written),
    *[counts] * 4,
)
newlines = st.sampled_from(["\n", "\r\n", "\r"])
splits = st.lists(st.integers(1, 400), min_size=1, max_size=8)


def stream_of(wire, say, tokens, newline="\n"):
    body = {"input": "a", "stream": True, "stream_options": {"include_usage": True}}
    speaker = SPEAKERS[wire](Request(wire, "m", "/", {}, body, 0))
    if wire == "responses":
        speaker.read()
    stream = speaker.events(speaker.plain(say, tokens))
    text = stream.content + stream.usage + stream.end
    if not say.tool_calls:  # real providers send UTF-8, so a split can fall inside a character
        text = ": a comment\n\n" + text.replace("\\u00b5", "µ")
    return text.replace("\r\n", "\n").replace("\n", newline).encode()


def read(wire, data, sizes=(10**9,)):
    """The reader, and the bytes of the events that it gave."""
    reader, events, position, turn = ReplyReader(WIRES[wire]), [], 0, 0
    while position < len(data):
        size = sizes[turn % len(sizes)]
        events += reader.feed(data[position : position + size])
        position, turn = position + size, turn + 1
    return reader, b"".join(event.raw for event in events)


def assert_says(reply, say):
    assert (reply.text, reply.reasoning) == (say.text, say.reasoning)
    assert [json.loads(call.arguments) for call in reply.tool_calls] == [
        call.arguments for call in say.tool_calls
    ]


def as_reported(wire, tokens):
    return replace(tokens, cache_write=0) if wire == "gemini" else tokens


def counted(usage):
    return Tokens(usage.input_tokens, usage.output_tokens, usage.cached_tokens, usage.cache_write_tokens)


@EVERY_WIRE
@SEEDED
@given(says, usages, newlines, splits)
def test_any_split_gives_the_same_reply_usage_and_bytes(wire, say, tokens, newline, sizes):
    tokens = as_reported(wire, tokens)
    data = stream_of(wire, say, tokens, newline)
    reader, passed = read(wire, data, sizes)
    passed += b"".join(event.raw for event in reader.end())
    assert (counted(reader.receipt.usage), reader.receipt.usage.partial) == (tokens, False)
    assert_says(reply := reader.reply(), say)
    assert passed.rstrip() == data.rstrip()
    assert Reply.model_validate_json(reply.model_dump_json()) == reply


@EVERY_WIRE
@SEEDED
@given(says, usages, newlines, splits, st.integers(1, 3000))
def test_a_cut_anywhere_gives_neither_part_of_a_reply_nor_a_wrong_count(
    wire, say, tokens, newline, sizes, lost
):
    tokens = as_reported(wire, tokens)
    reader, _ = read(wire, stream_of(wire, say, tokens, newline).rstrip()[:-lost], sizes)
    if reader.has_whole_reply:
        assert_says(reader.reply(), say)
    else:
        with pytest.raises(ProviderError, match="ended before"):
            reader.reply()
    if usage := reader.receipt.usage:
        assert usage.input_tokens == tokens.input
        assert usage.output_tokens <= tokens.output if usage.partial else counted(usage) == tokens


@EVERY_WIRE
@pytest.mark.parametrize("before", [b"\xef\xbb\xbf", b"event: ping\r\ndata: 2026-01-01 12:00:00\r\n\r\n"])
def test_a_byte_order_mark_or_a_ping_that_is_no_json_loses_nothing(wire, before):
    say = Say("-12 is the count")
    events = re.findall(rb"data: .*\n\n", stream_of(wire, say, Tokens(9, 9)))
    events = events[wire == "chat" :]  # some servers give text in the very first
    reader, _ = read(wire, before + b"".join(events), [1])
    assert_says(reader.reply(), say)


def test_a_reply_is_kept_where_its_stream_is_closed_inside_the_usage():
    data = stream_of("chat", say := Say("ANSWER: 4"), Tokens(9, 9))
    reader, _ = read("chat", data[: data.index(b"prompt_tokens")])
    assert list(reader.end()) == []
    assert_says(reader.reply(), say)
    assert reader.receipt.usage is None


@pytest.mark.parametrize("label", [{}, {"id": ""}, {"index": 0}, {"index": 0, "id": "call_0"}])
def test_streamed_calls_that_nothing_tells_apart_stay_apart(label):
    pieces = ['{"c": ', '{"a": 1}', "}", "", '{"c": 2}']
    calls = [label | {"function": {"name": "bash", "arguments": piece}} for piece in pieces]
    choices = [*({"delta": {"tool_calls": [call]}} for call in calls), {"finish_reason": "tool_calls"}]
    reader, _ = read(
        "chat", "".join(f"data: {json.dumps({'choices': [one]})}\n\n" for one in choices).encode()
    )
    assert [call.arguments for call in reader.reply().tool_calls] == ['{"c": {"a": 1}}', '{"c": 2}']


json_values = st.recursive(
    st.none()
    | st.integers()
    | st.sampled_from(["message_delta", "content_block_delta", "response.completed", "x"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["type", "delta", "choices", "usage", "response", "index", "error"]), inner
        )
    ),
    max_leaves=8,
)


@EVERY_WIRE
@SEEDED
@given(st.lists(json_values, max_size=4), st.binary(max_size=20))
def test_nonsense_is_a_bad_stream_and_has_no_usage(wire, events, noise):
    reader = ReplyReader(WIRES[wire])
    with contextlib.suppress(ProviderError):
        list(reader.feed(b"".join(f"data: {json.dumps(event)}\n\n".encode() for event in events) + noise))
        list(reader.end())
        reader.reply()
    assert reader.receipt.usage is None


@pytest.mark.parametrize("wire", APIS)
@SEEDED
@given(texts, texts, st.lists(texts, max_size=3))
def test_a_translated_reply_reads_back_as_it_was_written(wire, text, reasoning, commands):
    calls = tuple(
        ToolCall(id=f"c{n}", name="bash", arguments=json.dumps({"c": each}))
        for n, each in enumerate(commands)
    )
    reply = Reply.of(text, reasoning, calls)
    reader, _ = read(wire, APIS[wire].write_stream(APIS[wire].write_reply(reply, {}, "m")))
    again = reader.reply()
    assert (again.text, again.reasoning, again.tool_calls, reader.receipt.usage) == (
        text,
        reasoning,
        calls,
        None,
    )


@pytest.mark.parametrize(
    ("wire", "event"),
    [
        ("chat", {"error": {"message": "Overloaded"}}),
        ("responses", {"type": "response.failed", "response": {"error": {"message": "Overloaded"}}}),
        ("responses", {"type": "error", "message": "Overloaded"}),
        ("chat", {"choices": [{"finish_reason": "error", "error": {"code": 502, "message": "Overloaded"}}]}),
        ("gemini", {"error": {"code": 503, "message": "Overloaded"}}),
        ("anthropic", {"type": "error", "error": {"message": "Overloaded"}}),
    ],
)
def test_an_error_in_a_stream_is_retryable(wire, event):
    with pytest.raises(ProviderError, match="Overloaded") as raised:
        read(wire, f"data: {json.dumps(event)}\n\n".encode())
    assert raised.value.is_retryable


def test_anthropics_opening_count_is_not_taken_for_the_last():
    data = re.sub(
        rb'("stop_sequence": null[^\n]*?}), "usage": {[^\n]*}}',
        rb"\1}",
        stream_of("anthropic", Say("Four."), Tokens(500, 70)),
    )
    reader, _ = read("anthropic", data)
    assert (reader.has_ended, reader.receipt.usage.input_tokens, reader.receipt.usage.partial) == (
        True,
        500,
        True,
    )
