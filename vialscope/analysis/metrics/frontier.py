"""Among arms with the same tasks: the accuracy–cost frontier, and the cheapest arm as good as the best."""

from collections import defaultdict
from collections.abc import Sequence

from vialscope.analysis.cost.money import cost_is_mostly_known
from vialscope.analysis.metrics.arms import ArmReport
from vialscope.analysis.metrics.comparisons import compare
from vialscope.analysis.statistics import Effect
from vialscope.analysis.study import Study
from vialscope.records import CONTROLS, HINTS, Record

_LEAST_SCORED = 0.9  # of an arm's tasks; with few of them, any arm would pass for as good as the best


class Cheapest(Record):
    """Among arms with the same tasks, the cheapest whose accuracy can't be told from the best."""

    arm: str
    best: str
    difference: Effect | None  # None where the arm is the best
    cost_ratio: float | None


def rival_groups(arms: Sequence[ArmReport], study: Study) -> list[list[ArmReport]]:
    """An arm can't beat one that was asked other tasks, or given part of the answer."""
    by_tasks = defaultdict(list)
    for arm in arms:
        if arm.variant not in HINTS and cost_is_mostly_known(study.arms[arm.arm].spend):
            by_tasks[frozenset(study.arms[arm.arm].tasks)].append(arm)
    return list(by_tasks.values())


def frontier(rivals: Sequence[ArmReport]) -> dict[str, bool]:
    """For each arm of known cost: whether no other is as cheap and as accurate, and better in one."""
    # Rounded, since equal scores that were summed in other ways differ in their last digits.
    points = {
        arm.arm: (-round(arm.cost_per_attempt, 12), round(arm.accuracy, 12))
        for arm in rivals
        if arm.cost_per_attempt is not None and arm.accuracy is not None
    }
    return {
        name: not any(
            other != point and other[0] >= point[0] and other[1] >= point[1] for other in points.values()
        )
        for name, point in points.items()
    }


def cheapest_as_good(rivals: Sequence[ArmReport], study: Study) -> Cheapest | None:
    """A control is no way to answer questions about images, however cheap."""
    ranked = [
        (arm.cost_per_attempt, round(arm.accuracy, 12), study.arms[arm.arm])
        for arm in rivals
        if arm.variant not in CONTROLS
        and arm.cost_per_attempt is not None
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
