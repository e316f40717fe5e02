"""Limits and faults: every request has its ledger row, and none of the provider's faults is the model's."""

import asyncio
import dataclasses

import aiohttp
import pytest

from tests.support.gateway import PATHS, WIRES, open_door
from tests.support.metering import ask, metered
from tests.support.provider.script import (
    BadJson,
    BrokenStream,
    ContextTooLong,
    Disconnect,
    Hang,
    QuotaExhausted,
    Raw,
    Say,
    Status,
    Tokens,
    Trickle,
    in_order,
)
from tests.support.sandboxes import eventually
from vialscope.errors import AttemptError, FatalError
from vialscope.models.messages import NoResponseError
from vialscope.models.metering.account import LimitReachedError
from vialscope.models.metering.budget import BudgetError

EXPENSIVE = Say("Four.", usage=Tokens(input=1_000_000, output=10))
BOTH_WAYS = pytest.mark.parametrize("provider", ["chat", "gemini"], ids=["passed-through", "translated"])


@pytest.mark.parametrize("stream", [True, False])
async def test_an_aborted_reply_is_an_outage_for_a_program_as_for_our_own_call(rig, stream):
    choice = {"index": 0, "message": {"role": "assistant", "content": ""}, "finish_reason": "abort"}
    aborted = Raw({"id": "c", "object": "chat.completion", "created": 1, "choices": [choice]})
    rig.provider.script = in_order(aborted, Say("Four."), aborted, Say("Four."))
    await ask(rig.model(stream=stream, patience_s=0))
    async with open_door(rig, "chat", patience_s=0) as door:
        await door.post("chat", stream=stream)
    assert [call.outcome for call in rig.calls] == ["failed", "ok"] * 2


@pytest.mark.parametrize("wire", WIRES)
async def test_faults_before_any_output_are_retried_unseen(rig, wire, long_limit):
    faults = [
        Status(429, retry_after=0),
        Status(503, retry_after=0),
        Disconnect(),
        BadJson(),
        BrokenStream(Say()),
        Hang(),
    ]
    next_reply = in_order(*faults, Say(refusal="No."), Say(), Say("Four."))

    def script(request):
        if isinstance(reply := next_reply(request), Hang):
            long_limit.run_out()
        return reply

    rig.provider.script = script
    async with open_door(rig, wire, request_timeout_s=long_limit.SECONDS) as door:
        # Patience goes by the clock, so these waits would be long; their length is not under test.
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("vialscope.models.metering.retries._FIRST_WAIT_S", 0.001)
            status, text = await door.post(wire, stream=True)
        door.gateway.state.raise_if_unfinished()
    assert (status, "No." in text) == (200, False)
    outcomes = ["rate_limited", "failed", "failed", "malformed", "failed", "failed", "refused", "empty", "ok"]
    assert [(call.retry, call.outcome) for call in rig.calls] == list(enumerate(outcomes))
    assert [call.usage_is_unknown for call in rig.calls] == [
        served.unreported for served in rig.provider.served
    ]
    assert [step.text for step in door.steps()] == ["How many?", "Four."]


async def test_back_off_does_not_use_the_attempts_time(rig, long_limit):
    rig.provider.script = in_order(Status(429, retry_after=1), Say("Four."))
    async with open_door(rig, "chat") as door, door.job.account.clock.limit(long_limit.SECONDS):
        assert (await door.post("chat"))[0] == 200
    assert long_limit.postponed_s >= 1


@pytest.mark.parametrize("wire", WIRES)
async def test_a_stream_that_breaks_off_is_metered_and_is_no_answer_until_it_is_redone(rig, wire):
    rig.provider.script = in_order(BrokenStream(Say("Fo", usage=Tokens(5000, 70))), Say("Four."))
    async with open_door(rig, wire) as door:
        with pytest.raises(aiohttp.ClientPayloadError):
            await door.post(wire, stream=True)
        with pytest.raises(AttemptError, match="broke off"):
            door.gateway.state.raise_if_unfinished()
        assert (await door.post(wire, stream=True))[0] == 200
        door.gateway.state.raise_if_unfinished()
    broken = rig.calls[0]
    assert (broken.outcome, broken.usage_is_unknown, broken.budget_usd > 0) == ("failed", True, True)
    # Only Anthropic gives the input's count at the start.
    assert (broken.usage and broken.usage.input_tokens) == (5000 if wire == "anthropic" else None)
    assert [step.kind for step in door.steps()] == ["user", "note", "reply"]


async def test_the_part_of_a_broken_reply_that_a_program_keeps_is_in_the_trajectory(rig):
    rig.provider.script = in_order(BrokenStream(Say("Fo")), Say("ur."))
    turns = [("user", "How many?"), ("assistant", "Fo"), ("user", "Go on.")]
    async with open_door(rig, "anthropic") as door:
        with pytest.raises(aiohttp.ClientPayloadError):
            await door.post("anthropic", stream=True)
        await door.post("anthropic", messages=[{"role": role, "content": text} for role, text in turns])
    assert [(step.text, step.call_id) for step in door.steps("reply")] == [("Fo", 1), ("ur.", 2)]


async def test_a_call_that_its_caller_or_the_attempt_abandons_stays_in_the_ledger(rig):
    endless = Trickle(Say("x" * 4_000_000, "y", usage=Tokens(5000, 70)), piece=1000)  # over three minutes
    rig.provider.script = in_order(endless, Hang())
    async with open_door(rig, "anthropic") as door:
        reply = await door.http.post(door.url + PATHS["anthropic"], json=door.body("anthropic", stream=True))
        reply.close()
        waiting = asyncio.create_task(door.post("anthropic"))
        await eventually(lambda: len(rig.provider.served) >= 2 and rig.calls[0].outcome != "in_flight")
    await asyncio.gather(waiting, return_exceptions=True)
    assert [call.outcome for call in rig.calls] == ["cut_off", "cut_off"]
    assert (rig.calls[0].usage.input_tokens, rig.calls[0].usage.partial, rig.calls[1].usage) == (
        5000,
        True,
        None,
    )


@BOTH_WAYS
@pytest.mark.parametrize(
    ("limit", "settings"), [("turns", {"max_turns": 1}), ("cost", {"max_cost_usd": 0.5})]
)
async def test_an_attempts_limit_stops_every_caller(rig, provider, limit, settings):
    rig.provider.script = lambda request: EXPENSIVE
    async with open_door(rig, provider, **settings) as door:
        statuses = [(await door.post("chat", headers={"thread-id": name}))[0] for name in "abc"]
    assert (statuses, len(rig.provider.served)) == ([200, 402, 402], 1)
    with pytest.raises(LimitReachedError) as reached:
        door.gateway.state.raise_if_unfinished()
    assert reached.value.limit == limit


async def test_calls_at_the_same_time_cannot_pass_the_turn_limit(rig):
    rig.provider.script = lambda request: Say("Four.", delay=0.1)
    async with open_door(rig, "chat", max_turns=3) as door:
        await asyncio.gather(*(door.post("chat") for _ in range(10)))
    assert len(rig.provider.served) == 3


async def test_the_runs_budget_stops_an_attempt_without_scoring_it(tmp_path, monkeypatch):
    async with metered(tmp_path, monkeypatch, max_cost_usd=0.5) as rig:
        rig.provider.script = lambda request: EXPENSIVE
        async with open_door(rig, "chat") as first, open_door(rig, "chat") as second:
            assert [(await door.post("chat"))[0] for door in (first, second)] == [200, 402]
    with pytest.raises(BudgetError):
        second.gateway.state.raise_if_unfinished()


@BOTH_WAYS
@pytest.mark.parametrize(
    ("fault", "status", "error", "requests"),
    [
        (Status(401, "KEY is not a key"), 402, FatalError, 1),
        (Status(500, "KEY broke it", retry_after=0), 402, AttemptError, 3),
        (Status(400, "KEY may not do that"), 400, AttemptError, 1),
        (Status(413, "Request exceeds the maximum size"), 413, AttemptError, 1),
        (Say(refusal="No."), 402, NoResponseError, 4),
        (Say(), 402, NoResponseError, 4),
    ],
    ids=["key", "outage", "rejected", "too-large", "refused", "empty"],
)
async def test_each_fault_ends_the_attempt_as_it_does_the_loops(
    rig, provider, fault, status, error, requests
):
    if isinstance(fault, Status):
        fault = dataclasses.replace(fault, message=fault.message.replace("KEY", rig.provider.key))
    rig.provider.script = lambda request: fault
    async with open_door(rig, provider, patience_s=0) as door:
        answered, text = await door.post("chat")
    assert (answered, len(rig.provider.served), len(rig.calls)) == (status, requests, requests)
    with pytest.raises(error) as raised:
        door.gateway.state.raise_if_unfinished()
    assert rig.provider.key not in f"{text} {raised.value} {rig.calls} {door.steps()}"


async def test_an_empty_account_is_not_waited_for(rig):
    rig.provider.script = lambda request: QuotaExhausted()
    async with open_door(rig, "responses") as door:
        assert (await door.post("responses", stream=True))[0] == 402
    with pytest.raises(FatalError, match="out of credit"):
        door.gateway.state.raise_if_unfinished()


@BOTH_WAYS
@pytest.mark.parametrize(
    ("wire", "words"), [("chat", "context_length_exceeded"), ("anthropic", "prompt is too long")]
)
async def test_a_full_context_is_a_limit_unless_the_program_compacts(rig, provider, wire, words):
    rig.provider.script = in_order(ContextTooLong(), Say("One."), ContextTooLong(), Say("Four."))
    async with open_door(rig, provider) as door:
        await door.post(wire)
        with pytest.raises(AttemptError, match="first request outgrew"):
            door.gateway.state.raise_if_unfinished()
        await door.post(wire)
        status, text = await door.post(wire)
        assert (status, words in text) == (400, True)
        with pytest.raises(LimitReachedError, match="context"):
            door.gateway.state.raise_if_unfinished()
        await door.post(wire, "Less.")
        door.gateway.state.raise_if_unfinished()


async def test_a_subagents_fault_counts_but_a_bad_request_from_the_models_shell_does_not(rig):
    rig.provider.script = in_order(Say("Four."), Status(400))
    tools = [{"type": "function", "function": {"name": "bash"}}]
    async with open_door(rig, "chat") as door:
        await door.post("chat", tools=tools, headers={"thread-id": "root"})
        await door.post("chat", "From the shell.")
        door.gateway.state.raise_if_unfinished()
        await door.post("chat", "A subtask.", tools=tools, headers={"thread-id": "child"})
    with pytest.raises(AttemptError, match="rejected"):
        door.gateway.state.raise_if_unfinished()


async def test_a_program_that_repeats_a_bad_request_is_stopped(rig):
    rig.provider.script = lambda request: Status(400)
    async with open_door(rig, "chat") as door:
        statuses = [(await door.post("chat"))[0] for _ in range(12)]
    assert (statuses, len(rig.provider.served)) == ([400] * 9 + [402] * 3, 10)


async def test_a_model_may_say_nothing_once_its_answer_is_written(rig):
    rig.provider.script = lambda request: Say()
    async with open_door(rig, "anthropic") as door:
        await door.workspace.sandbox.write_file("answer.txt", b"ANSWER: 4")
        assert (await door.post("anthropic", stream=True))[0] == 200
    assert [call.outcome for call in rig.calls] == ["empty"]
    assert [step.kind for step in door.steps()] == ["user", "answer", "reply"]
