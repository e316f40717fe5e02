"""Budgets, and how many calls go at once."""

import asyncio
import time

import pytest

from tests.support.metering import ask, metered
from tests.support.provider.script import Disconnect, NoUsage, Say, Status, Tokens, in_order
from tests.support.sandboxes import eventually
from vialscope.errors import AttemptError
from vialscope.models.metering.account import Account, LimitReachedError
from vialscope.models.metering.budget import BudgetError
from vialscope.models.metering.rate_limiter import RateLimiter
from vialscope.records import STAND_IN

A_DIME = Say("4", usage=Tokens(input=8, output=9999), delay=0.05)  # at gpt-5's rates


async def test_concurrency_narrows_as_the_cap_nears_and_a_higher_one_resumes(tmp_path, monkeypatch):
    async def script(request):
        await eventually(lambda: rig.provider.most_in_flight > 1)
        return A_DIME

    async with metered(tmp_path, monkeypatch, max_cost_usd=2.05) as rig:
        rig.provider.script = script
        ended = await asyncio.gather(*(ask(rig.model()) for _ in range(40)), return_exceptions=True)

        stopped = [error for error in ended if isinstance(error, BudgetError)]
        assert (len(stopped), rig.pool.spent_usd) == (19, pytest.approx(2.1))
        assert "higher --max-cost" in str(stopped[0])
        *earlier, last = rig.provider.served
        assert last.started > max(served.ended for served in earlier)
        assert rig.provider.most_in_flight > 1

    async with metered(tmp_path, monkeypatch, max_cost_usd=2.05) as rig:
        with pytest.raises(BudgetError):
            await rig.model().preflight()
    async with metered(tmp_path, monkeypatch, max_cost_usd=3) as rig:
        rig.provider.script = lambda request: A_DIME
        await ask(rig.model())
        assert rig.pool.spent_usd == pytest.approx(2.2)


async def test_unknown_usage_counts_against_the_cap(tmp_path, monkeypatch):
    async with metered(tmp_path, monkeypatch, max_cost_usd=0.05) as rig:
        rig.provider.script = lambda request: NoUsage(Say("4"))
        await ask(rig.model())
        await ask(rig.model())
        with pytest.raises(BudgetError, match="unknown usage"):
            await ask(rig.model())
        assert rig.pool.spent_usd == 0


async def test_an_attempt_stops_at_its_cost_limit(rig):
    rig.provider.script = lambda request: A_DIME
    account = Account("solver", max_cost_usd=0.15)
    await ask(rig.model(), account)
    await ask(rig.model(), account)
    with pytest.raises(LimitReachedError) as raised:
        await ask(rig.model(), account)
    assert (raised.value.limit, len(rig.calls)) == ("cost", 2)


async def test_lost_requests_never_make_a_limit_the_models_doing(rig):
    rig.provider.script = in_order(Disconnect(), Say("4"))
    with pytest.raises(AttemptError, match="failed requests"):
        await ask(rig.model(patience_s=0), Account("solver", max_cost_usd=0.01))


async def test_an_unpriced_model_has_tokens_and_no_cost(rig):
    await ask(rig.model("anthropic/claude-of-our-own"))
    [call] = rig.calls
    assert (call.usage.output_tokens, call.price, call.cost_usd) == (3, None, None)


async def test_a_long_request_is_billed_at_its_tier(rig):
    rig.provider.script = lambda request: Say("4", usage=Tokens(input=300_000, output=1000))
    await ask(rig.model("gemini"))
    assert rig.pool.spent_usd == pytest.approx(0.3 * 4 + 0.001 * 18)


async def test_the_stand_in_is_metered_at_a_true_zero(rig):
    reply = await ask(rig.model(STAND_IN))
    [call] = rig.calls
    assert "stand-in" in reply.text
    assert (call.usage.output_tokens > 0, call.cost_usd, call.is_unpriced, call.parameters) == (
        True,
        0,
        False,
        {},
    )


async def test_a_stalled_model_does_not_hold_up_another(rig):
    released = asyncio.Event()  # used on the provider's loop only

    async def script(request):
        if request.route == "chat":
            await released.wait()
        elif "release" in request.text:
            released.set()
        return Say("4")

    rig.provider.script = script
    arms = [rig.model(concurrency=2), rig.model(parameters={"seed": 1})]
    stalled = asyncio.gather(*(ask(arm) for arm in arms * 3))
    await eventually(lambda: rig.provider.in_flight >= 2)
    for _ in range(3):
        await ask(rig.model("anthropic"))
    assert sum(call.outcome == "in_flight" for call in rig.calls) == 2
    await ask(rig.model("anthropic"), text="release")
    assert len(await stalled) == 6


@pytest.mark.parametrize(("route", "calls"), [("chat", 501), ("anthropic", 101)])
async def test_no_connection_pool_limits_the_calls_at_once(tmp_path, monkeypatch, route, calls):
    async with metered(tmp_path, monkeypatch, concurrency=calls) as rig:
        await ask(rig.model(route))
        all_here = asyncio.Barrier(calls)

        async def script(request):
            await asyncio.wait_for(all_here.wait(), 120)
            return Say("4")

        rig.provider.script = script
        await asyncio.gather(*(ask(rig.model(route)) for _ in range(calls)))
        assert rig.provider.most_in_flight == calls


async def test_rate_limits_narrow_the_rate_limiter_and_replies_widen_it(rig):
    room = 2

    async def script(request):
        if rig.provider.in_flight > room:
            return Status(429, retry_after=0)
        await eventually(lambda: rig.provider.most_in_flight > room)
        return Say("4", delay=0.05)

    rig.provider.script = script
    await asyncio.gather(*(ask(rig.model()) for _ in range(30)))
    assert 0 < sum(call.outcome == "rate_limited" for call in rig.calls) < 30


async def test_a_rate_limiter_halves_once_for_a_burst_and_recovers():
    limiter = RateLimiter()
    limiter.restrict(8, None)
    places = [limiter.place() for _ in range(8)]
    for place in places:
        await place.__aenter__()
    for place in places:
        limiter.narrow(sent_at=0, hold_s=0)
        await place.__aexit__(None, None, None)
    assert limiter.width == 4
    for _ in range(30):
        limiter.widen()
    assert limiter.width == 8


async def test_cancelled_calls_give_back_their_places():
    limiter = RateLimiter()
    limiter.restrict(1, None)

    async def enter():
        async with limiter.place():
            return True

    async with limiter.place():
        queued, chosen, last = (asyncio.create_task(enter()) for _ in range(3))
        await asyncio.sleep(0)
        queued.cancel()
    chosen.cancel()
    assert await asyncio.wait_for(last, 120)


async def test_requests_per_minute_spaces_calls(rig):
    await ask(rig.model())  # litellm's first call is slow, which would pass for spacing
    began = time.time()
    await asyncio.gather(*(ask(rig.model(requests_per_minute=600)) for _ in range(5)))
    assert [call.started_at - began >= 0.099 * place for place, call in enumerate(rig.calls[1:])] == [
        True
    ] * 5
