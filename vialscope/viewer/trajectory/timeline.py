"""An attempt's steps and its ledger rows, as one list with the spend so far, and the outline of that list."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from vialscope.analysis.cost.money import add_up
from vialscope.grader.extraction import extract
from vialscope.records import Attempt, Call, Spend, Step, Task
from vialscope.viewer.trajectory.overlays import ViewedRegion
from vialscope.viewer.trajectory.step_text import exception_in, readable_output

_HARMLESS_OUTCOMES = ("ok", "in_flight", "rate_limited")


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


class OutlineEntry(NamedTuple):
    kind: Literal["failure", "image", "answer"]
    event: TimelineEvent
    text: str


def outline(
    task: Task, events: Sequence[TimelineEvent], views: Mapping[int, list[ViewedRegion]], *, confidence: bool
) -> Iterator[OutlineEntry]:
    """The events that a reader would jump to. `views` are by step, and answers may state a `confidence`."""
    answer = None
    for event in events:
        if failure := _failure(event):
            yield OutlineEntry("failure", event, failure)
        if shown := views.get(event.number or 0):
            yield OutlineEntry("image", event, ", ".join(map(_view_name, shown)))
        if event.step and event.step.kind == "answer":
            found = extract(event.step.text, task.without_answer(), confidence=confidence)
            if found.candidate != answer:
                answer = found.candidate
                yield OutlineEntry("answer", event, "no answer" if answer is None else f"answer {answer}")


def _failure(event: TimelineEvent) -> str | None:
    step, call = event.step, event.call
    if step is None:
        outcome = call.outcome if call else "ok"
        return None if outcome in _HARMLESS_OUTCOMES else f"{outcome.replace('_', ' ')} call"
    if step.kind == "refusal":
        return "refused by the gateway"
    if step.kind != "tool_result":
        return None
    # A pipe or a later command can give a script that crashed the exit code 0.
    output = readable_output(step.text)
    if exception := exception_in(output):
        return exception
    if not step.failed:
        return None
    last_line = output.strip().rpartition("\n")[2]
    return last_line or (f"exit code {step.exit_code}" if step.exit_code else "failed")


def _view_name(view: ViewedRegion) -> str:
    name = PurePosixPath(view.shown.path or "").name
    return f"view {view.number}" + (f" · {name}" if name else "")
