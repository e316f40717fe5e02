"""An arm's accuracy with and without each behaviour, and how much of the evidence it saw."""

from collections.abc import Iterator
from typing import NamedTuple

from vialscope.analysis.behaviour.evidence import evidence_range, evidence_viewed
from vialscope.analysis.behaviour.kinds import BEHAVIOURS, steps_showing
from vialscope.analysis.statistics import Interval, mean, paired_test
from vialscope.analysis.study import StudyArm
from vialscope.records import Record, Result

_WRONG_BY_DEFINITION = "right-to-wrong"


class BehaviourAssociation(Record):
    """The last five are over the tasks that have scored rollouts both with and without the behaviour."""

    behaviour: str
    attempts: int  # the scored ones that showed it
    unknown: int
    tasks: int
    accuracy_with: float | None
    accuracy_without: float | None
    delta: float | None
    ci95: Interval | None
    p_value: float | None


class EvidenceViewed(Record):
    """Of the scored attempts at tasks that have evidence."""

    attempts: int
    unknown: int
    mean: float | None
    at_least: float  # with the unknown ones, at what they are known to have seen
    when_right: float | None
    when_wrong: float | None


class TaskSplit(NamedTuple):
    """A task's scored attempts, by whether they showed a behaviour."""

    cluster: int
    did: list[Result]
    did_not: list[Result]
    unknown: list[Result]


def split_by(arm: StudyArm, name: str) -> Iterator[TaskSplit]:
    for task in arm.scored_tasks.values():
        split = TaskSplit(task.cluster, [], [], [])
        for result in task.scored:
            steps = steps_showing(name, arm.run, result)
            (split.unknown if steps is None else split.did if steps else split.did_not).append(result)
        yield split


def associations(arm: StudyArm) -> list[BehaviourAssociation]:
    if not arm.arm.has_tools or not any(result.attempt.behaviour for result in arm.scored):
        return []
    return [_association(name, list(split_by(arm, name))) for name in BEHAVIOURS]


def _association(name: str, tasks: list[TaskSplit]) -> BehaviourAssociation:
    """Only within tasks, since an agent works harder on the tasks that are hard."""
    mixed = [task for task in tasks if task.did and task.did_not and name != _WRONG_BY_DEFINITION]
    rates = [(_accuracy(task.did), _accuracy(task.did_not)) for task in mixed]
    differences = [did - did_not for did, did_not in rates]
    test = paired_test(differences, [task.cluster for task in mixed]) if mixed else None
    return BehaviourAssociation(
        behaviour=name,
        attempts=sum(len(task.did) for task in tasks),
        unknown=sum(len(task.unknown) for task in tasks),
        tasks=len(mixed),
        accuracy_with=mean(did for did, _ in rates),
        accuracy_without=mean(did_not for _, did_not in rates),
        delta=test.delta if test else None,
        ci95=test.ci95 if test else None,
        p_value=test.p_value if test else None,
    )


def _accuracy(results: list[Result]) -> float:
    return sum(bool(result.correct) for result in results) / len(results)


def evidence_of(arm: StudyArm) -> EvidenceViewed | None:
    attempts = [(task.task, result) for task in arm.tasks.values() for result in task.scored]
    ranges = [bounds for task, result in attempts if (bounds := evidence_range(task, result.attempt))]
    if not ranges:
        return None
    known = [
        (share, result.correct)
        for task, result in attempts
        if (share := evidence_viewed(task, result.attempt)) is not None
    ]
    return EvidenceViewed(
        attempts=len(ranges),
        unknown=len(ranges) - len(known),
        mean=mean(share for share, _ in known),
        at_least=sum(least for least, _ in ranges) / len(ranges),
        when_right=mean(share for share, correct in known if correct),
        when_wrong=mean(share for share, correct in known if not correct),
    )
