"""Requests that skip litellm must be the ones that it would make, and end the same way."""

import pytest

from tests.support.metering import BASH, ask
from tests.support.provider.script import (
    BadJson,
    BrokenStream,
    Disconnect,
    NoUsage,
    Say,
    Status,
    Tokens,
    in_order,
)
from vialscope.models.messages import Conversation, Message
from vialscope.models.metering.account import Account
from vialscope.models.shortcut import plain_answer
from vialscope.records import Usage

FOUR = Say("ANSWER: 4 µm", "Hm.", usage=Tokens(100, 20, cached=30, reasoning=5))


def took_shortcut(request):
    return "aiohttp" in request.headers["user-agent"]


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("chat", {"reasoning_effort": "low"}),
        ("openai/my-vlm", {"top_k": 5, "extra_body": {"min_p": 0.1}}),
        ("hosted_vllm/lab/my-vlm", {"top_k": 5, "extra_body": {"min_p": 0.1}}),
    ],
)
async def test_the_request_and_the_reply_are_the_same(rig, name, parameters):
    rig.provider.script = lambda request: Say("<think>Hm.</think>ANSWER: 4 µm")
    question = Conversation(
        [Message("system", ("Be exact.",)), Message("user", (rig.picture(), "How wide?"))]
    )
    model = rig.model(
        name, parameters=parameters, endpoint=f"{rig.provider.url}/v1", key_variable="OPENAI_API_KEY"
    )
    first, second = [await model.complete(question, Account("solver")) for _ in range(2)]

    long_way, short_way = rig.provider.requests
    assert (took_shortcut(long_way), took_shortcut(short_way)) == (False, True)
    assert (long_way.path, long_way.body) == (short_way.path, short_way.body)
    assert long_way.headers["authorization"] == short_way.headers["authorization"]
    assert (first.message, first.usage) == (second.message, second.usage)
    assert rig.calls[0].parameters == rig.calls[1].parameters


@pytest.mark.parametrize(
    "say",
    [
        Say("ANSWER: 4 µm"),
        Say("  \nANSWER: 4\n"),
        Say("ANSWER: <4"),
        Say("ANSWER: \ud83d"),
        Say("ANSWER: 4", "Hm."),
        Say("ANSWER: 4", truncated=True),
        Say(""),
        Say("<thinking>Hm.</thinking>"),
    ],
    ids=ascii,
)
async def test_a_reply_is_read_the_same_way(rig, say):
    rig.provider.script = lambda request: say
    replies = [await ask(rig.model(), allow_empty=True) for _ in range(2)]
    first, second = ((each.text, each.reasoning, each.truncated, each.usage) for each in replies)

    assert [took_shortcut(request) for request in rig.provider.requests] == [False, True]
    assert first == second
    assert rig.calls[0].outcome == rig.calls[1].outcome


def chat_reply(message=None, choice=None, **beside):
    """As OpenAI sends it."""
    said = {"role": "assistant", "content": "4", "refusal": None, "annotations": []} | (message or {})
    chosen = {"index": 0, "message": said, "logprobs": None, "finish_reason": "stop"} | (choice or {})
    return {"choices": [chosen], "usage": {"prompt_tokens": 9, "completion_tokens": 2}} | beside


def test_finished_text_is_read_without_litellm():
    answer = plain_answer(chat_reply())
    assert (answer.message["content"], answer.usage) == ("4", Usage(input_tokens=9, output_tokens=2))


@pytest.mark.parametrize(
    "reply",
    [
        chat_reply({"refusal": "No."}),
        chat_reply({"reasoning": "Hm."}),
        chat_reply({"content": None}),
        chat_reply({"content": [{"type": "text", "text": "4"}]}),
        chat_reply({"tool_calls": [{"id": "call_1"}]}),
        chat_reply(choice={"finish_reason": "content_filter"}),
        chat_reply(choice={"native_finish_reason": "error"}),
        chat_reply(choice={"error": {"message": "Overloaded"}}),
        chat_reply(error={"message": "Overloaded"}),
        {"choices": chat_reply()["choices"] * 2},
        {"choices": []},
        {},
    ],
)
def test_any_other_reply_is_left_to_litellm(reply):
    assert plain_answer(reply) is None


async def test_a_parameter_that_only_litellm_can_write_keeps_to_litellm(rig):
    for _ in range(2):
        await ask(rig.model("openai/my-vlm", parameters={"seed": 10**23}))
    assert [request.body["seed"] for request in rig.provider.requests] == [10**23] * 2


async def test_it_needs_a_precedent(rig):
    await rig.model().preflight()
    await rig.model().complete(Conversation([Message("user", (rig.picture(), "How?"))]), Account("solver"))
    await ask(rig.model(), defaults={"max_tokens": 5})
    await ask(rig.model(), tools=[BASH])
    await ask(rig.model(), tools=[BASH])
    await ask(rig.model("responses"))
    await ask(rig.model("responses"))
    assert [took_shortcut(request) for request in rig.provider.requests] == [False, True, *[False] * 5]


@pytest.mark.parametrize(
    "fault",
    [
        Status(429, retry_after=0),
        Status(500),
        Status(504),
        BadJson(),
        Disconnect(),
        BrokenStream(FOUR),
        NoUsage(FOUR),
        Say(refusal="No.", usage=FOUR.usage),
    ],
    ids=lambda fault: type(fault).__name__,
)
async def test_a_fault_ends_the_same_way(rig, fault):
    ledgers = []
    for _ in range(2):
        rig.provider.script, start = in_order(fault, FOUR), len(rig.calls)
        await ask(rig.model(patience_s=0))
        ledgers.append([(call.outcome, call.usage, call.cost_usd) for call in rig.calls[start:]])
    assert ledgers[0] == ledgers[1]
    assert took_shortcut(rig.provider.requests[start])
    assert len(rig.calls) == len(rig.provider.served)
