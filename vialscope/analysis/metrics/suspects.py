"""References that may be wrong: two or more arms, and all that tried, give one and the same other answer."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from vialscope.analysis.study import Study, StudyArm, TaskResults
from vialscope.grader.scoring import score
from vialscope.records import CONTROLS, VOTE, Record, Result, Task


class SuspectReference(Record):
    run: str
    task_id: str
    reference: str
    answer: str  # the other one, on which the arms agree
    attempts: int  # that gave it
    scored: int


def suspects_with_attempts(study: Study) -> Iterator[tuple[SuspectReference, list[tuple[StudyArm, Result]]]]:
    by_task: dict[int, dict[StudyArm, TaskResults]] = defaultdict(dict)
    for arm in study.arms.values():
        # A vote repeats direct's answers, so it is no second opinion.
        if arm.arm.variant not in CONTROLS and arm.arm.base_agent != VOTE:
            for key, rollouts in arm.scored_tasks.items():
                by_task[key][arm] = rollouts
    for _, by_arm in sorted(by_task.items()):
        if len(by_arm) < 2 or any(rollouts.mostly_right is not False for rollouts in by_arm.values()):
            continue
        first_arm, first = next(iter(by_arm.items()))
        for answer in dict.fromkeys(filter(None, map(_wrong_answer, first.scored))):
            if agreeing := _majorities_for(answer, by_arm):
                suspect = SuspectReference(
                    run=first_arm.run_name,
                    task_id=first.task.id,
                    reference=first.task.reference,
                    answer=answer,
                    attempts=len(agreeing),
                    scored=sum(len(rollouts.scored) for rollouts in by_arm.values()),
                )
                yield suspect, agreeing
                break


def _majorities_for(answer: str, by_arm: Mapping[StudyArm, TaskResults]) -> list[tuple[StudyArm, Result]]:
    """The attempts that gave the answer, if they are most of every arm's scored rollouts; else none."""
    found = []
    for arm, rollouts in by_arm.items():
        agreeing = [result for result in rollouts.scored if _agrees(result, answer, rollouts.task)]
        if 2 * len(agreeing) <= len(rollouts.scored):
            return []
        found += [(arm, result) for result in agreeing]
    return found


def _wrong_answer(result: Result) -> str | None:
    verdict = result.verdict
    if verdict is None or verdict.correct or not verdict.valid:
        return None
    return verdict.reading or verdict.candidate


def _agrees(result: Result, answer: str, task: Task) -> bool:
    """Whether the rules would call it right if `answer` were the reference."""
    if (own := _wrong_answer(result)) is None:
        return False
    if own == answer:
        return True
    supposed = task.replace(answer=answer, other_answers=(), lower=None, upper=None)
    return score(supposed, result.attempt.candidate or "").correct
