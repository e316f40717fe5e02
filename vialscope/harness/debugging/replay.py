"""Running an attempt's commands again, for a run that has no snapshots."""

import difflib
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from vialscope.agents.tools import command_step
from vialscope.records import LOOP, Arm, Step, ToolCall
from vialscope.sandbox.client.command_result import CommandResult
from vialscope.sandbox.sandbox import Sandbox

_DIFF_LINES = 12


@dataclass(frozen=True)
class Replayed:
    step: int
    call: ToolCall
    outcome: Literal["same", "differs", "unchecked", "skipped"]
    remark: str = ""


async def replay(sandbox: Sandbox, arm: Arm, steps: Sequence[Step], up_to: int) -> AsyncIterator[Replayed]:
    """Runs the commands that were given in steps 1 to `up_to`."""
    for number, call, recorded in _calls(steps, up_to):
        if call.command is not None:
            result = await sandbox.run(call.command, deadline_s=arm.limits.command_timeout_s)
            yield _compare(number, call, recorded, result, exactly=arm.base_agent == LOOP)
        elif not (recorded and (recorded.images or recorded.failed)) and arm.base_agent != LOOP:
            # A look at an image, or a call that failed, left nothing behind.
            yield Replayed(
                number, call, "skipped", "it is not a shell command, so any change it made is missing"
            )


def without_open_calls(steps: Sequence[Step]) -> list[Step]:
    """For a `loop` attempt that goes on, and will itself make the calls that have no result yet."""
    trimmed, results = [], 0
    for step in reversed(steps):
        results += step.kind == "tool_result"
        if step.kind == "reply":
            step, results = step.replace(tool_calls=step.tool_calls[:results]), 0
        trimmed.append(step)
    return trimmed[::-1]


def _calls(steps: Sequence[Step], up_to: int) -> Iterator[tuple[int, ToolCall, Step | None]]:
    for number, step in enumerate(steps[:up_to], 1):
        for call in step.tool_calls:
            results = (
                later
                for later in steps[number:]
                if (later.tool_call_id, later.thread) == (call.id, step.thread)
            )
            yield number, call, next(results, None)


def _compare(
    number: int, call: ToolCall, recorded: Step | None, result: CommandResult, exactly: bool
) -> Replayed:
    if recorded is None:
        return Replayed(number, call, "unchecked", "the attempt ended before this command's output came back")
    now = command_step(result).text if exactly else result.output.strip()
    # Other programs wrap a command's output in words of their own.
    same_output = now == recorded.text if exactly else now in recorded.text
    if recorded.exit_code not in (None, result.exit_code):
        remark = f"the exit code was {recorded.exit_code}, and is now {result.exit_code}"
        return Replayed(number, call, "differs", "\n".join([remark, *_diff(recorded.text, now)]))
    if not same_output:
        return Replayed(number, call, "differs", "\n".join(_diff(recorded.text, now)))
    if not now:
        return Replayed(number, call, "unchecked", "it prints nothing now, which can't be told from the log")
    return Replayed(number, call, "same")


def _diff(then: str, now: str) -> list[str]:
    lines = list(difflib.unified_diff(then.splitlines(), now.splitlines(), "then", "now", n=0, lineterm=""))
    changed = [line for line in lines[2:] if not line.startswith("@@")]
    more = [f"and {len(changed) - _DIFF_LINES} more lines"] if len(changed) > _DIFF_LINES else []
    return [*changed[:_DIFF_LINES], *more]
