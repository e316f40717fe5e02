"""A budget buys finished attempts, and a pilot says what the rest will cost."""

import asyncio
import random
import re

import pytest

from tests.support.provider.script import Say, Tokens
from tests.support.study import bash, solver, turns, write_tasks
from vialscope.harness.planning.estimate import project
from vialscope.harness.running import admission
from vialscope.harness.running.admission import Admission, ArmCosts
from vialscope.models.metering.budget import Budget, BudgetError

pytestmark = pytest.mark.usefixtures("unhurried")


@pytest.fixture
def unhurried(monkeypatch):
    monkeypatch.setattr(admission, "_FIRST_REPLY_WAIT_S", 600)


def costing(dollars):
    return Tokens(input=8, output=round(dollars * 100_000) - 1)  # at gpt-5's rates


def paying(dollars, calls):
    """Both agents answer 101, for this much."""
    each = costing(dollars / calls)
    work = [bash("echo ANSWER: 101 > answer.txt", usage=each)] * (calls - 1)
    return turns(*work, Say("Done.", usage=each), direct=Say("ANSWER: 101", usage=costing(dollars)))


def scored(study):
    return [row for row in study.attempts() if row["correct"] is not None]


def test_25_dollars_buy_six_graded_attempts_of_4_and_more_money_buys_the_rest(study, provider):
    write_tasks(study.tasks.parent, count=16)
    provider.script = paying(4, calls=4)

    stopped = study.run("-a", "loop", expect=1)

    assert len(scored(study)) == 6
    assert 24 <= study.total()["cost_usd"] <= 25
    assert re.search(r"another attempt of openai/gpt-5:loop, at about \$4.00.*higher --max-cost", stopped.err)

    study.run("-a", "loop", "--max-cost", 66)
    assert len(scored(study)) == 16
    assert study.total()["cost_usd"] == pytest.approx(64, abs=0.1)


def test_the_money_goes_on_pairs(study, provider):
    write_tasks(study.tasks.parent, count=8)
    provider.script = paying(4, calls=4)
    study.run(expect=1)
    tasks = [row["task_id"] for row in scored(study)]
    assert (len(tasks), len(set(tasks))) == (6, 3)


async def simulate(attempts, cap=25, concurrency=8, verdict_usd=0.0, guess_usd=1.0):
    """`attempts` holds each one's calls' costs. Returns how many finish, the spend, and the most at once."""
    budget, costs = Budget(cap, used_usd=0, known_usd=0), ArmCosts("arm", "model", guess_usd, 20)
    line, waiting = Admission(budget, verdict_usd), iter(attempts)
    in_flight = most = 0

    async def work():
        nonlocal in_flight, most
        for calls in waiting:
            with line.reserve(costs, 0, needs_judge=True) as reservation:
                await line.before_start(reservation)
                for cost in calls:
                    await line.before_call(reservation)
                    in_flight += 1
                    most = max(most, in_flight)
                    for _ in range(5):
                        await asyncio.sleep(0)
                    in_flight -= 1
                    budget.charge(cost, cost)
                    line.charge(reservation, cost)
            budget.charge(verdict_usd, verdict_usd)

    ended = await asyncio.wait_for(
        asyncio.gather(*(work() for _ in range(concurrency)), return_exceptions=True), 120
    )
    assert all(end is None or isinstance(end, BudgetError) for end in ended)
    return costs.finished, budget.used_usd, most


@pytest.mark.parametrize("concurrency", [1, 8, 16])
@pytest.mark.parametrize(
    "calls",
    [[4], [2] * 2, [0.5] * 8, [0.2] * 20, [0.04] * 100, [4 * turn / 5050 for turn in range(1, 101)]],
    ids=["1", "2", "8", "20", "100", "100 that grow"],
)
async def test_however_the_cost_is_spread_over_turns(calls, concurrency):
    finished, spent, _ = await simulate([calls] * 16, concurrency=concurrency)
    assert (finished, spent <= 25) == (6, True)


async def test_room_is_kept_for_grading():
    finished, spent, _ = await simulate([[0.5] * 8] * 16, verdict_usd=0.3)
    assert (finished, spent <= 25) == (5, True)


async def test_a_cheap_run_goes_at_full_width():
    assert await simulate([[0.001] * 10] * 200, concurrency=64) == (200, pytest.approx(2), 64)


async def test_attempts_of_very_unlike_cost_waste_little():
    chance, shares = random.Random(0), []
    for _ in range(20):
        attempts = [[0.05] * min(400, 1 + round(chance.lognormvariate(3.5, 0.8))) for _ in range(40)]
        finished, spent, _ = await simulate(attempts)
        in_order = sum(sum(map(sum, attempts[:count])) <= 25 for count in range(1, 41))
        shares.append(finished / in_order)
        assert spent <= 25 + 1e-9
    assert sum(shares) / len(shares) > 0.9


async def test_a_slow_first_reply_holds_up_no_other(monkeypatch):
    monkeypatch.setattr(admission, "_FIRST_REPLY_WAIT_S", 0)
    line, costs = Admission(Budget(25, used_usd=0, known_usd=0), 0), ArmCosts("arm", "model", 1, 20)
    with (
        line.reserve(costs, 0, needs_judge=False) as first,
        line.reserve(costs, 0, needs_judge=False) as second,
    ):
        starting = asyncio.create_task(line.before_start(second))
        await asyncio.sleep(0.01)
        assert not starting.done()
        await line.before_call(first)
        await asyncio.wait_for(starting, 120)


def test_a_dry_run_projects_the_study_from_a_pilot(study, provider):
    write_tasks(study.tasks.parent, count=20)
    provider.script = paying(0.5, calls=2)
    study.run("--limit", 4)
    provider.script, calls = solver, len(provider.served)

    printed = study.run("-k", 3, "--dry-run").out

    assert re.search(r"gpt-5:loop +56 +\$28.00 +\$2\d.\d\d to \$3\d.\d\d +4 attempts", printed)
    likely, low, high = map(float, re.search(r"Whole study +\$(\S+) +\$(\S+) to \$(\S+)", printed).groups())
    assert low < likely < high
    assert likely == pytest.approx(60, abs=0.2)
    assert "too little to finish" in printed
    assert len(provider.served) == calls


@pytest.mark.parametrize("pilot", [5, 10, 30])
def test_the_projected_range_usually_holds_skewed_costs(pilot):
    chance, held = random.Random(pilot), 0
    for _ in range(200):
        costs = [(str(task), chance.lognormvariate(0, 1)) for task in range(161)]
        projection = project(costs[:pilot], [task for task, _ in costs[pilot:]])
        held += projection.low <= sum(cost for _, cost in costs[pilot:]) <= projection.high
    assert held >= 170
