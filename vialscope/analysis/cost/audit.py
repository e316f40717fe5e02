"""Where every token and dollar of a run went. These records are the audit's JSON."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from pydantic import JsonValue

from vialscope.analysis.cost.ledger import InputOrigins, Tally, TokenBreakdown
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
from vialscope.analysis.study import unique_names, with_reused_spend
from vialscope.formatting import Bound
from vialscope.records import IMPORTED, Arm, Attempt, Call, Price, Record, Result, RunData, SelfReport, Spend
from vialscope.store.results import read_run
from vialscope.store.store import Store
from vialscope.store.unfinished import with_activity

_MOST_EXPENSIVE = 3


class Spread(Record):
    median: float
    p95: float


class AuditedAttempt(Total):
    id: str
    task_id: str
    turns: int
    correct: bool | None  # None where it is unscored or abandoned
    abandoned: bool


class SelfReportGap(Record):
    """Over the scored attempts in which the program reported this figure."""

    attempts: int
    reported: float
    metered: float | None
    gap: float | None  # reported minus metered
    metered_bound: Bound | None


class ArmAudit(TokenBreakdown):
    """The solver calls of the arm's scored attempts. The rest of its spend stands beside them."""

    arm: str
    model: str
    agent: str
    variant: str
    scored: int
    right: int
    with_reused: Total  # for a vote, also the direct rollouts that it counts; the next three go by this
    cost_per_correct: float | None
    cost_per_attempt: Spread | None
    tokens_per_attempt: Spread | None
    dearest: list[AuditedAttempt]  # the most expensive, scored or not
    estimated_input: dict[str, int] | None
    self_report: dict[str, SelfReportGap]
    unscored: Total
    abandoned: Total


class CallsAtPrice(Total):
    """The calls to one model at one price. A model has several where its tier or its price changed."""

    model: str
    price: Price | None


class Audit(Record):
    run: str
    runs: dict[str, Total]
    total: TokenBreakdown
    shared_calls: int  # in more than one of the runs, and counted once in the total
    spend: dict[str, TokenBreakdown]  # by purpose; these add up to the total
    arms: list[ArmAudit]
    rates: list[CallsAtPrice]
    repriced: list[str]  # models whose prices came from --prices

    @property
    def scored_arms(self) -> list[ArmAudit]:
        return [arm for arm in self.arms if arm.scored]


def audit_runs(
    stores: Sequence[Store], prices: Mapping[str, JsonValue] | None = None, verdicts: str | None = None
) -> Audit:
    """`prices` is a prices file's content. A live run is read at one moment, so that the parts add up."""
    changed = new_prices(prices, stores)
    totals = _Totals()
    audited = []
    for store in stores:
        with store.transaction():
            run = read_run(store, verdicts, with_sent=False)
            abandoned = [with_activity(store, attempt) for attempt in store.attempts(abandoned=True)]
            audited.append((run.name, *_audit_run(run, repriced(store.calls(), changed), abandoned, totals)))
    names = unique_names(name for name, _, _ in audited)
    uses = Counter(arm.arm for _, _, arms in audited for arm in arms)
    return Audit(
        run=", ".join(names),
        runs={name: total for name, (_, total, _) in zip(names, audited, strict=True)},
        total=totals.whole.breakdown(),
        shared_calls=totals.shared_calls,
        spend={purpose: tally.breakdown() for purpose, tally in totals.by_purpose.items()},
        arms=[
            arm.replace(arm=f"{name}/{arm.arm}") if uses[arm.arm] > 1 else arm
            for name, (_, _, arms) in zip(names, audited, strict=True)
            for arm in arms
        ],
        rates=[
            CallsAtPrice(model=model, price=price, **dict(total_of(tally.spend())))
            for (model, price), tally in sorted(totals.by_rate.items(), key=lambda entry: entry[0][0])
        ],
        repriced=list(changed),
    )


class _Totals:
    """Over all the runs. A call that two folders hold, since one began as a copy, was paid for once."""

    def __init__(self) -> None:
        self.whole = Tally()
        self.by_purpose: dict[str, Tally] = defaultdict(Tally)
        self.by_rate: dict[tuple[str, Price | None], Tally] = defaultdict(Tally)
        self.shared_calls = 0
        self._earlier_runs: set[tuple[float, str, str]] = set()
        self._this_run: set[tuple[float, str, str]] = set()

    def begin_run(self) -> None:
        self._earlier_runs |= self._this_run

    def add(self, call: Call, tally: Tally, purpose: str) -> None:
        if (key := (call.started_at, call.model, call.role)) in self._earlier_runs:
            self.shared_calls += 1
            return
        self._this_run.add(key)
        self.whole += tally
        self.by_purpose[purpose] += tally
        if call.price or call.is_unpriced or call.cost_usd:
            self.by_rate[call.model, call.price] += tally


def _audit_run(
    run: RunData, calls: Iterable[Call], abandoned: Sequence[Attempt], totals: _Totals
) -> tuple[Total, list[ArmAudit]]:
    purposes: dict[str | None, tuple[str, str]] = {each.id: (each.arm, "abandoned") for each in abandoned}
    for result in run.results:
        purposes[result.attempt.id] = (result.attempt.arm, "unscored" if result.correct is None else "scored")
    by_arm: dict[str, dict[str, Tally]] = defaultdict(lambda: defaultdict(Tally))  # and by purpose
    by_attempt: dict[str | None, Tally] = defaultdict(Tally)
    origins: dict[str, InputOrigins] = defaultdict(InputOrigins)
    overhead = Tally()
    totals.begin_run()
    for call in calls:
        tally = Tally.of(call)
        if call.role != "solver":
            totals.add(call, tally, call.role)
            overhead += tally
            continue
        arm, purpose = purposes.get(call.attempt_id, ("", "unscored"))
        totals.add(call, tally, purpose)
        by_arm[arm][purpose] += tally
        by_attempt[call.attempt_id] += tally
        if purpose == "scored":
            origins[arm].add(call)
    results = defaultdict(list)
    for result in [*run.results, *(Result(attempt, None, Spend()) for attempt in abandoned)]:
        spend = result.spend if result.attempt.imported else by_attempt[result.attempt.id].spend()
        results[result.attempt.arm].append(replace(result, spend=spend))
    current = [each for own in results.values() for each in own if not each.attempt.abandoned]
    with_reused = {each.attempt.id: each.spend for each in with_reused_spend(replace(run, results=current))}
    arms = [
        _arm_audit(arm, results[name], by_arm[name], origins[name], with_reused)
        for name, arm in run.arms.items()
    ]
    return total_of(sum([*by_attempt.values(), overhead], Tally()).spend()), arms


def _arm_audit(
    arm: Arm,
    results: Sequence[Result],
    by_purpose: Mapping[str, Tally],
    origins: InputOrigins,
    with_reused: Mapping[str, Spend],
) -> ArmAudit:
    scored = [result for result in results if result.correct is not None and not result.attempt.abandoned]
    metered = by_purpose["scored"].breakdown()
    is_imported = arm.agent == IMPORTED
    spends = [with_reused[result.attempt.id] for result in scored]
    spend = add_up(spends)
    right = sum(bool(result.correct) for result in scored)
    tokens = [each.input_tokens + each.output_tokens for each in spends]
    by_cost = sorted(
        (result for result in results if result.spend.calls and not is_imported),
        key=lambda result: (-result.spend.cost_usd, -(tokens_of(result.spend) or 0)),
    )
    return ArmAudit(
        **dict(total_of(spend) if is_imported else metered),  # imported answers give only sums
        arm=arm.name,
        model=arm.model,
        agent=arm.agent,
        variant=arm.variant,
        scored=len(scored),
        right=right,
        with_reused=total_of(spend),
        cost_per_correct=ratio(cost_of(spend), right),
        cost_per_attempt=_spread([each.cost_usd for each in spends]) if spend.cost_is_known else None,
        tokens_per_attempt=None if tokens_of(spend) is None else _spread(tokens),
        dearest=[_attempt_spend(result) for result in by_cost[:_MOST_EXPENSIVE]],
        estimated_input=None
        if is_imported or metered.input_tokens is None
        else origins.rounded(metered.input_tokens),
        self_report={name: gap for name in SelfReport.model_fields if (gap := _gap(scored, name))},
        unscored=total_of(by_purpose["unscored"].spend()),
        abandoned=total_of(by_purpose["abandoned"].spend()),
    )


def _spread(values: Sequence[float]) -> Spread | None:
    if not values:
        return None
    median, p95 = np.quantile(values, [0.5, 0.95])
    return Spread(median=median, p95=p95)


def _attempt_spend(result: Result) -> AuditedAttempt:
    attempt = result.attempt
    return AuditedAttempt(
        **dict(total_of(result.spend)),
        id=attempt.id,
        task_id=attempt.task_id,
        turns=attempt.activity.turns,
        correct=None if attempt.abandoned else result.correct,
        abandoned=attempt.abandoned,
    )


def _gap(scored: Sequence[Result], figure: str) -> SelfReportGap | None:
    claims = [
        (claim, result.spend)
        for result in scored
        if (claim := getattr(result.attempt.self_report, figure, None)) is not None
    ]
    if not claims:
        return None
    # A program's figure is untrusted, and could be more than a float holds.
    reported = sum(float(max(-1e18, min(claim, 1e18))) for claim, _ in claims)
    spend = add_up(spend for _, spend in claims)
    metered = getattr(total_of(spend), figure)
    return SelfReportGap(
        attempts=len(claims),
        reported=reported,
        metered=metered,
        gap=None if metered is None else reported - metered,
        metered_bound=cost_bound(spend) if figure == "cost_usd" else tokens_bound(spend),
    )
