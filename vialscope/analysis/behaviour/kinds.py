"""The behaviours that `find` and the report know. Each gives an attempt's steps that show it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from vialscope.grader.scoring import score
from vialscope.records import RULES, USER, Behaviour, Result, RunData, Task


class BehaviourKind(NamedTuple):
    title: str
    steps: Callable[[RunData, Result, Behaviour], Sequence[int] | None]


def steps_showing(name: str, run: RunData, result: Result) -> Sequence[int] | None:
    """Empty where the attempt didn't do it, and None where that is not known."""
    behaviour = result.attempt.behaviour
    return None if behaviour is None else BEHAVIOURS[name].steps(run, result, behaviour)


def _right_to_wrong(run: RunData, result: Result, behaviour: Behaviour) -> Sequence[int] | None:
    """The last right answer of an attempt that ended wrong, and the answer after it."""
    answers = behaviour.answers
    earlier = answers if result.attempt.candidate is None and result.correct is False else answers[:-1]
    if result.correct or not earlier:
        return ()
    task = run.tasks[result.attempt.task_id]
    verdicts = [_was_right(run, task, candidate) for _, candidate in earlier]
    if True in verdicts and result.correct is False:
        last = len(verdicts) - 1 - verdicts[::-1].index(True)
        return [step for step, _ in answers[last : last + 2]]
    return () if set(verdicts) == {False} else None


def _was_right(run: RunData, task: Task, candidate: str) -> bool | None:
    """The rules miss what a judge would accept, so on a judge's question only their "right" counts."""
    own = run.verdicts.get(USER, {}).get((task.id, candidate)) if run.user_first else None
    if verdict := own or run.judge_verdict(task.id, candidate):
        return verdict.correct
    is_right = score(task, candidate).correct
    return is_right if is_right or task.kind != "open" or run.judge == RULES else None


BEHAVIOURS = {
    "zoom": BehaviourKind("zoomed", lambda run, result, behaviour: behaviour.zooms),
    "ocr": BehaviourKind("ran OCR", lambda run, result, behaviour: behaviour.ocr_commands),
    "traceback": BehaviourKind("met a traceback", lambda run, result, behaviour: behaviour.tracebacks),
    "changed-answer": BehaviourKind(
        "changed its answer", lambda run, result, behaviour: [step for step, _ in behaviour.answers[1:]]
    ),
    "right-to-wrong": BehaviourKind("went from right to wrong", _right_to_wrong),
}
