"""Opening a shell in a fresh sandbox, with an attempt's files as they were at a step."""

import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence

from pydantic import JsonValue

from vialscope.agents.attempt.input_files import write_input_files
from vialscope.harness.debugging.history import invocation_of, steps_up_to
from vialscope.harness.debugging.replay import Replayed, replay
from vialscope.records import Arm, Attempt, Step
from vialscope.sandbox.backends.base import Backend
from vialscope.sandbox.backends.registry import make_backend
from vialscope.sandbox.resources import Resources
from vialscope.sandbox.sandbox import Sandbox
from vialscope.sandbox.snapshots import Snapshots, SnapshotStore
from vialscope.store.store import Store
from vialscope.terminal import say

_WORDS = {
    "same": ("same output", "dim"),
    "differs": ("output differs (- then, + now)", "yellow"),
    "unchecked": ("replayed", "dim"),
    "skipped": ("not replayed", "yellow"),
}


async def open_shell(
    store: Store, attempt_id: str, step: int | None, kind: str | None, image: str | None
) -> int:
    """Returns the shell's exit code."""
    attempt = store.attempt(attempt_id)
    steps, last = store.steps(attempt.id), len(steps_up_to(store, attempt.id, step))
    backend = await _prepared_backend(store, attempt, kind, image)
    sandbox = await backend.start()
    try:
        await write_input_files(
            sandbox, store.blobs, attempt.question_of(store.task_of(attempt)), attempt.demonstration
        )
        differences = await _restore_files(sandbox, store, steps, last)
        if differences is None:
            summary = await _replay(sandbox, store.arms()[attempt.arm], steps, last)
        else:
            summary = f"The files are as they were at step {last}{', but for that' * bool(differences)}."
            for difference in differences:
                say(difference, "yellow")
        say(f"{summary} This is a fresh {backend.name} sandbox, gone when you exit.", "bold")
        return await sandbox.interactive()
    finally:
        await sandbox.close()


async def _restore_files(
    sandbox: Sandbox, store: Store, steps: Sequence[Step], last: int
) -> list[str] | None:
    """As they were once the calls made in steps 1 to `last` had ended, in a sandbox with the task's files.

    Returns what is not as it was, or None where there is no snapshot.
    """
    open_calls = set()
    digest = None
    for number, step in enumerate(steps, 1):
        if number <= last:
            open_calls |= {(step.thread, call.id) for call in step.tool_calls}
        if number <= last or (step.thread, step.tool_call_id) in open_calls:
            digest = step.snapshot
        open_calls.discard((step.thread, str(step.tool_call_id)))
    snapshots = SnapshotStore(store)
    snapshot = snapshots.load(digest) if digest else None
    return await Snapshots(sandbox, snapshots).restore(digest, snapshot) if digest and snapshot else None


async def _replay(sandbox: Sandbox, arm: Arm, steps: Sequence[Step], last: int) -> str:
    if last:
        say("The run has no snapshot of this step, so its commands are run again.")
    outcomes: Counter[str] = Counter()
    async for replayed in replay(sandbox, arm, steps, last):
        outcomes[replayed.outcome] += 1
        _print_replayed(replayed)
    return (
        f"Commands replayed: {outcomes.total() - outcomes['skipped']}; with other output: "
        f"{outcomes['differs']}; calls not replayed: {outcomes['skipped']}."
    )


async def _prepared_backend(
    store: Store, attempt: Attempt, sandbox: str | None, image: str | None
) -> Backend:
    invocation = invocation_of(store, attempt)
    settings: Mapping[str, JsonValue] = invocation.settings if invocation else {}
    # A run folder may be a stranger's, so it can choose neither `local` nor an image to pull.
    sandbox = sandbox or ("bubblewrap" if "bubblewrap" in str(settings.get("sandbox")) else "docker")
    backend = make_backend(
        sandbox, image=image, resources=Resources.model_validate(settings.get("resources", {}))
    )
    if not backend.isolated:
        say("Warning: the local sandbox isolates nothing; what the attempt left runs as you.", "yellow")
    versions = await backend.prepare(say)
    if invocation and invocation.versions.get("image") != versions.get("image"):
        used = settings.get("image") or f"another {settings.get('sandbox')} environment"
        say(f"The attempt ran in {used}, so packages and paths may differ.", "yellow")
    return backend


def _print_replayed(replayed: Replayed) -> None:
    words, style = _WORDS[replayed.outcome]
    call = replayed.call
    what = f"{call.name} {call.arguments}" if call.command is None else f"$ {call.command}"
    first_line, _, rest = what.strip().partition("\n")
    say(f"step {replayed.step}: {first_line[:80]}{' …' * bool(rest or first_line[80:])}: {words}", style)
    if replayed.remark and replayed.outcome != "unchecked":
        say(textwrap.indent(replayed.remark, "    "), style)
