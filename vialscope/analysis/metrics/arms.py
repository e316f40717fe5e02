"""One arm's figures."""

from collections import Counter
from collections.abc import Callable, Sequence
from operator import methodcaller

from pydantic import Field

from vialscope.analysis import statistics
from vialscope.analysis.cost.money import cost_bound, cost_of, ratio, tokens_bound, tokens_of, total_of
from vialscope.analysis.metrics.behaviours import (
    BehaviourAssociation,
    EvidenceViewed,
    associations,
    evidence_of,
)
from vialscope.analysis.metrics.diagnosis import Confidence, FailureModes, confidence_of, failure_modes_of
from vialscope.analysis.metrics.rules import RuleScores, grouped, is_invalid, rule_scores
from vialscope.analysis.metrics.what_if import CostCap, under_caps
from vialscope.analysis.statistics import Interval, mean
from vialscope.analysis.study import StudyArm, TaskResults, accuracy_of
from vialscope.formatting import Bound
from vialscope.records import Record, Result


class PassRate(Record):
    k: int
    tasks: int  # those with at least k scored rollouts
    pass_any: float | None
    pass_all: float | None


class Counts(Record):
    """Attempts, by what qualifies the arm's figures."""

    no_response: int
    no_answer: int
    invalid: int
    limit: int
    error: int
    ungraded: int


class ArmReport(Record):
    arm: str
    run: str
    label: str
    model: str
    agent: str
    variant: str
    tasks: int
    clusters: int
    rollouts: int
    attempts: int
    scored: int
    right: int
    complete: bool
    accuracy: float | None
    accuracy_all_wrong: float | None
    accuracy_all_right: float | None
    ci95: Interval | None
    ci95_rerun: Interval | None
    ci95_one_rollout: Interval | None
    pass_any: float | None
    pass_all: float | None
    pass_at: list[PassRate]
    tokens_per_attempt: float | None
    output_tokens_per_attempt: float | None
    tokens_bound: Bound | None
    cost_per_attempt: float | None
    cost_bound: Bound | None
    on_frontier: bool | None = None
    by_domain: dict[str, float | None]
    domain_tasks: dict[str, int] = Field(exclude=True)
    by_category: dict[str, float | None]
    by_column: dict[str, dict[str, float | None]]
    counts: Counts
    mae: float | None
    rmse: float | None
    mean_iou: float | None
    map50: float | None
    rules: RuleScores
    confidence: Confidence | None
    failure_modes: list[FailureModes]
    behaviours: list[BehaviourAssociation]
    evidence_viewed: EvidenceViewed | None
    cost_caps: list[CostCap]

    @property
    def pass_subset(self) -> int | None:
        """The tasks that `pass_any` and `pass_all` cover, where the accuracy covers more."""
        if self.pass_at and 0 < self.pass_at[-1].tasks < self.pass_at[0].tasks:
            return self.pass_at[-1].tasks
        return None


def arm_report(arm: StudyArm, seed: int, caps: Sequence[float], group_by: Sequence[str] = ()) -> ArmReport:
    planned, scored = list(arm.tasks.values()), list(arm.scored_tasks.values())
    counts = [(task.right, len(task.scored)) for task in scored]
    clusters = [task.cluster for task in scored]
    rollouts = max((len(task.results) for task in planned), default=0)
    pass_at = [_pass_rate(counts, k) for k in range(1, rollouts + 1)]
    rules = rule_scores(scored)
    attempts, rates = len(arm.scored), [task.rate for task in scored]
    has_domains = any(task.task.domain for task in planned)
    has_categories = any(task.task.category for task in planned)
    return ArmReport(
        arm=arm.name,
        run=arm.run_name,
        label=arm.arm.label,
        model=arm.arm.model,
        agent=arm.arm.agent,
        variant=arm.arm.variant,
        tasks=len(planned),
        clusters=len(set(clusters)),
        rollouts=rollouts,
        attempts=len(arm.results),
        scored=attempts,
        right=sum(task.right for task in scored),
        complete=attempts == len(arm.results),
        accuracy=accuracy_of(scored),
        accuracy_all_wrong=mean(task.right / len(task.results) for task in planned),
        accuracy_all_right=mean(1 - (len(task.scored) - task.right) / len(task.results) for task in planned),
        ci95=statistics.accuracy_interval(rates, clusters, attempts) if scored else None,
        ci95_rerun=statistics.rerun_interval(counts, seed),
        ci95_one_rollout=statistics.one_rollout_interval(counts),
        pass_any=pass_at[-1].pass_any if pass_at else None,
        pass_all=pass_at[-1].pass_all if pass_at else None,
        pass_at=pass_at,
        tokens_per_attempt=ratio(tokens_of(arm.spend), attempts),
        output_tokens_per_attempt=ratio(total_of(arm.spend).output_tokens, attempts),
        tokens_bound=tokens_bound(arm.spend),
        cost_per_attempt=ratio(cost_of(arm.spend), attempts),
        cost_bound=cost_bound(arm.spend),
        by_domain=_accuracy_by(planned, lambda task: task.domain) if has_domains else {},
        domain_tasks=Counter(task.domain for task in scored),
        by_category=_accuracy_by(planned, lambda task: task.category) if has_categories else {},
        by_column={column: _accuracy_by(planned, methodcaller("group", column)) for column in group_by},
        counts=_counts(arm),
        mae=rules.count.mae if rules.count else None,
        rmse=rules.count.rmse if rules.count else None,
        mean_iou=rules.box.mean_iou if rules.box else None,
        map50=rules.box.map50 if rules.box else None,
        rules=rules,
        confidence=confidence_of(arm),
        failure_modes=failure_modes_of(arm),
        behaviours=associations(arm),
        evidence_viewed=evidence_of(arm),
        cost_caps=under_caps(arm, caps),
    )


def is_ungraded(result: Result) -> bool:
    return result.correct is None and result.attempt.status != "error"


def errors_of(arm: StudyArm) -> list[Result]:
    return [
        result
        for result in arm.results
        if result.attempt.status == "error" and not arm.run.is_pending(result.attempt)
    ]


def _pass_rate(counts: Sequence[tuple[int, int]], k: int) -> PassRate:
    enough = [count for count in counts if count[1] >= k]
    return PassRate(
        k=k,
        tasks=len(enough),
        pass_any=mean(statistics.pass_any(right, scored, k) for right, scored in enough),
        pass_all=mean(statistics.pass_all(right, scored, k) for right, scored in enough),
    )


def _accuracy_by(
    tasks: Sequence[TaskResults], group_of: Callable[[TaskResults], str]
) -> dict[str, float | None]:
    groups = grouped(tasks, group_of)
    return {group: accuracy_of(groups[group]) for group in sorted(groups, key=str.casefold)}


def _counts(arm: StudyArm) -> Counts:
    statuses = Counter(result.attempt.status for result in arm.results)
    return Counts(
        no_response=statuses["no_response"],
        no_answer=statuses["no_answer"],
        invalid=sum(map(is_invalid, arm.scored)),
        limit=statuses["limit"],
        error=len(errors_of(arm)),
        ungraded=sum(map(is_ungraded, arm.results)),
    )
