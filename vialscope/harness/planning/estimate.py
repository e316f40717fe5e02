"""What a plan will cost: projected from the attempts that a run has finished, or else guessed."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import NamedTuple

from vialscope.harness.planning.plan import PlannedAttempt
from vialscope.records import DIRECT, LOOP, VOTE, Price, Usage
from vialscope.store.store import Store

Range = tuple[float, float]

# Guesses at an attempt's tokens, low and high, with images aside. They are sized to the VIALS paper: a few
# thousand tokens a direct attempt, and up to 1.6M with an agent.
_DIRECT = Usage(input_tokens=300, output_tokens=200), Usage(input_tokens=600, output_tokens=12_000)
_LOOP = (
    Usage(input_tokens=5_000, output_tokens=500),
    Usage(input_tokens=400_000, cached_tokens=300_000, output_tokens=20_000),
)
_PROGRAM = (
    Usage(input_tokens=40_000, cached_tokens=25_000, output_tokens=800),
    Usage(input_tokens=1_600_000, cached_tokens=1_300_000, output_tokens=40_000),
)
_VERDICT = Usage(input_tokens=700, output_tokens=60), Usage(input_tokens=1_200, output_tokens=1_500)
_PREFLIGHT = Usage(input_tokens=50, output_tokens=5), Usage(input_tokens=1_000, output_tokens=300)
_TOKENS_AN_IMAGE = (300, 3_000)

_LEAST_VARIATION = 0.1  # a few tasks that cost the same don't show that all will
_WIDEST_FACTOR = 5.0


class AttemptSpend(NamedTuple):
    """As the budget counts it, so with estimates for calls of unknown usage."""

    arm: str
    task_id: str
    is_finished: bool
    solver_usd: float
    judge_usd: float


@dataclass(frozen=True)
class Projection:
    low: float
    high: float
    likely: float


def guessed(low: float, high: float) -> Projection:
    """Costs are skewed, so the likely one is the middle of the range on the log scale."""
    return Projection(low, high, math.sqrt(low * high) or high / 2)


def attempt_spends(store: Store, judge: str | None = None) -> list[AttemptSpend]:
    """Of the attempts that have made a call."""
    rows = store.query(
        "SELECT arm, task_id, status != 'error', total(budget_usd * (role = 'solver')), "
        "total(budget_usd * (role = 'judge' AND model IS ?)) "
        "FROM attempts JOIN calls ON attempts.id = attempt_id WHERE NOT abandoned GROUP BY attempts.id",
        judge,
    )
    return [AttemptSpend(*row) for row in rows]


def guess_attempt(planned: PlannedAttempt, price: Price) -> Range:
    arm = planned.arm_plan.arm
    usages = {DIRECT: _DIRECT, VOTE: _DIRECT, LOOP: _LOOP}.get(arm.base_agent, _PROGRAM)
    images = len(planned.presented.question.images) * (5 if planned.arm_plan.agent.tiles else 1)
    low, high = (
        price.cost(usage) + images * tokens * price.input / 1e6
        for usage, tokens in zip(usages, _TOKENS_AN_IMAGE, strict=True)
    )
    return low, max(low, min(high, arm.limits.max_cost_usd or math.inf))


def guess_verdict(price: Price) -> Range:
    return price.cost(_VERDICT[0]), price.cost(_VERDICT[1])


def guess_preflight(price: Price) -> Range:
    return price.cost(_PREFLIGHT[0]), price.cost(_PREFLIGHT[1])


def project(pilot: Iterable[tuple[str, float]], to_do: Sequence[str], paid_usd: float = 0) -> Projection:
    """The cost of an attempt at each of the task ids `to_do`, given the task id and cost of finished ones.

    The range is a 95% prediction interval over tasks, taken on the log scale since costs are skewed.
    """
    from scipy.stats import t

    by_task: dict[str, list[float]] = defaultdict(list)
    for task_id, cost in pilot:
        by_task[task_id].append(cost)
    means = {task_id: fmean(costs) for task_id, costs in by_task.items()}
    mean = fmean(means.values())
    likely = sum(means.get(task_id, mean) for task_id in to_do)
    factor = _WIDEST_FACTOR
    if len(means) > 1 and likely:
        variation = max(stdev(means.values()) / mean, _LEAST_VARIATION)
        error = variation * math.sqrt(1 / len(means) + 1 / len(set(to_do)))
        factor = min(factor, math.exp(t.ppf(0.975, len(means) - 1) * error))
    return Projection(*(max(0, cost - paid_usd) for cost in (likely / factor, likely * factor, likely)))
