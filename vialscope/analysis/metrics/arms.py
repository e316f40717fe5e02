"""One arm's figures."""

from collections import Counter
from collections.abc import Callable, Sequence

from vialscope.analysis import statistics
from vialscope.analysis.cost.money import cost_bound, cost_of, ratio, tokens_bound, tokens_of, total_of
from vialscope.analysis.metrics.behaviours import associations, evidence_of
from vialscope.analysis.metrics.diagnosis import confidence_of, failure_modes_of
from vialscope.analysis.metrics.rules import grouped, is_invalid, rule_scores
from vialscope.analysis.metrics.what_if import under_caps
from vialscope.analysis.report.schema import ArmReport, Counts, PassRate
from vialscope.analysis.statistics import mean
from vialscope.analysis.study import Rollouts, StudyArm, accuracy_of
from vialscope.records import Result


def summarise(arm: StudyArm, seed: int, caps: Sequence[float], group_by: Sequence[str] = ()) -> ArmReport:
    planned, scored = list(arm.tasks.values()), list(arm.scored_tasks.values())
    counts = [(task.right, len(task.scored)) for task in scored]
    clusters = [task.cluster for task in scored]
    rollouts = max((len(task.results) for task in planned), default=0)
    pass_at = [_pass_rate(counts, k) for k in range(1, rollouts + 1)]
    rules = rule_scores(scored)
    attempts = len(arm.scored)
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
        ci95=statistics.accuracy_interval([task.rate for task in scored], clusters, attempts)
        if scored
        else None,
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
        by_domain=_accuracy_by(planned, lambda task: task.task.domain, lambda task: task.domain),
        domain_tasks=Counter(task.domain for task in scored),
        by_category=_accuracy_by(planned, lambda task: task.task.category, lambda task: task.category),
        by_column={column: _accuracy_by_column(planned, column) for column in group_by},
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
    tasks: Sequence[Rollouts], given: Callable[[Rollouts], str | None], name: Callable[[Rollouts], str]
) -> dict[str, float | None]:
    groups = grouped(tasks, name) if any(map(given, tasks)) else {}
    return {group: accuracy_of(groups[group]) for group in sorted(groups, key=str.casefold)}


def _accuracy_by_column(tasks: Sequence[Rollouts], column: str) -> dict[str, float | None]:
    return _accuracy_by(tasks, lambda task: column, lambda task: task.group(column))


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
