"""The steps of a trajectory that a reader would jump to: failures, images and changes of the answer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from vialscope.grader.extraction import extract
from vialscope.records import Task
from vialscope.viewer.trajectory.overlays import ViewedRegion
from vialscope.viewer.trajectory.step_text import exception_in, readable_output
from vialscope.viewer.trajectory.timeline import TimelineEvent

EntryKind = Literal["failure", "image", "answer"]

# A sign, a name, and the key that goes to the next one; with Shift, it goes to the one before.
ENTRY_KINDS: dict[EntryKind, tuple[str, str, str]] = {
    "failure": ("✕", "failure", "f"),
    "image": ("▣", "image", "i"),
    "answer": ("✎", "answer", "a"),
}
_HARMLESS_CALLS = ("ok", "in_flight", "rate_limited")


@dataclass(frozen=True)
class OutlineEntry:
    kind: EntryKind
    event: TimelineEvent
    text: str


def outline(
    task: Task, events: Sequence[TimelineEvent], views: Mapping[int, list[ViewedRegion]], *, confidence: bool
) -> Iterator[OutlineEntry]:
    """`views` are by step, and `confidence` is whether answers state one."""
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
        return (
            f"{call.outcome.replace('_', ' ')} call" if call and call.outcome not in _HARMLESS_CALLS else None
        )
    if step.kind == "refusal":
        return "refused by the gateway"
    if step.kind != "tool_result":
        return None
    # A pipe or a later command can give a script that crashed the exit code 0.
    output = readable_output(step.text)
    if exception := exception_in(output):
        return exception
    last_line = output.strip().rpartition("\n")[2]
    return (
        (last_line or (f"exit code {step.exit_code}" if step.exit_code else "failed"))
        if step.failed
        else None
    )


def _view_name(view: ViewedRegion) -> str:
    name = PurePosixPath(view.shown.path or "").name
    return f"view {view.number}" + (f" · {name}" if name else "")
