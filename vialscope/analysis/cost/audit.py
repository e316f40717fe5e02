"""Where every token and dollar of a run went. These records are the audit's JSON."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from pydantic import JsonValue

from vialscope.analysis.cost.ledger import Breakdown, Tally
from vialscope.analysis.cost.money import (
    Total,
    add_up,
    cost_bound,
    cost_of,
    ratio,
    tokens_bound,
    tokens_of,
    total_of,
)
from vialscope.analysis.cost.repricing import new_prices, repriced
from vialscope.formatting import Bound
from vialscope.records import Arm, Attempt, Call, Record, Result, RunData, SelfReport, Spend
from vialscope.store.results import read_run
from vialscope.store.store import Store
from vialscope.store.unfinished import with_activity

_MOST_EXPENSIVE = 3


class Spread(Record):
    median: float
    p95: float


class AttemptSpend(Total):
    id: str
    task_id: str
    turns: int
    correct: bool | None  # None where it is unscored or abandoned
    abandoned: bool


class Gap(Record):
    """Over the scored attempts in which the program reported this figure."""

    attempts: int
    reported: float
    metered: float | None
    gap: float | None  # reported minus metered
    metered_bound: Bound | None


class ArmAudit(Breakdown):
    """The solver calls of the arm's scored attempts. The rest of its spend stands beside them."""

    arm: str
    model: str
    agent: str
    variant: str
    scored: int
    right: int
    cost_per_correct: float | None
    cost_per_attempt: Spread | None
    tokens_per_attempt: Spread | None
    dearest: list[AttemptSpend]  # the most expensive, scored or not
    estimated_input: dict[str, int] | None
    self_report: dict[str, Gap]
    unscored: Total
    abandoned: Total


class Audit(Record):
    run: str
    total: Breakdown
    spend: dict[str, Breakdown]  # by purpose; these add up to the total
    arms: list[ArmAudit]
    repriced: list[str]  # models whose prices came from --prices


def audit_of(
    store: Store, prices: Mapping[str, JsonValue] | None = None, verdicts: str | None = None
) -> Audit:
    """`prices` is a prices file's content. A live run is read at one moment, so that the parts add up."""
    with store.transaction():
        models = (model for (model,) in store.query("SELECT DISTINCT model FROM calls"))
        changed = new_prices(prices, models) if prices else {}
        abandoned = [with_activity(store, attempt) for attempt in store.attempts(abandoned=True)]
        return build_audit(
            read_run(store, verdicts), repriced(store.calls(), changed), abandoned, list(changed)
        )


def build_audit(
    run: RunData, calls: Iterable[Call], abandoned: Sequence[Attempt], repriced_models: Sequence[str] = ()
) -> Audit:
    places: dict[str | None, tuple[str, str]] = {each.id: (each.arm, "abandoned") for each in abandoned}
    for result in run.results:
        places[result.attempt.id] = (result.attempt.arm, "unscored" if result.correct is None else "scored")
    total = Tally()
    by_purpose: dict[str, Tally] = defaultdict(Tally)
    by_arm: dict[tuple[str, str], Tally] = defaultdict(Tally)
    by_attempt: dict[str | None, Spend] = {}
    nothing = Spend()
    for call in calls:
        total.add(call)
        if call.role != "solver":
            by_purpose[call.role].add(call)
            continue
        arm, purpose = places.get(call.attempt_id, ("", "unscored"))
        by_purpose[purpose].add(call)
        by_arm[arm, purpose].add(call)
        by_attempt[call.attempt_id] = _plus(by_attempt.get(call.attempt_id, nothing), call)
    results = defaultdict(list)
    for result in [*run.results, *(Result(attempt, None, nothing) for attempt in abandoned)]:
        results[result.attempt.arm].append(replace(result, spend=by_attempt.get(result.attempt.id, nothing)))
    return Audit(
        run=run.name,
        total=total.breakdown(),
        spend={purpose: tally.breakdown() for purpose, tally in by_purpose.items()},
        arms=[_arm_audit(arm, results[arm.name], by_arm) for arm in run.arms.values()],
        repriced=list(repriced_models),
    )


def _plus(spend: Spend, call: Call) -> Spend:
    return Spend(
        calls=spend.calls + 1,
        input_tokens=spend.input_tokens + (call.usage.input_tokens if call.usage else 0),
        output_tokens=spend.output_tokens + (call.usage.output_tokens if call.usage else 0),
        cost_usd=spend.cost_usd + (call.cost_usd or 0),
        unknown_usage_calls=spend.unknown_usage_calls + call.usage_is_unknown,
        unpriced_calls=spend.unpriced_calls + call.is_unpriced,
    )


def _arm_audit(arm: Arm, results: Sequence[Result], tallies: Mapping[tuple[str, str], Tally]) -> ArmAudit:
    scored = [result for result in results if result.correct is not None and not result.attempt.abandoned]
    tally = tallies[arm.name, "scored"]
    spend = tally.spend()
    right = sum(bool(result.correct) for result in scored)
    tokens = [result.spend.input_tokens + result.spend.output_tokens for result in scored]
    by_cost = sorted(
        (result for result in results if result.spend.calls),
        key=lambda result: (-result.spend.cost_usd, -(tokens_of(result.spend) or 0)),
    )
    return ArmAudit(
        **dict(tally.breakdown()),
        arm=arm.name,
        model=arm.model,
        agent=arm.agent,
        variant=arm.variant,
        scored=len(scored),
        right=right,
        cost_per_correct=ratio(cost_of(spend), right),
        cost_per_attempt=_spread([result.spend.cost_usd for result in scored])
        if spend.cost_is_known
        else None,
        tokens_per_attempt=None if tokens_of(spend) is None else _spread(tokens),
        dearest=[_attempt_spend(result) for result in by_cost[:_MOST_EXPENSIVE]],
        estimated_input=tally.input_origins(),
        self_report={name: gap for name in SelfReport.model_fields if (gap := _gap(scored, name))},
        unscored=total_of(tallies[arm.name, "unscored"].spend()),
        abandoned=total_of(tallies[arm.name, "abandoned"].spend()),
    )


def _spread(values: Sequence[float]) -> Spread | None:
    if not values:
        return None
    median, p95 = np.quantile(values, [0.5, 0.95])
    return Spread(median=median, p95=p95)


def _attempt_spend(result: Result) -> AttemptSpend:
    attempt = result.attempt
    return AttemptSpend(
        **dict(total_of(result.spend)),
        id=attempt.id,
        task_id=attempt.task_id,
        turns=attempt.activity.turns,
        correct=None if attempt.abandoned else result.correct,
        abandoned=attempt.abandoned,
    )


def _gap(scored: Sequence[Result], figure: str) -> Gap | None:
    claims = [
        (claim, result.spend)
        for result in scored
        if (claim := getattr(result.attempt.self_report, figure, None)) is not None
    ]
    if not claims:
        return None
    # A program's word is untrusted, and could be more than a float holds.
    reported = sum(float(max(-1e18, min(claim, 1e18))) for claim, _ in claims)
    spend = add_up(spend for _, spend in claims)
    metered = getattr(total_of(spend), figure)
    return Gap(
        attempts=len(claims),
        reported=reported,
        metered=metered,
        gap=None if metered is None else reported - metered,
        metered_bound=cost_bound(spend) if figure == "cost_usd" else tokens_bound(spend),
    )
