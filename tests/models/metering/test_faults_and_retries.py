"""A provider's faults: what is retried, what it costs, and whose doing it is."""

import asyncio
import email.utils
import random
import socket
import time

import pytest

from tests.support.metering import ask, metered
from tests.support.provider.script import (
    BadJson,
    BrokenStream,
    ContextTooLong,
    Disconnect,
    Hang,
    NoUsage,
    QuotaExhausted,
    Raw,
    Say,
    Silence,
    Status,
    Trickle,
    in_order,
)
from tests.support.provider.server import MODELS
from vialscope.errors import AttemptError, FatalError
from vialscope.models.errors import NOTHING_USED, http_error, retry_after
from vialscope.models.messages import NoResponseError
from vialscope.models.metering.account import Account, LimitReachedError

FOUR = Say("ANSWER: 4")


@pytest.fixture
def closed_port():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        yield ours.getsockname()[1]


@pytest.mark.parametrize("content_type", ["application/json", "text/event-stream", "text/plain"])
@pytest.mark.parametrize(
    "body",
    [
        '\n {"choices": [{"message": {"content": "ANSWER: 4"}, "finish_reason": "stop"}]}',
        'data: {"choices": [{"delta": {"content": "ANSWER: 4"}, "finish_reason": "stop"}]}\n\n',
    ],
    ids=["plain", "stream"],
)
async def test_a_reply_under_any_content_type_is_paid_for_once(rig, body, content_type):
    rig.provider.script = in_order(Raw(body, headers={"Content-Type": content_type}), FOUR)
    assert (await ask(rig.model("openai/my-vlm"))).text == FOUR.text
    assert len(rig.calls) == 1


async def test_a_request_turned_away_used_nothing(rig, route):
    rig.provider.script = in_order(*(Status(code, retry_after=0) for code in (429, 500, 502, 503, 529)), FOUR)
    assert (await ask(rig.model(route))).text == FOUR.text

    *failures, _ = rig.calls
    assert [call.outcome for call in rig.calls] == ["rate_limited", *["failed"] * 4, "ok"]
    assert [call.retry for call in rig.calls] == list(range(6))
    assert {(call.usage, call.cost_usd, call.budget_usd) for call in failures} == {(NOTHING_USED, 0, 0)}
    rig.assert_ledger_matches()


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [
        (Disconnect(), "failed"),
        (BrokenStream(FOUR), "failed"),
        (BadJson(), "malformed"),
        (Status(504), "failed"),
    ],
    ids=repr,
)
async def test_a_lost_reply_has_unknown_usage(rig, route, fault, outcome):
    rig.provider.script = in_order(fault, FOUR)
    await ask(rig.model(route, patience_s=0))

    lost, answered = rig.calls
    assert (lost.outcome, lost.usage_is_unknown) == (outcome, True)
    assert lost.budget_usd > answered.cost_usd > 0
    assert len(rig.provider.served) == 2


async def test_a_reply_without_usage_is_not_free(rig, route):
    rig.provider.script = in_order(NoUsage(FOUR), FOUR)
    assert (await ask(rig.model(route, patience_s=0))).text == FOUR.text
    assert (rig.calls[0].usage, rig.calls[0].cost_usd, rig.calls[0].budget_usd > 0) == (None, None, True)
    rig.assert_ledger_matches()


@pytest.mark.parametrize("fault", [Hang(), Silence(FOUR)], ids=["at once", "midway"])
async def test_a_request_times_out_on_silence(rig, fault):
    rig.provider.script = lambda request: fault
    with pytest.raises(AttemptError, match="in 3 tries"):
        await ask(rig.model(request_timeout_s=0.3, patience_s=0))
    assert [(call.error, call.usage) for call in rig.calls] == [("nothing came for 0.3 s", None)] * 3

    rig.provider.script = lambda request: FOUR
    assert (await ask(rig.model())).text == FOUR.text


async def test_a_cancelled_call_stays_cut_off(rig):
    rig.provider.script = lambda request: Hang()
    call = asyncio.create_task(ask(rig.model()))
    while not rig.provider.served:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    [in_flight] = rig.calls
    call.cancel()
    await asyncio.wait([call])

    [ended] = rig.calls
    assert (in_flight.outcome, ended.outcome, ended.usage) == ("in_flight", "cut_off", None)
    assert in_flight.budget_usd == ended.budget_usd > 0


@pytest.mark.parametrize(("say", "outcome"), [(Say(), "empty"), (Say(refusal="I can't."), "refused")])
async def test_no_response_is_asked_for_three_more_times(rig, route, say, outcome):
    rig.provider.script = lambda request: say
    with pytest.raises(NoResponseError, match=outcome):
        await ask(rig.model(route), allow_empty=outcome == "refused")
    assert [(call.outcome, call.retry) for call in rig.calls] == [(outcome, retry) for retry in range(4)]
    rig.assert_ledger_matches()


async def test_outages_do_not_use_up_the_asks(rig):
    blocked = Status(400, "Your prompt was flagged as violating our usage policy.", code="invalid_prompt")
    outage = Status(500, retry_after=0)
    rig.provider.script = in_order(Say(), outage, blocked, outage, Say(), outage, FOUR)
    assert (await ask(rig.model())).text == FOUR.text


async def test_a_context_error_is_the_attempts_limit_once_the_model_has_spoken(rig, route):
    rig.provider.script = in_order(ContextTooLong(), FOUR, ContextTooLong())
    account = Account("solver")
    with pytest.raises(AttemptError, match="the first request outgrew"):
        await ask(rig.model(route), account)
    await ask(rig.model(route), account)
    with pytest.raises(LimitReachedError) as raised:
        await ask(rig.model(route), account)
    assert (raised.value.limit, len(rig.calls)) == ("context", 3)


async def test_a_rejected_request_is_not_repeated_or_scored(rig, route):
    rig.provider.script = lambda request: Status(400, "Something is odd.")
    with pytest.raises(AttemptError, match="Something is odd"):
        await ask(rig.model(route))
    assert len(rig.provider.served) == 1


async def test_retry_after_is_honoured_and_not_charged_to_the_clock(rig, long_limit):
    await ask(rig.model())
    rig.provider.script = in_order(Status(429, retry_after=1.2), Status(500, retry_after=0, delay=0.4), FOUR)
    account = Account("solver")
    async with account.clock.limit(long_limit.SECONDS):
        await ask(rig.model(), account)
    limited, retried = rig.provider.served[1:3]
    assert retried.started - limited.ended >= 1.2
    assert long_limit.postponed_s >= 1.2 + 0.4


def test_retry_after_in_its_other_forms():
    before = time.time()
    due = int(before) + 3600
    wait_s = retry_after({"retry-after": email.utils.formatdate(due, usegmt=True)})
    assert due - time.time() <= wait_s <= due - before
    assert retry_after({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}) == 0
    assert retry_after({}, '{"retryDelay": "17s"}') == 17
    assert [retry_after({"retry-after": value}) for value in ("soon", "nan", "inf", "")] == [None] * 4


async def test_a_wait_longer_than_the_patience_stops_the_run(rig):
    rig.provider.script = lambda request: Status(429, retry_after=7200)
    with pytest.raises(FatalError, match="7200 s"):
        await ask(rig.model())


async def test_a_provider_that_stays_down_stops_the_run(rig):
    rig.provider.script = lambda request: Status(503)
    model = rig.model(patience_s=0.3)
    for _ in range(3):
        with pytest.raises(AttemptError, match="HTTP 503"):
            await ask(model)
    with pytest.raises(FatalError, match="stopped answering"):
        await ask(model)
    assert [call.retry for call in rig.calls[-10:-1]] == [0, 1, 2] * 3
    assert rig.calls[-1].role == "preflight"  # the probe, which failed too


async def test_requests_that_always_fail_do_not_stop_the_others(rig):
    rig.provider.script = lambda request: Status(500) if "odd" in request.text else FOUR
    model = rig.model(patience_s=0)
    for _ in range(5):
        with pytest.raises(AttemptError):
            await ask(model, text="odd")
        await ask(model)


async def test_slow_failures_count_against_the_patience(rig):
    rig.provider.script = lambda request: (
        Status(500, retry_after=0, delay=0.2) if "odd" in request.text else FOUR
    )
    model = rig.model(patience_s=0.5)
    failing = asyncio.create_task(ask(model, text="odd"))
    while not failing.done():
        await ask(model)
    assert "in 3 tries" in str(failing.exception())


async def test_preflight_names_a_bad_key_and_keeps_it_out(rig, route, monkeypatch):
    monkeypatch.setenv("MINE", "not-the-right-one")
    with pytest.raises(FatalError, match="check MINE") as raised:
        await rig.model(route, key_variable="MINE").preflight()
    assert "not-the-right-one" not in str(raised.value) + rig.calls[0].model_dump_json()
    assert len(rig.calls) == 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"models": ["another"]}, "was not found"),
        ({"preflight": lambda request: QuotaExhausted()}, "out of credit or quota"),
        (
            {"preflight": lambda request: Status(400, "This model does not support image input.")},
            "unable to see",
        ),
    ],
    ids=["model", "quota", "blind"],
)
async def test_preflight_names_the_cause(tmp_path, monkeypatch, route, settings, cause):
    async with metered(tmp_path, monkeypatch, **settings) as rig:
        with pytest.raises(FatalError, match=cause):
            await rig.model(route).preflight()
        assert [(call.role, call.usage) for call in rig.calls] == [("preflight", NOTHING_USED)]
        assert len(rig.provider.requests[0].images) == (0 if "models" in settings else 1)


async def test_preflight_names_an_unreachable_endpoint(rig, route, closed_port):
    with pytest.raises(FatalError, match=f"{closed_port}.*can't connect"):
        await rig.model(route, endpoint=f"http://127.0.0.1:{closed_port}", patience_s=0).preflight()
    assert {call.usage for call in rig.calls} == {NOTHING_USED}


async def test_preflight_finds_images_that_litellm_would_drop(rig):
    model = rig.model(
        "deepseek/deepseek-chat", endpoint=f"{rig.provider.url}/v1", key_variable="OPENAI_API_KEY"
    )
    await model.preflight(sees=False)
    with pytest.raises(FatalError, match="unable to see"):
        await model.preflight()


async def test_a_model_or_key_that_is_not_there_sends_nothing(rig):
    with pytest.raises(FatalError, match="unknown model gtp-5"):
        await rig.model("gtp-5").preflight()
    with pytest.raises(FatalError, match="set NOT_SET"):
        await rig.model(key_variable="NOT_SET").preflight()
    assert rig.calls == rig.provider.served == []


@pytest.mark.parametrize(
    ("status", "body", "fault"),
    [
        (429, 'You exceeded your current quota "RESOURCE_EXHAUSTED" GenerateRequestsPerMinute', "rate_limit"),
        (
            429,
            'You exceeded your current quota "RESOURCE_EXHAUSTED" GenerateRequestsPerDayPerProject',
            "quota",
        ),
        (429, "You exceeded your current quota, please check your plan", "quota"),
        (429, "Request too large for gpt-5 on tokens per min (TPM)", "rejected"),
        (
            403,
            '{"error": {"message": "This model requires moderation, and your input was flagged"}}',
            "refused",
        ),
        (502, "<html>context length</html>", "outage"),
    ],
)
def test_the_words_of_an_error_decide_its_kind(status, body, fault):
    assert http_error(status, body, {}).fault == fault


async def test_the_ledger_equals_the_providers_count_through_a_storm(rig):
    faults = [
        Status(429, retry_after=0),
        Status(500),
        BadJson(),
        Disconnect(),
        BrokenStream(FOUR),
        NoUsage(FOUR),
    ]
    faults += [Say(), Say(refusal="No."), Trickle(FOUR, pause=0.001, piece=200)]
    failed = set()

    def script(request):
        chance = random.Random(request.text)  # the same whatever the order of arrival
        is_first = request.text not in failed
        failed.add(request.text)
        return chance.choice(faults) if is_first else Say("ANSWER: " + "4" * chance.randrange(1, 99))

    rig.provider.script = script
    questions = [(route, f"{route} {number}?") for route in MODELS for number in range(10)]
    replies = await asyncio.gather(
        *(ask(rig.model(route, patience_s=0), text=text) for route, text in questions)
    )

    assert all(reply.text.startswith("ANSWER: 4") for reply in replies)
    assert sum(call.usage_is_unknown for call in rig.calls) == rig.provider.unreported > 0
    rig.assert_ledger_matches()
