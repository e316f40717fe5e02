"""A command's outcome, put into words for the model."""

import signal
from dataclasses import dataclass

from vialscope.sandbox.client.connection import RunnerOutcome

MAX_COMMAND_BYTES = 500_000
# Numbers that mean the same on every system. SIGPIPE is left out, as `| head` makes it routine.
_SIGNALS = {
    128 + number: number.name
    for number in (
        signal.SIGHUP,
        signal.SIGINT,
        signal.SIGABRT,
        signal.SIGKILL,
        signal.SIGSEGV,
        signal.SIGTERM,
    )
}


@dataclass(frozen=True)
class CommandResult:
    output: str  # stdout and stderr together; the middle is cut where it is too long
    exit_code: int | None  # None where the command never ended by itself
    seconds: float
    timed_out: bool = False
    notes: tuple[str, ...] = ()  # what the model should be told: cut output, a kill, a background job


def refusal(command: str) -> CommandResult | None:
    """The result of a command that no shell could be given."""
    if "\0" in command:
        reason = "it holds a NUL character"
    elif len(command.encode()) > MAX_COMMAND_BYTES:
        reason = f"it is longer than {MAX_COMMAND_BYTES:,} bytes"
    else:
        return None
    return CommandResult("", None, 0.0, notes=(f"The command was not run, because {reason}.",))


def result_of(outcome: RunnerOutcome, kept: bytes, seconds: float, deadline_s: float) -> CommandResult:
    notes = _notes(outcome, deadline_s)
    if outcome.printed > len(kept):
        head = len(kept) - len(kept) // 2
        gap = f"\n[... {outcome.printed - len(kept):,} bytes cut ...]\n"
        kept = kept[:head] + gap.encode() + kept[head:]
        notes.append(f"The output was {outcome.printed:,} bytes long, so its middle was cut.")
    exit_code = None if outcome.timed_out else outcome.exit_code
    return CommandResult(kept.decode(errors="replace"), exit_code, seconds, outcome.timed_out, tuple(notes))


def _notes(outcome: RunnerOutcome, deadline_s: float) -> list[str]:
    notes = []
    if outcome.timed_out:
        notes.append(
            f"The command was killed, with all that it started, at its time limit of {deadline_s:g} s."
        )
    if outcome.out_of_memory:
        notes.append("The sandbox ran out of memory, and a process was killed.")
    if not notes and outcome.exit_code in _SIGNALS:
        notes.append(f"The exit code is that of a process killed by {_SIGNALS[outcome.exit_code]}.")
    if outcome.out_of_processes:
        notes.append("The sandbox reached its limit on processes, so every background process was killed.")
    if outcome.out_of_disk:
        notes.append("The task folder is full. Delete files to make room.")
    if outcome.background:
        notes.append(
            "A background job is still running. What it prints from now on is lost, unless it goes to a file."
        )
    return notes
