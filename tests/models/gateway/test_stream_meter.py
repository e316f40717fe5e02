"""The stream meter, on the scripted provider's streams, split and cut anywhere."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.properties import repeatable
from tests.support.provider import anthropic, chat, responses
from tests.support.provider.script import Request, Say, Tokens, ToolUse
from vialscope.models.gateway.traffic import Answer
from vialscope.models.wire.anthropic import Anthropic
from vialscope.models.wire.chat import Chat
from vialscope.models.wire.responses import Responses
from vialscope.models.wire.sse import BadStreamError, StreamMeter, as_stream
from vialscope.records import ToolCall

WIRES = {"chat": Chat(), "responses": Responses(), "anthropic": Anthropic()}
SPEAKERS = {"chat": chat.Chat, "responses": responses.Responses, "anthropic": anthropic.Anthropic}
SEEDED = repeatable(max_examples=60)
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
    start, end = speaker.events(say, tokens)
    # Real providers send UTF-8, so a split can fall inside a character.
    text = (
        "".join([": a comment\n\n", *start, *end]).replace("\\u00b5", "µ")
        if not say.tool_calls
        else "".join(start + end)
    )
    return text.replace("\n", newline).encode()


def read(wire, data, sizes=(10**9,)):
    meter, early, position, turn = StreamMeter(WIRES[wire]), [], 0, 0
    while position < len(data):
        size = sizes[turn % len(sizes)]
        early += meter.feed(data[position : position + size])
        position, turn = position + size, turn + 1
    return meter, b"".join(event.raw for event in early)


def counted(usage):
    return Tokens(usage.input_tokens, usage.output_tokens, usage.cached_tokens, usage.cache_write_tokens)


@EVERY_WIRE
@SEEDED
@given(says, usages, newlines, splits)
def test_any_split_gives_the_same_reply_usage_and_bytes(wire, say, tokens, newline, sizes):
    data = stream_of(wire, say, tokens, newline)
    meter, early = read(wire, data, sizes)
    meter.end()
    answer = meter.answer()
    assert meter.is_complete
    assert (counted(meter.usage), meter.usage.partial) == (tokens, False)
    assert (answer.text, answer.reasoning) == (say.text, say.reasoning)
    assert [json.loads(call.arguments) for call in answer.calls] == [
        call.arguments for call in say.tool_calls
    ]
    assert (early + b"".join(event.raw for event in meter.rest())).rstrip() == data.rstrip()
    assert bool(early) == (not answer.is_empty)


@EVERY_WIRE
@SEEDED
@given(says, usages, newlines, splits, st.integers(1, 3000))
def test_a_cut_anywhere_is_never_a_whole_reply_nor_a_wrong_count(wire, say, tokens, newline, sizes, lost):
    data = stream_of(wire, say, tokens, newline).rstrip()[:-lost]
    meter, early = read(wire, data, sizes)
    assert not meter.is_complete
    assert data.startswith(early)
    assert not read(wire, early)[0].is_complete
    if usage := meter.usage:
        assert usage.input_tokens == tokens.input
        assert usage.output_tokens <= tokens.output if usage.partial else counted(usage) == tokens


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
    meter = StreamMeter(WIRES[wire])
    try:
        meter.feed(b"".join(f"data: {json.dumps(event)}\n\n".encode() for event in events) + noise)
        meter.end()
    except BadStreamError:
        pass
    assert meter.usage is None


@EVERY_WIRE
@SEEDED
@given(texts, texts, st.lists(texts, max_size=3))
def test_a_translated_reply_reads_back_as_it_was_written(wire, text, reasoning, commands):
    calls = tuple(
        ToolCall(id=f"c{n}", name="bash", arguments=json.dumps({"c": each}))
        for n, each in enumerate(commands)
    )
    answer = Answer(text, reasoning, calls)
    meter, _ = read(wire, b"".join(as_stream(WIRES[wire], WIRES[wire].write_answer(answer, {}, "m", 1))))
    assert (meter.is_complete, meter.answer(), meter.usage) == (True, answer, None)


@pytest.mark.parametrize(
    ("wire", "event"),
    [
        ("chat", {"error": {"message": "Overloaded"}}),
        ("responses", {"type": "response.failed", "response": {"error": {"message": "Overloaded"}}}),
        ("responses", {"type": "error", "message": "Overloaded"}),
        ("anthropic", {"type": "error", "error": {"message": "Overloaded"}}),
    ],
)
def test_an_error_in_a_stream_is_noticed_and_held_back(wire, event):
    meter, early = read(wire, f"data: {json.dumps(event)}\n\n".encode())
    assert (meter.error["message"], meter.is_complete, early) == ("Overloaded", False, b"")


def test_anthropics_opening_count_is_not_taken_for_the_last():
    data = stream_of("anthropic", Say("Four."), Tokens(500, 70)).replace(
        b', "usage": {"output_tokens": 70}', b""
    )
    meter, _ = read("anthropic", data)
    assert (meter.is_complete, meter.usage.input_tokens, meter.usage.partial) == (True, 500, True)
