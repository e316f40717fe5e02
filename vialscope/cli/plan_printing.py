"""What `run --dry-run` prints."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.box import SIMPLE_HEAD
from rich.table import Column, Table

from vialscope.formatting import counted
from vialscope.harness.planning.estimate import (
    AttemptSpend,
    Projection,
    Range,
    attempt_spends,
    guess_attempt,
    guess_verdict,
    project,
)
from vialscope.harness.planning.experiment import Experiment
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
from vialscope.harness.running.display import displayed
from vialscope.harness.running.orchestrate import checked_plan, earlier_run
from vialscope.harness.running.progress import Progress
from vialscope.models.metering.billing import Billing
from vialscope.records import DIRECT, LOOP, VOTE
from vialscope.store.folder import refuse_other_files
from vialscope.store.store import Store
from vialscope.terminal import console, plain


class _CostRow(NamedTuple):
    name: str
    to_do: int
    measured: int  # the finished attempts that the cost is projected from
    cost: Projection | None  # None is unpriced


def print_plan(experiment: Experiment) -> None:
    refuse_other_files(experiment.output)
    progress = Progress()
    with displayed(progress), checked_plan(experiment, progress) as plan, earlier_run(experiment) as store:
        rows = list(_rows(plan, store))
        spent = store.budget_used() if store else 0

    figures = (Column(name, justify="right", no_wrap=True) for name in ("To do", "Likely cost", "Range"))
    table = Table(Column("Arm", overflow="fold"), *figures, "Going by", box=SIMPLE_HEAD)
    for row in rows:
        basis = counted(row.measured, "attempt") if row.measured else "a guess"
        table.add_row(
            plain(row.name), f"{row.to_do:,}", *_cells([row]), basis if row.cost and row.to_do else ""
        )
    table.add_row("Total", "", *_cells(rows), style="bold")
    if spent:
        table.add_row("Spent so far", "", f"${spent:,.2f}")
        table.add_row("Whole study", "", *_cells(rows, spent), style="bold")

    out = console()
    out.print(plain(f"{plan.size_in_words}, from {plan.origin} into {experiment.output}"), soft_wrap=True)
    out.print(table)
    if any(arm_plan.agent.in_sandbox for arm_plan in plan.arms):
        out.print(plain(f"Sandbox: {experiment.sandbox}."))
    out.print(_on_budget(experiment.max_cost, _total(rows, spent)))
    if any(row.to_do and not row.measured for row in rows):
        out.print(
            "A guess is rough. After a pilot with --limit 10 -k 1, this goes by the pilot's real spend."
        )
    out.print("Nothing was called.")


def _rows(plan: Plan, store: Store | None) -> Iterator[_CostRow]:
    prices = price_book(plan.experiment.prices, store)
    judge = choose_judge(plan.experiment.judge, store, plan.solvers)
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
            yield _CostRow(name, len(own), len(pilot), project(pilot, task_ids, paid))
        else:
            price = billing.price()
            yield _CostRow(name, len(own), 0, price and _added([guess_attempt(one, price) for one in own]))

    if judge and (task_ids := [planned.task.id for planned in to_do if planned.task.kind == "open"]):
        name, billing = f"judge: {judge.model}", Billing(judge, prices)
        open_ids = {task.id for task in plan.tasks if task.kind == "open"}
        pilot = [
            (one.task_id, one.judge_usd) for one in spends if one.is_finished and one.task_id in open_ids
        ]
        if billing.cost_is_known and any(cost for _, cost in pilot):
            yield _CostRow(name, len(task_ids), len(pilot), project(pilot, task_ids))
        else:
            price = billing.price()
            yield _CostRow(name, len(task_ids), 0, price and _added([guess_verdict(price)] * len(task_ids)))


def _vote_row(
    own: Sequence[PlannedAttempt],
    vote: ArmPlan,
    plan: Plan,
    store: Store | None,
    spends: Sequence[AttemptSpend],
    billing: Billing,
) -> _CostRow:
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
        cost = Projection(low.low, high.high, high.likely if fewest == most else None)
        return _CostRow(vote.arm.name, len(own), len(pilot), cost)
    if (price := billing.price()) is None:
        return _CostRow(vote.arm.name, len(own), 0, None)
    low, high = (_added([guess_attempt(one, price) for one in calls]) for calls in (fewest, most))
    return _CostRow(vote.arm.name, len(own), 0, Projection(low.low, high.high))


def _added(guesses: Sequence[Range]) -> Projection:
    return Projection(sum(low for low, _ in guesses), sum(high for _, high in guesses))


def _total(rows: Sequence[_CostRow], spent: float) -> Projection:
    costs = [row.cost for row in rows if row.cost and row.to_do]
    likely = [cost.likely for cost in costs if cost.likely is not None]
    return Projection(
        spent + sum(cost.low for cost in costs),
        spent + sum(cost.high for cost in costs),
        spent + sum(likely) if len(likely) == len(costs) else None,
    )


def _cells(rows: Sequence[_CostRow], spent: float = 0) -> tuple[str, str]:
    unpriced = [row for row in rows if row.to_do and not row.cost]
    if len(unpriced) == len(rows):
        return "", "unpriced"
    total = _total(rows, spent)
    return (
        "" if total.likely is None or unpriced else f"${total.likely:,.2f}",
        f"${total.low:,.2f} to ${total.high:,.2f}" + (", plus the unpriced" if unpriced else ""),
    )


def _on_budget(cap: float | None, whole: Projection) -> str:
    if cap is None:
        return "Budget: none."
    if cap < (whole.likely or whole.low):
        return f"Budget: ${cap:,.2f}, too little to finish; raise it with --max-cost."
    return f"Budget: ${cap:,.2f}; the run stops there."
