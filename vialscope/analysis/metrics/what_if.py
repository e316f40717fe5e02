"""What cheaper ways of working would have scored and cost, worked out from the stored attempts."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Literal

from vialscope.analysis.cost.money import add_up, cost_bound, cost_is_mostly_known
from vialscope.analysis.metrics.diagnosis import HIGH_CONFIDENCE
from vialscope.analysis.study import StudyArm, TaskResults
from vialscope.formatting import Bound
from vialscope.records import Record, Result

Policy = Literal["disagree", "low_confidence", "either"]

_MOST_CAPS = 10


class CostCap(Record):
    cap_usd: float
    accuracy: float
    cost_per_attempt: float
    stopped: int


class Routing(Record):
    policy: Policy
    accuracy: float
    escalated: float
    cost_per_task: float | None
    cost_bound: Bound | None


def cap_ladder(arms: Iterable[StudyArm]) -> list[float]:
    """Round sums (1, 2, 5, 10...) that span the agents' attempts, up to one that stops none."""
    costs = sorted(
        result.spend.cost_usd
        for arm in arms
        for result in (arm.scored if _can_be_capped(arm) else [])
        if result.spend.cost_usd
    )
    if not costs:
        return []
    cheap, highest = costs[len(costs) // 20], costs[-1]
    powers = range(math.floor(math.log10(cheap)) - 1, math.ceil(math.log10(highest)) + 1)
    steps = [float(f"{step}e{power}") for power in powers for step in (1, 2, 5)]
    first = max(step for step in steps if step < cheap)
    last = min(step for step in steps if step >= highest)
    ladder = [step for step in steps if first <= step <= last]
    return ladder[:: -math.ceil(len(ladder) / _MOST_CAPS)][::-1]


def under_caps(arm: StudyArm, caps: Sequence[float]) -> list[CostCap]:
    """An attempt that cost more than the cap is stopped there, and counts as wrong."""
    if not _can_be_capped(arm):
        return []
    tasks = [
        [(result.spend.cost_usd, bool(result.correct)) for result in rollouts.scored]
        for rollouts in arm.scored_tasks.values()
    ]
    costs = [cost for task in tasks for cost, _ in task]
    return [
        CostCap(
            cap_usd=cap,
            accuracy=fmean(
                [sum(right and cost <= cap for cost, right in task) / len(task) for task in tasks]
            ),
            cost_per_attempt=fmean([min(cost, cap) for cost in costs]),
            stopped=sum(cost > cap for cost in costs),
        )
        for cap in caps
    ]


def _can_be_capped(arm: StudyArm) -> bool:
    return arm.arm.has_tools and bool(arm.spend.cost_usd) and cost_is_mostly_known(arm.spend)


def routings(agent: StudyArm, direct: StudyArm) -> list[Routing]:
    """Ask directly, and call the agent once where the direct replies give cause for doubt."""
    pairs = agent.paired_with(direct)
    policies: list[Policy] = []
    if any(len(task.scored) > 1 for _, task in pairs):
        policies.append("disagree")
    if direct.arm.confidence and pairs:
        policies += ["low_confidence", "either"] if policies else ["low_confidence"]
    return [_route(policy, pairs) for policy in policies]


def escalations(policy: str, direct: TaskResults) -> list[tuple[Sequence[Result], bool]]:
    """The direct rollouts of each case that the policy could meet on a task, and whether they call the agent.

    It reads candidates and confidence only, never a verdict's `correct`.
    """
    if policy == "low_confidence":
        return [([result], _is_unsure(result)) for result in direct.scored]
    answers = {_normalized_answer(result) for result in direct.scored}
    disagree = len(answers) > 1 or None in answers or len(direct.scored) < 2  # agreeing takes two
    return [(direct.scored, disagree or (policy == "either" and any(map(_is_unsure, direct.scored))))]


def _route(policy: Policy, pairs: Sequence[tuple[TaskResults, TaskResults]]) -> Routing:
    accuracy = cost = escalated = 0.0
    paid_for = []
    for agent, direct in pairs:
        cases = escalations(policy, direct)
        weight = 1 / len(cases) / len(pairs)
        # Checking for agreement pays for every rollout, those that are still unscored too.
        direct_calls = 1 if policy == "low_confidence" else len(direct.results)
        for results, escalates in cases:
            right = agent.rate if escalates else sum(bool(each.correct) for each in results) / len(results)
            accuracy += weight * right
            direct_cost = fmean([each.spend.cost_usd for each in results])
            cost += weight * (direct_calls * direct_cost + escalates * agent.mean_cost)
            escalated += weight * escalates
            paid_for += [*results, *(agent.scored if escalates else [])]
    spend = add_up(result.spend for result in paid_for)
    return Routing(
        policy=policy,
        accuracy=min(1.0, accuracy),
        escalated=min(1.0, escalated),
        cost_per_task=cost if spend.cost_is_known else None,
        cost_bound=cost_bound(spend),
    )


def _is_unsure(result: Result) -> bool:
    return _normalized_answer(result) is None or result.attempt.confidence not in HIGH_CONFIDENCE


def _normalized_answer(result: Result) -> str | None:
    """Without its spacing and case; None where the reply gave nothing usable."""
    verdict, candidate = result.verdict, result.attempt.candidate
    if candidate is None or (verdict and not verdict.valid):
        return None
    if verdict and verdict.reading is not None:
        return verdict.reading
    return " ".join(candidate.casefold().split()).rstrip(".")
