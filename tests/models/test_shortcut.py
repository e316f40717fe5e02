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
from vialscope.models.account import Account
from vialscope.models.protocol import Conversation, Message

FOUR = Say("ANSWER: 4 µm", "Hm.", usage=Tokens(100, 20, cached=30, reasoning=5))


def took_shortcut(request):
    return "aiohttp" in request.headers["user-agent"]


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("chat", {"reasoning_effort": "low"}), ("openai/my-vlm", {"top_k": 5, "extra_body": {"min_p": 0.1}})],
)
async def test_the_request_and_the_reply_are_the_same(rig, name, parameters):
    rig.provider.script = lambda request: Say("<think>Hm.</think>ANSWER: 4 µm")
    question = Conversation(
        [Message("system", ("Be exact.",)), Message("user", (rig.picture(), "How wide?"))]
    )
    model = rig.model(name, parameters=parameters)
    first, second = [await model.complete(question, Account("solver")) for _ in range(2)]

    long_way, short_way = rig.provider.requests
    assert (took_shortcut(long_way), took_shortcut(short_way)) == (False, True)
    assert (long_way.path, long_way.body) == (short_way.path, short_way.body)
    assert (first.message, first.usage) == (second.message, second.usage)
    assert rig.calls[0].parameters == rig.calls[1].parameters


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
