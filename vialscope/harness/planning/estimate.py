"""What the rest of a plan will cost: projected from the attempts that a run has finished, or else guessed."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import NamedTuple

from vialscope.formatting import dollars
from vialscope.harness.planning.model_choice import choose_judge
from vialscope.harness.planning.plan import ArmPlan, Plan, PlannedAttempt, arms_of, solvers_of
from vialscope.harness.planning.prices import price_book
from vialscope.harness.planning.resume import attempts_to_do
from vialscope.harness.voting import (
    FEWEST_VOTES,
    direct_arm_of,
    max_votes,
    rollouts_counted,
    vote_count,
)
from vialscope.models.metering.billing import Billing
from vialscope.records import DIRECT, LOOP, STAND_IN, VOTE, Arm, Price, Usage
from vialscope.store.results import load_run
from vialscope.store.store import Store

Range = tuple[float, float]
PREFLIGHT = "preflight"  # the name of its row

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
# Guesses at what a new arm costs, low and high. Tiles hold up to five times the image's pixels again.
_TIMES_ITS_BASE = (1 / 3, 3)
_TIMES_DIRECT = (1, 6)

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


class CostRow(NamedTuple):
    name: str
    to_do: int
    measured: int  # the finished attempts that the cost is projected from
    cost: Projection | None  # None is unpriced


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
    return _cost_range(_VERDICT, price)


def _cost_range(usages: tuple[Usage, Usage], price: Price) -> Range:
    return price.cost(usages[0]), price.cost(usages[1])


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


def cost_rows(plan: Plan, store: Store | None) -> list[CostRow]:
    """A row for each arm, then the judge's and the preflight's."""
    estimator = _Estimator(plan, store)
    arm_rows, judge_rows = map(estimator.arm_row, plan.arms), list(estimator.judge_rows())
    return [*arm_rows, *judge_rows, *estimator.preflight_rows(tries_judge=bool(judge_rows))]


def total_cost(rows: Sequence[CostRow], spent: float) -> Projection:
    costs = [row.cost for row in rows if row.cost and row.to_do]
    return Projection(
        spent + sum(cost.low for cost in costs),
        spent + sum(cost.high for cost in costs),
        spent + sum(cost.likely for cost in costs),
    )


def cost_in_words(plan: Plan, store: Store) -> str:
    rows = [row for row in cost_rows(plan, store) if row.to_do]
    if not rows:
        return "It will cost nothing."
    total, unpriced = total_cost(rows, 0), ", ".join(row.name for row in rows if row.cost is None)
    if not any(row.cost for row in rows):
        return f"It will cost an unknown sum, with no price for {unpriced}."
    amount = f"about {dollars(total.likely)} ({dollars(total.low)} to {dollars(total.high)})"
    return f"It will cost {amount} with all else that this command has to do" + (
        f", plus {unpriced}, which has no price." if unpriced else "."
    )


class _Estimator:
    def __init__(self, plan: Plan, store: Store | None) -> None:
        self._plan, self._store = plan, store
        self._prices = price_book(plan.experiment, store)
        self._judge = choose_judge(plan.experiment.judge, store, plan.solvers)
        self._spends = attempt_spends(store, self._judge.model if self._judge else None) if store else []
        self._stored_arms = store.arms() if store else {}
        self._to_do = list(attempts_to_do(store, plan))

    def arm_row(self, arm_plan: ArmPlan) -> CostRow:
        arm, billing = arm_plan.arm, Billing(arm_plan.spec, self._prices)
        to_do = [planned for planned in self._to_do if planned.arm_plan is arm_plan]
        if arm.base == VOTE:
            return self._vote_row(arm, to_do, billing)
        task_ids = [planned.task.id for planned in to_do]
        if billing.cost_is_known and (pilot := self._pilot([arm.name])):
            begun = (one for one in self._spends if one.arm == arm.name and not one.is_finished)
            paid = sum(one.solver_usd for one in begun if one.task_id in task_ids)
            return CostRow(arm.name, len(to_do), len(pilot), project(pilot, task_ids, paid))
        bases = [
            one.name for one in self._stored_arms.values() if (one.label, one.agent) == (arm.label, arm.base)
        ]
        if billing.cost_is_known and (pilot := self._pilot(bases)):
            base = project(pilot, task_ids)
            least, most = _TIMES_DIRECT if arm_plan.agent.tiles else _TIMES_ITS_BASE
            return CostRow(arm.name, len(to_do), 0, _guessed(base.low * least, base.high * most))
        price = billing.price()
        guess = _summed([guess_attempt(one, price) for one in to_do]) if price else None
        return CostRow(arm.name, len(to_do), 0, guess)

    def _pilot(self, arms: Sequence[str]) -> list[tuple[str, float]]:
        """The task and cost of each attempt that these arms have finished."""
        return [(one.task_id, one.solver_usd) for one in self._spends if one.arm in arms and one.is_finished]

    def _vote_row(self, vote: Arm, to_do: Sequence[PlannedAttempt], billing: Billing) -> CostRow:
        """It pays only for the rollouts that `direct` neither has nor will have."""
        arms = self._stored_arms | {one.arm.name: one.arm for one in self._plan.arms}
        direct = direct_arm_of(vote, arms.values())
        direct_rollouts = next((one.rollouts for one in self._plan.arms if one.arm is direct), 0)
        pilot = self._pilot([direct.name] if direct else [])
        finished = Counter(task_id for task_id, _ in pilot)
        can_match_loop = {DIRECT, LOOP} <= {arm.agent for arm in arms.values() if arm.label == vote.label}
        known = vote_count(vote, self._store) if self._store else None
        fewest, most = (
            [
                one
                for one in to_do
                for rollout in rollouts_counted(one.rollout, known or count)
                if rollout > max(direct_rollouts, finished[one.task.id])
            ]
            for count in (FEWEST_VOTES if can_match_loop else max_votes(vote), max_votes(vote))
        )
        if pilot and billing.cost_is_known:
            low, high = (project(pilot, [one.task.id for one in calls]) for calls in (fewest, most))
        elif price := billing.price():
            low, high = (_summed([guess_attempt(one, price) for one in calls]) for calls in (fewest, most))
        else:
            return CostRow(vote.name, len(to_do), 0, None)
        cost = Projection(low.low, high.high, _guessed(low.likely, high.likely).likely)
        return CostRow(vote.name, len(to_do), len(pilot), cost)

    def judge_rows(self) -> Iterator[CostRow]:
        if (judge := self._judge) is None:
            return
        name, billing = f"judge: {judge.model}", Billing(judge, self._prices)
        if task_ids := [planned.task.id for planned in self._to_do if planned.task.kind == "open"]:
            open_ids = {task.id for task in self._plan.tasks if task.kind == "open"}
            finished = [one for one in self._spends if one.is_finished and one.task_id in open_ids]
            yield _judge_row(name, task_ids, finished, billing)
        if self._store and (task_ids := _ungraded(self._store, judge.model)):
            # These answers all differ, so none of them shares a verdict.
            judged = [one for one in self._spends if one.judge_usd]
            yield _judge_row(f"{name}, on stored answers", task_ids, judged, billing)

    def preflight_rows(self, tries_judge: bool) -> Iterator[CostRow]:
        """The small calls that try each model first. An unpriced model is named by its own row."""
        solvers = solvers_of(arms_of(self._to_do))
        calls = [spec for spec, uses_tools in solvers for _ in range(2 if uses_tools else 1)]
        calls += [self._judge] * 2 if self._judge and tries_judge else []
        means = "SELECT model, avg(cost_usd) FROM calls WHERE role = 'preflight' GROUP BY model"
        earlier = dict(self._store.query(means).fetchall()) if self._store else {}
        costs = [
            (mean / 2, mean * 2) if (mean := earlier.get(spec.model)) else _cost_range(_PREFLIGHT, price)
            for spec in calls
            if spec.model != STAND_IN and (price := Billing(spec, self._prices).price())
        ]
        if costs:
            yield CostRow(PREFLIGHT, len(costs), 0, _summed(costs))


def _judge_row(name: str, task_ids: list[str], spends: Sequence[AttemptSpend], billing: Billing) -> CostRow:
    pilot = [(one.task_id, one.judge_usd) for one in spends]
    if billing.cost_is_known and any(cost for _, cost in pilot):
        return CostRow(name, len(task_ids), len(pilot), project(pilot, task_ids))
    price = billing.price()
    return CostRow(name, len(task_ids), 0, _summed([guess_verdict(price)] * len(task_ids)) if price else None)


def _ungraded(store: Store, judge: str) -> list[str]:
    """The task of each stored answer that this judge has yet to see."""
    run = load_run(store)
    answers = {(result.attempt.task_id, result.attempt.candidate) for result in run.results}
    unseen = answers - run.verdicts.get(judge, {}).keys()
    return [task_id for task_id, candidate in unseen if candidate and run.tasks[task_id].kind == "open"]


def _guessed(low: float, high: float) -> Projection:
    """Costs are skewed, so the likely one is the middle of the range on the log scale."""
    return Projection(low, high, math.sqrt(low * high) or high / 2)


def _summed(guesses: Sequence[Range]) -> Projection:
    return _guessed(sum(low for low, _ in guesses), sum(high for _, high in guesses))
