"""From a number in a table to the attempts behind it."""

from collections.abc import Callable, Iterator

from vialscope.analysis.metrics.arms import is_ungraded
from vialscope.analysis.metrics.comparisons import outcome_of
from vialscope.analysis.metrics.diagnosis import standing_labels
from vialscope.analysis.metrics.rules import count_error, iou, is_invalid
from vialscope.analysis.metrics.what_if import escalations
from vialscope.analysis.study import Rollouts, Study, StudyArm
from vialscope.analysis.tables.table import Selection
from vialscope.errors import InputError
from vialscope.records import Result

Found = tuple[StudyArm, Result]


def behind(study: Study, selection: Selection) -> list[Found]:
    """A selection may come from a URL, so one that makes no sense is an `InputError`."""
    try:
        if selection.arm is None:
            return list(_of_run(study, selection))
        arm = study.arm(selection.arm)
        if selection.baseline is not None:
            return list(_of_pair(arm, study.arm(selection.baseline), selection))
        return [(arm, result) for result in _of_arm(arm, selection)]
    except (KeyError, ValueError):
        raise InputError(f"no attempts go by {selection.subset!r} {selection.value!r}") from None


def _is_of_kind(task: Rollouts, value: str) -> bool:
    kind, _, category = value.partition("/")
    return task.task.kind == kind and category in ("", task.category)


def _has_confidence(result: Result, levels: str) -> bool:
    stated = result.attempt.confidence
    return not levels if stated is None else str(stated) in levels


_OF_ALL: dict[str, Callable[[Rollouts, Result, str], bool]] = {
    "all": lambda task, result, value: True,
    "unscored": lambda task, result, value: result.correct is None,
    "status": lambda task, result, value: result.attempt.status == value,
    "ungraded": lambda task, result, value: is_ungraded(result),
}
_OF_SCORED: dict[str, Callable[[Rollouts, Result, str], bool]] = {
    "scored": lambda task, result, value: True,
    "right": lambda task, result, value: bool(result.correct),
    "invalid": lambda task, result, value: is_invalid(result),
    "pass_any": lambda task, result, k: len(task.scored) >= int(k) and task.right > 0,
    "pass_all": lambda task, result, k: task.right >= int(k),
    "domain": lambda task, result, value: task.domain == value,
    "category": lambda task, result, value: task.category == value,
    "kind": lambda task, result, value: _is_of_kind(task, value),
    "unreadable": lambda task, result, value: (
        _is_of_kind(task, value) and count_error(result) is None and iou(result) is None
    ),
    "confidence": lambda task, result, value: _has_confidence(result, value),
    "under_cap": lambda task, result, cap: result.spend.cost_usd <= float(cap),
}


def _of_arm(arm: StudyArm, selection: Selection) -> list[Result]:
    subset, value = selection.subset, selection.value
    if subset == "failure_mode":
        scheme, _, code = value.partition("/")
        return [result for result, label in standing_labels(arm, scheme) if code in ("", label.code)]
    keeps = _OF_ALL.get(subset) or _OF_SCORED[subset]
    return [
        result
        for task in arm.tasks.values()
        for result in (task.results if subset in _OF_ALL else task.scored)
        if keeps(task, result, value)
    ]


_OF_PAIRS: dict[str, Callable[[Rollouts, Rollouts, str], bool]] = {
    "paired": lambda ours, theirs, value: True,
    "outcome": lambda ours, theirs, value: outcome_of(ours, theirs) == value,
    "escalated": lambda ours, theirs, policy: any(called for _, called in escalations(policy, theirs)),
}


def _of_pair(arm: StudyArm, baseline: StudyArm, selection: Selection) -> Iterator[Found]:
    keeps = _OF_PAIRS[selection.subset]
    for ours, theirs in arm.paired_with(baseline):
        if keeps(ours, theirs, selection.value):
            yield from ((baseline, result) for result in theirs.scored)
            yield from ((arm, result) for result in ours.scored)


def _of_run(study: Study, selection: Selection) -> Iterator[Found]:
    run = study.runs[selection.run or ""]
    if selection.subset == "same_answer":
        attempt = {result.attempt.id: result.attempt for result in run.results}[selection.value]
        answers = {(attempt.task_id, attempt.candidate)}
    elif selection.subset == "disputed":
        ours = run.verdicts.get(run.judge, {})
        answers = {
            answer
            for answer, verdict in run.verdicts[selection.value].items()
            if answer in ours
            and ours[answer].correct != verdict.correct
            and run.tasks[answer[0]].kind == "open"
        }
    else:
        raise KeyError(selection.subset)
    for arm in study.arms.values():
        for result in arm.results if arm.run is run else []:
            if (result.attempt.task_id, result.attempt.candidate) in answers:
                yield arm, result
