"""How the pages word an attempt's state, answer, spend and time."""

from string import ascii_uppercase
from typing import Literal

from vialscope import formatting
from vialscope.analysis.cost.money import cost_bound, cost_of, ratio, tokens_bound, tokens_of
from vialscope.records import Attempt, Result, Spend, Task

State = Literal["right", "wrong", "unanswered", "ungraded", "judge-failed", "running", "waiting", "error"]

STATES: dict[State, tuple[str, str]] = {  # a sign and a name
    "right": ("✓", "right"),
    "wrong": ("✕", "wrong"),
    "unanswered": ("–", "no answer, so wrong"),
    "ungraded": ("?", "not graded yet"),
    "judge-failed": ("?", "ungraded: the judge failed"),
    "running": ("•", "running"),
    "waiting": ("·", "not started"),
    "error": ("!", "error, not scored"),
}


def state_of(result: Result, is_live: bool) -> State:
    attempt = result.attempt
    if attempt.is_waiting:
        return "waiting"
    if attempt.status == "error":
        return (
            "running"
            if is_live and attempt.is_unfinished and (attempt.fork or not attempt.abandoned)
            else "error"
        )
    if attempt.candidate is None:
        return "unanswered"
    if result.correct is None:
        return "judge-failed" if result.judge_failure else "ungraded"
    return "right" if result.correct else "wrong"


def answer(result: Result, task: Task) -> str:
    """A choice reads as its letter and its option, whichever of them the model wrote."""
    reading = result.verdict.reading if result.verdict else None
    return _lettered(reading, task) if reading in task.choices else result.attempt.candidate or ""


def reference(task: Task) -> str:
    return _lettered(task.answer, task) if task.answer in task.choices else task.reference


def _lettered(option: str | None, task: Task) -> str:
    return f"{ascii_uppercase[task.choices.index(option)]}. {option}"


def tokens(spend: Spend, attempts: int = 1) -> str:
    if not spend.calls:
        return formatting.NOT_APPLICABLE
    return formatting.tokens(ratio(tokens_of(spend), attempts), tokens_bound(spend))


def cost(spend: Spend, attempts: int = 1) -> str:
    if not spend.calls:
        return formatting.NOT_APPLICABLE
    return formatting.dollars(ratio(cost_of(spend), attempts), cost_bound(spend))


def duration(seconds: float | None) -> str:
    if seconds is None:
        return formatting.NOT_APPLICABLE
    if seconds < 59.95:
        return f"{max(1, seconds * 1000):.0f} ms" if 0 < seconds < 0.0995 else f"{max(0, seconds):.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def seconds_taken(attempt: Attempt) -> float | None:
    if attempt.started_at is None or attempt.ended_at is None:
        return None
    return attempt.ended_at - attempt.started_at


def turns(attempt: Attempt) -> str:
    return formatting.whole(None if attempt.is_waiting or attempt.imported else attempt.activity.turns)
