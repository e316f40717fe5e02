"""Two arms side by side, on the tasks that both have scored."""

from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from pydantic import Field

from vialscope.analysis.cost.money import add_up, cost_bound, ratio, ratio_bound, tokens_bound
from vialscope.analysis.metrics.settings_sent import differences
from vialscope.analysis.metrics.what_if import Routing, routings
from vialscope.analysis.statistics import Interval, paired_test
from vialscope.analysis.study import StudyArm, TaskResults, accuracy_of
from vialscope.formatting import Bound
from vialscope.records import Record

ComparisonKind = Literal["tools", "no_tools", "variant", "other"]

_OUTCOMES: dict[tuple[bool | None, bool | None], str] = {
    (True, True): "right_both",
    (True, False): "rescued",
    (False, True): "broken",
    (False, False): "wrong_both",
}


class Outcomes(Record):
    """Task ids, by the majority of their rollouts in each arm."""

    right_both: list[str]
    rescued: list[str]
    broken: list[str]
    wrong_both: list[str]
    tied: list[str]  # an arm had as many rollouts right as wrong


class OutcomeShares(Record):
    """Of the tasks, each split by its two accuracies. Rescued less broken is the difference in accuracy."""

    right_both: float
    rescued: float
    broken: float
    wrong_both: float


class MeanSpend(Record):
    """Of an attempt, with every task weighing the same, as in the accuracy."""

    tokens: float | None = None
    tokens_bound: Bound | None = None
    cost: float | None = None
    cost_bound: Bound | None = None


class Comparison(Record):
    """Every figure is over the tasks that both arms have scored."""

    arm: str
    baseline: str
    kind: ComparisonKind = Field(exclude=True)
    tasks: int
    accuracy: float | None = None
    baseline_accuracy: float | None = None
    delta: float | None = None
    ci95: Interval | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    detectable_delta: float | None = None
    spend: MeanSpend = Field(default=MeanSpend(), exclude=True)
    baseline_spend: MeanSpend = Field(default=MeanSpend(), exclude=True)
    token_ratio: float | None = None
    token_ratio_bound: Bound | None = None
    cost_ratio: float | None = None
    cost_ratio_bound: Bound | None = None
    sent_differently: list[str] = []
    outcomes: Outcomes
    outcome_shares: OutcomeShares | None = None
    routing: list[Routing] = []


def outcome_shares(ours: TaskResults, baseline: TaskResults) -> dict[str, float]:
    """A task that goes from 1 of 2 right to 2 of 2 is half rescued, and half right both ways."""
    return {
        "right_both": min(ours.rate, baseline.rate),
        "rescued": max(0, ours.rate - baseline.rate),
        "broken": max(0, baseline.rate - ours.rate),
        "wrong_both": 1 - max(ours.rate, baseline.rate),
    }


def _kind(arm: StudyArm, baseline: StudyArm) -> ComparisonKind:
    if arm.is_tool_use_of(baseline):
        return "tools" if arm.arm.has_tools else "no_tools"
    return "variant" if arm.is_variant_of(baseline) else "other"


def compare(arm: StudyArm, baseline: StudyArm) -> Comparison:
    pairs = arm.paired_with(baseline)
    ours, theirs = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    outcomes: dict[str, list[str]] = {name: [] for name in Outcomes.model_fields}
    for one, other in pairs:
        outcomes[_OUTCOMES.get((one.mostly_right, other.mostly_right), "tied")].append(one.task.id)
    kind = _kind(arm, baseline)
    unmeasured = Comparison(
        arm=arm.name,
        baseline=baseline.name,
        kind=kind,
        tasks=len(pairs),
        sent_differently=differences(arm.sent, baseline.sent),
        outcomes=Outcomes(**outcomes),
    )
    if not pairs:
        return unmeasured
    test = paired_test([one.rate - other.rate for one, other in pairs], [task.cluster for task in ours])
    shares = [outcome_shares(*pair) for pair in pairs]
    spend, base = _mean_spend(ours), _mean_spend(theirs)
    return unmeasured.replace(
        accuracy=accuracy_of(ours),
        baseline_accuracy=accuracy_of(theirs),
        delta=test.delta,
        ci95=test.ci95,
        p_value=test.p_value,
        detectable_delta=test.detectable,
        outcome_shares=OutcomeShares(**{name: fmean(each[name] for each in shares) for name in shares[0]}),
        spend=spend,
        baseline_spend=base,
        token_ratio=ratio(spend.tokens, base.tokens),
        token_ratio_bound=ratio_bound(spend.tokens_bound, base.tokens_bound),
        cost_ratio=ratio(spend.cost, base.cost),
        cost_ratio_bound=ratio_bound(spend.cost_bound, base.cost_bound),
        routing=routings(arm, baseline) if kind == "tools" else [],
    )


def _mean_spend(tasks: Sequence[TaskResults]) -> MeanSpend:
    spend = add_up(result.spend for task in tasks for result in task.scored)
    return MeanSpend(
        tokens=fmean(task.mean_tokens for task in tasks) if spend.tokens_are_known else None,
        tokens_bound=tokens_bound(spend),
        cost=fmean(task.mean_cost for task in tasks) if spend.cost_is_known else None,
        cost_bound=cost_bound(spend),
    )
