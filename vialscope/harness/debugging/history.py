"""What `shell`, `fork` and the viewer look up in a stored attempt: its steps, and the command that ran it."""

from collections.abc import Sequence

from vialscope.errors import InputError
from vialscope.records import Attempt, Invocation, Step
from vialscope.store.store import Store


def steps_up_to(store: Store, attempt_id: str, last: int | None) -> list[Step]:
    steps = store.steps(attempt_id)
    if last is not None and last > len(steps):
        raise InputError(f"{attempt_id} has {len(steps)} steps, so there is no step {last}")
    return steps[:last]


def final_reply_step(steps: Sequence[Step]) -> int | None:
    """The step with which a `loop` model ended. From there it goes on only after a message to it."""
    turns = [(number, step) for number, step in enumerate(steps, 1) if step.kind in ("user", "reply")]
    return next((number for number, step in turns[-1:] if step.kind == "reply" and not step.tool_calls), None)


def invocation_of(store: Store, attempt: Attempt) -> Invocation | None:
    """The command that last planned its arm before it began."""
    planning = [one for one in store.invocations() if one.planned(attempt.arm)]
    return next((one for one in reversed(planning) if one.at <= (attempt.started_at or one.at)), None)
