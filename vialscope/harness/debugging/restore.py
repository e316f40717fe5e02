"""Going back to any step of an attempt: in a sandbox to look around in, or as the start of a new attempt."""

from collections.abc import Sequence

from vialscope.errors import InputError
from vialscope.records import Attempt, Step
from vialscope.sandbox.protocol import Sandbox
from vialscope.sandbox.snapshots import Snapshots, SnapshotStore
from vialscope.store.store import Store


def steps_up_to(store: Store, attempt_id: str, last: int | None) -> list[Step]:
    steps = store.steps(attempt_id)
    if last is not None and last > len(steps):
        raise InputError(f"{attempt_id} has {len(steps)} steps, so there is no step {last}")
    return steps[:last]


def start_from(store: Store, attempt: Attempt, steps: Sequence[Step]) -> None:
    """Give a `loop` attempt that has not started these steps of another, which may have been edited.

    `run_attempt` then goes on from them, with their turns, time and cost counted against its limits but not
    paid again. Its first `Resumption` says what did not come back the same.
    """
    with store.transaction():
        for step in steps:
            store.add_step(attempt.id, step)


async def restore_files(sandbox: Sandbox, store: Store, steps: Sequence[Step], last: int) -> list[str] | None:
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
