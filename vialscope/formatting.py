"""Figures as people read them. Nothing above zero is rounded to zero, and unknown is never a number."""

import math
from typing import Literal

from vialscope.records import Attempt, Fork, ImportedAnswer, Task

# How the true figure stands to the one given, where some calls' usage or price is unknown.
Bound = Literal["at_least", "at_most", "uncertain"]

NOT_APPLICABLE = "–"
UNKNOWN = "unknown"
SIGNS: dict[Bound | None, str] = {None: "", "at_least": "≥", "at_most": "≤", "uncertain": "~"}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(rate: float | None) -> str:
    if rate is None:
        return NOT_APPLICABLE
    if 1e-9 < rate < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= rate < 1 - 1e-9 else f"{rate * 100:.1f}%"


def points(difference: float | None) -> str:
    if difference is None:
        return NOT_APPLICABLE
    return "0.0" if abs(difference) < 1e-9 else f"{difference * 100:+.1f}".replace("-", "−")


def percent_range(interval: tuple[float, float] | None) -> str:
    return NOT_APPLICABLE if interval is None else f"{interval[0] * 100:.1f}–{interval[1] * 100:.1f}"


def points_range(interval: tuple[float, float] | None) -> str:
    return NOT_APPLICABLE if interval is None else f"{points(interval[0])} to {points(interval[1])}"


def p_value(p: float | None) -> str:
    return NOT_APPLICABLE if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def decimal(value: float | None, places: int = 2) -> str:
    if value is None:
        return NOT_APPLICABLE
    return (f"{value:.2e}" if abs(value) >= 1e9 else f"{value:,.{places}f}").replace("-", "−")


def tokens(amount: float | None, bound: Bound | None = None) -> str:
    if amount is None:
        return UNKNOWN if bound else NOT_APPLICABLE
    for start, unit, suffix in ((999.5e6, 1e9, "B"), (999.5e3, 1e6, "M"), (999.5, 1e3, "k")):
        if amount >= start:
            return f"{SIGNS[bound]}{amount / unit:.{int(amount / unit < 99.95)}f}{suffix}"
    return f"{SIGNS[bound]}{amount:.0f}"


def whole(amount: float | None, bound: Bound | None = None) -> str:
    if amount is None:
        return UNKNOWN if bound else NOT_APPLICABLE
    return f"{SIGNS[bound]}{amount:,.0f}".replace("-", "−")


def dollars(amount: float | None, bound: Bound | None = None) -> str:
    if amount is None:
        return UNKNOWN if bound else NOT_APPLICABLE
    size = abs(amount)
    places = (
        2 if size >= 1 or size < 1e-12 else 3 if size >= 0.1 else max(4, 1 - math.floor(math.log10(size)))
    )
    return f"{SIGNS[bound]}{'−' if amount <= -1e-12 else ''}${size:,.{places}f}"


def round_dollars(amount: float) -> str:
    """For a cap or a tick: with all the digits that it has, since $0.015 is not $0.01."""
    places = len(f"{amount:.12f}".rstrip("0").partition(".")[2])
    return f"${amount:,.{places and max(2, places)}f}"


def times(ratio: float | None, bound: Bound | None = None) -> str:
    if ratio is None:
        return UNKNOWN if bound else NOT_APPLICABLE
    digits = f"{ratio:,.0f}" if ratio >= 9.95 else f"{ratio:.1f}" if ratio >= 0.95 else f"{ratio:.2g}"
    return f"{SIGNS[bound]}{digits}×"


def shortened(text: str, most: int) -> str:
    line = " ".join(text[: most * 4].split())
    return line if len(line) <= most and len(text) <= most * 4 else line[: most - 1] + "…"


def describe_fork(fork: Fork) -> str:
    edits = [
        None if fork.result is None else f"with the result “{shortened(fork.result, 200)}”",
        fork.say and f"told “{shortened(fork.say, 200)}”",
        fork.model and f"continued by {fork.model}",
    ]
    return ", ".join(filter(None, edits)) or "unchanged"


def describe_abandoned(attempt: Attempt) -> str:
    if fork := attempt.fork:
        edits = describe_fork(fork)
        return f"A fork of {fork.parent} from step {fork.step}, {edits}. It is in no arm's figures."
    cause = {
        None: "was abandoned",
        "amendment": "was set aside by an amendment, and is shown with its task as it was then",
        "merge": "was set aside by a merge",
    }[attempt.superseded_by]
    return f"This attempt {cause}. Only its spend counts."


def describe_imported(answer: ImportedAnswer) -> str:
    return f"This answer{f' by {answer.rater}' if answer.rater else ''} was imported, so it has no steps."


def accepted_range(task: Task) -> str:
    ends = (("from", task.lower), ("up to", task.upper))
    return " ".join(f"{word} {end:.15g}" for word, end in ends if end is not None)
