"""How the pages word an attempt's state, spend and time."""

from typing import Literal

from vialscope import formatting
from vialscope.analysis.cost.money import cost_bound, cost_of, ratio, tokens_bound, tokens_of
from vialscope.records import Attempt, Result, Spend

State = Literal["right", "wrong", "unanswered", "ungraded", "running", "waiting", "error"]

STATES: dict[State, tuple[str, str]] = {  # a sign and a name
    "right": ("✓", "right"),
    "wrong": ("✕", "wrong"),
    "unanswered": ("–", "no answer, so wrong"),
    "ungraded": ("?", "not graded yet"),
    "running": ("•", "running"),
    "waiting": ("·", "not started"),
    "error": ("!", "error, not scored"),
}


def state_of(result: Result, live: bool) -> State:
    attempt = result.attempt
    if attempt.status == "error":
        if attempt.started_at is None:
            return "waiting" if attempt.detail == Attempt.model_fields["detail"].default else "error"
        return "running" if live and attempt.ended_at is None and not attempt.abandoned else "error"
    if attempt.candidate is None:
        return "unanswered"
    return "ungraded" if result.correct is None else "right" if result.correct else "wrong"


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
    """They are counted when the attempt ends."""
    return formatting.NOT_APPLICABLE if attempt.ended_at is None else formatting.whole(attempt.activity.turns)
