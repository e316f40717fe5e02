"""References that may be wrong: every arm gives one and the same other answer."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from vialscope.analysis.study import Rollouts, Study, StudyArm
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
    """It takes two arms, each with that answer in most of its scored rollouts."""
    by_task: dict[int, list[tuple[StudyArm, Rollouts]]] = defaultdict(list)
    for arm in study.arms.values():
        # A vote repeats direct's answers, so it is no second opinion.
        if arm.arm.variant not in CONTROLS and arm.arm.base_agent != VOTE:
            for key, rollouts in arm.scored_tasks.items():
                by_task[key].append((arm, rollouts))
    for _, arms in sorted(by_task.items()):
        tried = [rollouts for _, rollouts in arms]
        if len(tried) < 2 or any(one.mostly_right is not False for one in tried):
            continue
        task = tried[0].task
        for answer in dict.fromkeys(filter(None, map(_wrong_answer, tried[0].scored))):
            agreeing = [_agreeing(one.task, answer, one.scored) for one in tried]
            if all(2 * len(some) > len(one.scored) for some, one in zip(agreeing, tried, strict=True)):
                found = [(arm, one) for (arm, _), some in zip(arms, agreeing, strict=True) for one in some]
                suspect = SuspectReference(
                    run=arms[0][0].run_name,
                    task_id=task.id,
                    reference=task.reference,
                    answer=answer,
                    attempts=len(found),
                    scored=sum(len(one.scored) for one in tried),
                )
                yield suspect, found
                break


def _wrong_answer(result: Result) -> str | None:
    verdict = result.verdict
    if verdict is None or verdict.correct or not verdict.valid:
        return None
    return verdict.reading or verdict.candidate


def _agreeing(task: Task, answer: str, results: Sequence[Result]) -> list[Result]:
    """Those that the rules would call right if `answer` were the reference."""
    supposed = task.replace(answer=answer, other_answers=(), lower=None, upper=None)

    def agrees(result: Result) -> bool:
        own = _wrong_answer(result)
        return own == answer or (own is not None and score(supposed, result.attempt.candidate or "").correct)

    return list(filter(agrees, results))
