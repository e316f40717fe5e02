"""Two arms side by side, on the tasks that both have scored."""

from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from vialscope.analysis.cost.money import add_up, cost_bound, ratio, ratio_bound, tokens_bound
from vialscope.analysis.metrics.settings_sent import differences
from vialscope.analysis.metrics.what_if import routings
from vialscope.analysis.report.schema import ArmReport, Cheapest, Comparison, Effect, Outcomes, OutcomeShares
from vialscope.analysis.statistics import paired_test
from vialscope.analysis.study import Rollouts, Study, StudyArm, accuracy_of
from vialscope.records import Spend

_LEAST_SCORED = 0.9  # of an arm's tasks; with few of them, it could be told from nothing
_OUTCOMES: dict[tuple[bool | None, bool | None], str] = {
    (True, True): "right_both",
    (True, False): "rescued",
    (False, True): "broken",
    (False, False): "wrong_both",
}


def outcome_of(ours: Rollouts, baseline: Rollouts) -> str:
    return _OUTCOMES.get((ours.mostly_right, baseline.mostly_right), "tied")


def outcome_shares(ours: Rollouts, baseline: Rollouts) -> dict[str, float]:
    """A task that goes from 1 of 2 right to 2 of 2 is half rescued, and half right both ways."""
    return {
        "right_both": min(ours.rate, baseline.rate),
        "rescued": max(0, ours.rate - baseline.rate),
        "broken": max(0, baseline.rate - ours.rate),
        "wrong_both": 1 - max(ours.rate, baseline.rate),
    }


def effect_of(differences: Sequence[float], clusters: Sequence[int]) -> Effect:
    test = paired_test(differences, clusters)
    return Effect(delta=test.delta, ci95=test.ci95, p_value=test.p_value)


def _kind(arm: StudyArm, baseline: StudyArm) -> Literal["tools", "no_tools", "variant", "other"]:
    if arm.is_tool_use_of(baseline):
        return "tools" if arm.arm.has_tools else "no_tools"
    return "variant" if arm.is_variant_of(baseline) else "other"


def compare(arm: StudyArm, baseline: StudyArm) -> Comparison:
    pairs = arm.paired_with(baseline)
    ours, theirs = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    outcomes: dict[str, list[str]] = {name: [] for name in Outcomes.model_fields}
    for pair in pairs:
        outcomes[outcome_of(*pair)].append(pair[0].task.id)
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
    spend, tokens, cost = _spend_per_attempt(ours)
    baseline_spend, baseline_tokens, baseline_cost = _spend_per_attempt(theirs)
    return unmeasured.replace(
        accuracy=accuracy_of(ours),
        baseline_accuracy=accuracy_of(theirs),
        delta=test.delta,
        ci95=test.ci95,
        p_value=test.p_value,
        detectable_delta=test.detectable,
        outcome_shares=OutcomeShares(**{name: fmean(each[name] for each in shares) for name in shares[0]}),
        tokens_per_attempt=tokens,
        tokens_bound=tokens_bound(spend),
        baseline_tokens_per_attempt=baseline_tokens,
        baseline_tokens_bound=tokens_bound(baseline_spend),
        token_ratio=ratio(tokens, baseline_tokens),
        token_ratio_bound=ratio_bound(tokens_bound(spend), tokens_bound(baseline_spend)),
        cost_per_attempt=cost,
        cost_bound=cost_bound(spend),
        baseline_cost_per_attempt=baseline_cost,
        baseline_cost_bound=cost_bound(baseline_spend),
        cost_ratio=ratio(cost, baseline_cost),
        cost_ratio_bound=ratio_bound(cost_bound(spend), cost_bound(baseline_spend)),
        routing=routings(arm, baseline) if kind == "tools" else [],
    )


def cheapest_as_good(rivals: Sequence[ArmReport], study: Study) -> Cheapest | None:
    """`rivals` were asked the same tasks."""
    ranked = [
        (arm.cost_per_attempt, round(arm.accuracy, 12), study.arms[arm.arm])
        for arm in rivals
        if arm.cost_per_attempt is not None
        and arm.accuracy is not None
        and len(study.arms[arm.arm].scored_tasks) >= _LEAST_SCORED * arm.tasks
    ]
    ranked.sort(key=lambda each: (each[0], -each[1]))
    if len(ranked) < 2 or not ranked[-1][0]:
        return None
    best = max(ranked, key=lambda each: each[1])[2]
    for _, _, arm in ranked:
        if arm is best:
            break
        found = compare(arm, best)
        if found.ci95 and found.ci95[1] >= 0:
            difference = Effect(delta=found.delta, ci95=found.ci95, p_value=found.p_value)
            return Cheapest(arm=arm.name, best=best.name, difference=difference, cost_ratio=found.cost_ratio)
    return Cheapest(arm=best.name, best=best.name, difference=None, cost_ratio=1)


def _spend_per_attempt(tasks: Sequence[Rollouts]) -> tuple[Spend, float | None, float | None]:
    """The spend, and the tokens and cost an attempt with every task weighing the same, as in the accuracy."""
    spend = add_up(result.spend for task in tasks for result in task.scored)
    return (
        spend,
        fmean(task.mean_tokens for task in tasks) if spend.tokens_are_known else None,
        fmean(task.mean_cost for task in tasks) if spend.cost_is_known else None,
    )
