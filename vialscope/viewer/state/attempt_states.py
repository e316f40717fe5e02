"""How an attempt stands: its state, its time, and whether the user overruled its verdict."""

from typing import Literal, NamedTuple

from vialscope.analysis.study import StudyArm
from vialscope.records import INTERRUPTED, USER, Attempt, Result

State = Literal[
    "right", "wrong", "unanswered", "ungraded", "judge-failed", "running", "waiting", "interrupted", "error"
]
AttemptKey = tuple[str, str]  # a run's name and an attempt's id

_BUDGET_ADVICE = "run the same command with a higher --max-cost"  # in a `BudgetError` of any release

STATES: dict[State, tuple[str, str]] = {  # a sign and a name
    "right": ("✓", "right"),
    "wrong": ("✕", "wrong"),
    "unanswered": ("–", "no answer, so wrong"),
    "ungraded": ("?", "not graded yet"),
    "judge-failed": ("?", "ungraded: the judge failed"),
    "running": ("•", "running"),
    "waiting": ("·", "not started"),
    "interrupted": ("‖", "interrupted, not scored"),
    "error": ("!", "error, not scored"),
}


class ArmResult(NamedTuple):
    arm: StudyArm
    result: Result

    @property
    def key(self) -> AttemptKey:
        return self.arm.run_name, self.result.attempt.id

    @property
    def state(self) -> State:
        return state_of(self.result, self.arm.run.is_live)


def state_of(result: Result, is_live: bool) -> State:
    attempt = result.attempt
    if attempt.status == "error":
        if attempt.is_waiting:
            return "waiting"
        if is_live and attempt.is_unfinished and (attempt.fork or not attempt.abandoned):
            return "running"
        return "interrupted" if _was_interrupted(attempt) else "error"
    if attempt.candidate is None:
        return "unanswered"
    if result.verdict is None:
        return "judge-failed" if result.judge_failure else "ungraded"
    return "right" if result.verdict.correct else "wrong"


def _was_interrupted(attempt: Attempt) -> bool:
    """By a kill, Ctrl+C or the budget. Only its detail tells that from a fault."""
    return attempt.is_unfinished or attempt.detail == INTERRUPTED or _BUDGET_ADVICE in attempt.detail


def answer_key(result: Result) -> tuple[str, str]:
    """What a verdict is stored under."""
    return result.attempt.task_id, result.attempt.candidate or ""


def is_overruled(arm: StudyArm, result: Result) -> bool:
    """Whether the user's own verdict differs from the judge's, whichever of them scores the attempt."""
    by_user = arm.run.verdicts.get(USER, {}).get(answer_key(result))
    by_judge = by_user and arm.run.judge_verdict(*answer_key(result))
    return bool(by_user and by_judge and by_user.correct != by_judge.correct)
