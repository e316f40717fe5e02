"""What is left of a plan will cost, arm by arm."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vialscope.formatting import dollars
from vialscope.harness.planning.estimate import (
    AttemptSpend,
    Projection,
    Range,
    attempt_spends,
    guess_attempt,
    guess_preflight,
    guess_verdict,
    guessed,
    project,
)
from vialscope.harness.planning.model_setup import choose_judge, price_book
from vialscope.harness.planning.plan import ArmPlan, Plan, PlannedAttempt
from vialscope.harness.planning.resume import attempts_to_do
from vialscope.harness.planning.votes import (
    FEWEST_VOTES,
    direct_arm_of,
    max_votes,
    rollouts_counted,
    votes_of,
)
from vialscope.models.metering.billing import Billing
from vialscope.models.spec import ModelSpec
from vialscope.records import DIRECT, LOOP, STAND_IN, VOTE
from vialscope.store.results import load_run
from vialscope.store.store import Store

# Guesses at what a new arm costs, low and high. Tiles hold up to five times the image's pixels again.
_TIMES_ITS_BASE = (1 / 3, 3)
_TIMES_DIRECT = (1, 6)

PREFLIGHT = "preflight"


class CostRow(NamedTuple):
    name: str
    to_do: int
    measured: int  # the finished attempts that the cost is projected from
    cost: Projection | None  # None is unpriced


def cost_rows(plan: Plan, store: Store | None) -> list[CostRow]:
    judge = choose_judge(plan.experiment.judge, store, plan.solvers)
    rows = list(_arm_and_judge_rows(plan, store, judge))
    arms = [arm_plan for arm_plan, row in zip(plan.arms, rows, strict=False) if row.to_do]
    with_tools = {one.arm.label for one in arms if one.agent.in_sandbox}
    specs = {one.arm.label: one.spec for one in arms}
    calls = [spec for label, spec in specs.items() for _ in range(2 if label in with_tools else 1)]
    calls += [judge, judge] if judge and rows[len(plan.arms) :] else []
    return [*rows, *_preflight_row(calls, plan, store)]


def _preflight_row(calls: Sequence[ModelSpec], plan: Plan, store: Store | None) -> Iterator[CostRow]:
    """The small calls that try each model first. An unpriced model is named by its own row."""
    prices = price_book(plan.experiment.prices, store)
    means = "SELECT model, avg(cost_usd) FROM calls WHERE role = 'preflight' GROUP BY model"
    earlier = dict(store.query(means).fetchall()) if store else {}
    costs = [
        (mean / 2, mean * 2) if (mean := earlier.get(spec.model)) else guess_preflight(price)
        for spec in calls
        if spec.model != STAND_IN and (price := Billing(spec, prices).price())
    ]
    if costs:
        yield CostRow(PREFLIGHT, len(costs), 0, _added(costs))


def _arm_and_judge_rows(plan: Plan, store: Store | None, judge: ModelSpec | None) -> Iterator[CostRow]:
    prices = price_book(plan.experiment.prices, store)
    spends = attempt_spends(store, judge.model if judge else None) if store else []
    to_do = list(attempts_to_do(store, plan))
    for arm_plan in plan.arms:
        name, billing = arm_plan.arm.name, Billing(arm_plan.spec, prices)
        own = [planned for planned in to_do if planned.arm_plan is arm_plan]
        pilot = [(one.task_id, one.solver_usd) for one in spends if one.arm == name and one.is_finished]
        if arm_plan.arm.base == VOTE:
            yield _vote_row(own, arm_plan, plan, store, spends, billing)
        elif pilot and billing.cost_is_known:
            task_ids = [planned.task.id for planned in own]
            begun = (one for one in spends if one.arm == name and not one.is_finished)
            paid = sum(one.solver_usd for one in begun if one.task_id in task_ids)
            yield CostRow(name, len(own), len(pilot), project(pilot, task_ids, paid))
        elif billing.cost_is_known and store and (like := _pilot_of_base(arm_plan, store, spends)):
            base = project(like, [planned.task.id for planned in own])
            least, most = _TIMES_DIRECT if arm_plan.agent.tiles else _TIMES_ITS_BASE
            yield CostRow(name, len(own), 0, guessed(base.low * least, base.high * most))
        else:
            price = billing.price()
            yield CostRow(
                name, len(own), 0, _added([guess_attempt(one, price) for one in own]) if price else None
            )

    if judge is None:
        return
    name, billing = f"judge: {judge.model}", Billing(judge, prices)
    if task_ids := [planned.task.id for planned in to_do if planned.task.kind == "open"]:
        open_ids = {task.id for task in plan.tasks if task.kind == "open"}
        finished = [one for one in spends if one.is_finished and one.task_id in open_ids]
        yield _judge_row(name, task_ids, finished, billing)
    if store and (task_ids := _ungraded(store, judge.model)):
        judged = [one for one in spends if one.judge_usd]  # these answers differ, so none shares a verdict
        yield _judge_row(f"{name}, on stored answers", task_ids, judged, billing)


def _judge_row(name: str, task_ids: list[str], spends: Sequence[AttemptSpend], billing: Billing) -> CostRow:
    pilot = [(one.task_id, one.judge_usd) for one in spends]
    if billing.cost_is_known and any(cost for _, cost in pilot):
        return CostRow(name, len(task_ids), len(pilot), project(pilot, task_ids))
    price = billing.price()
    return CostRow(name, len(task_ids), 0, _added([guess_verdict(price)] * len(task_ids)) if price else None)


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


def _ungraded(store: Store, judge: str) -> list[str]:
    """The task of each stored answer that this judge has yet to see."""
    run = load_run(store)
    answers = {(result.attempt.task_id, result.attempt.candidate) for result in run.results}
    unseen = answers - run.verdicts.get(judge, {}).keys()
    return [task_id for task_id, candidate in unseen if candidate and run.tasks[task_id].kind == "open"]


def _pilot_of_base(
    arm_plan: ArmPlan, store: Store, spends: Sequence[AttemptSpend]
) -> list[tuple[str, float]]:
    new = arm_plan.arm
    bases = {name for name, arm in store.arms().items() if (arm.label, arm.agent) == (new.label, new.base)}
    return [(one.task_id, one.solver_usd) for one in spends if one.arm in bases and one.is_finished]


def _vote_row(
    own: Sequence[PlannedAttempt],
    vote: ArmPlan,
    plan: Plan,
    store: Store | None,
    spends: Sequence[AttemptSpend],
    billing: Billing,
) -> CostRow:
    """It pays only for the rollouts that `direct` neither has nor will have."""
    arms = {**(store.arms() if store else {}), **{one.arm.name: one.arm for one in plan.arms}}
    direct = direct_arm_of(vote.arm, arms.values())
    planned = next((one.rollouts for one in plan.arms if one.arm is direct), 0)
    finished = [one for one in spends if direct and one.arm == direct.name and one.is_finished]
    had = Counter(one.task_id for one in finished)
    votes = votes_of(vote.arm, store) if store else None
    may_match = {DIRECT, LOOP} <= {arm.agent for arm in arms.values() if arm.label == vote.arm.label}
    counts = (
        (votes, votes) if votes else (FEWEST_VOTES if may_match else max_votes(vote.arm), max_votes(vote.arm))
    )
    fewest, most = (
        [
            one
            for one in own
            for rollout in rollouts_counted(one.rollout, count)
            if rollout > max(planned, had[one.task.id])
        ]
        for count in counts
    )
    if finished and billing.cost_is_known:
        pilot = [(one.task_id, one.solver_usd) for one in finished]
        low, high = (project(pilot, [one.task.id for one in calls]) for calls in (fewest, most))
        return CostRow(vote.arm.name, len(own), len(pilot), _between(low, high))
    if (price := billing.price()) is None:
        return CostRow(vote.arm.name, len(own), 0, None)
    low, high = (_added([guess_attempt(one, price) for one in calls]) for calls in (fewest, most))
    return CostRow(vote.arm.name, len(own), 0, _between(low, high))


def _between(fewest: Projection, most: Projection) -> Projection:
    return Projection(fewest.low, most.high, guessed(fewest.likely, most.likely).likely)


def _added(guesses: Sequence[Range]) -> Projection:
    return guessed(sum(low for low, _ in guesses), sum(high for _, high in guesses))


def total_cost(rows: Sequence[CostRow], spent: float) -> Projection:
    costs = [row.cost for row in rows if row.cost and row.to_do]
    return Projection(
        spent + sum(cost.low for cost in costs),
        spent + sum(cost.high for cost in costs),
        spent + sum(cost.likely for cost in costs),
    )
