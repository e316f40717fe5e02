"""An attempt's steps and its ledger rows, as one list with the spend so far."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from vialscope.analysis.cost.money import add_up
from vialscope.records import Attempt, Call, Spend, Step


@dataclass(frozen=True)
class TimelineEvent:
    """A step, or a call that gave none: it failed, was retried, or is still in flight."""

    number: int | None
    step: Step | None
    call: Call | None
    so_far: Spend
    elapsed_s: float
    tool: str = ""  # whose result this is

    @property
    def anchor(self) -> str:
        return f"call-{self.call.id}" if self.call and self.step is None else f"step-{self.number}"


def timeline(attempt: Attempt, steps: Sequence[Step], calls: Sequence[Call]) -> list[TimelineEvent]:
    """Every solver call is counted once, so the last event's spend is the attempt's."""
    uncounted = {call.id: call for call in calls if call.role == attempt.role}
    answered = {step.call_id for step in steps}
    stepless = deque(call for call in uncounted.values() if call.id not in answered)
    started = attempt.started_at or (steps[0].at if steps else 0)
    events: list[TimelineEvent] = []
    tools: dict[tuple[str, str | None], str] = {}

    def add(number: int | None, step: Step | None, call: Call | None, at: float, tool: str = "") -> None:
        so_far = events[-1].so_far if events else Spend()
        so_far = add_up([so_far, spend_of(call)]) if call else so_far
        events.append(TimelineEvent(number, step, call, so_far, at - started, tool))

    for number, step in enumerate(steps, 1):
        while stepless and stepless[0].started_at < step.at:
            add(None, None, stepless[0], stepless.popleft().started_at)
        tools.update({(step.thread, call.id): call.name for call in step.tool_calls})
        tool = tools.get((step.thread, step.tool_call_id), "")
        add(number, step, uncounted.pop(step.call_id or 0, None), step.at, tool)
    for call in stepless:
        add(None, None, call, call.started_at)
    return events


def spend_of(call: Call) -> Spend:
    return Spend(
        calls=1,
        input_tokens=call.usage.input_tokens if call.usage else 0,
        output_tokens=call.usage.output_tokens if call.usage else 0,
        cost_usd=call.cost_usd or 0,
        unknown_usage_calls=int(call.usage_is_unknown),
        unpriced_calls=int(call.is_unpriced),
    )
