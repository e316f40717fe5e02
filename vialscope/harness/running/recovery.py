"""Whether an attempt that did not end goes on, and how, or gives its place to a new one."""

import time
from collections.abc import Sequence

from vialscope.agents.attempt.journal_replay import DivergedError
from vialscope.agents.attempt.sandbox_workspace import SandboxWorkspace
from vialscope.agents.base import Job, SandboxAgent
from vialscope.agents.loop import Loop
from vialscope.errors import FatalError, InputError
from vialscope.formatting import shortened
from vialscope.harness.debugging.replay import replay, without_open_calls
from vialscope.models.errors import ProviderError
from vialscope.records import Arm, Attempt, Conditions, Resumption, Step
from vialscope.sandbox.errors import SandboxError
from vialscope.sandbox.snapshots import SnapshotStore
from vialscope.store.store import Store

# A fault that keeps coming at one turn lies in what the attempt has done so far.
SANDBOX_TRIES = 3
_OTHER_TRIES = 2
_MOST_NAMED = 5


def attempt_to_run(store: Store, attempt: Attempt, agent: SandboxAgent | None) -> Attempt:
    # A successor to a fork would take the place of its parent.
    if attempt.started_at is None or attempt.fork:
        return attempt
    if attempt.next_try == "go_on" and _can_be_restored(store, attempt, agent):
        return attempt
    with store.transaction():
        successor = store.add_attempt(attempt.arm, attempt.task_id, attempt.rollout)
        if attempt.next_try != "start_again":
            store.move_replies(attempt.id, successor.id)
    return successor.replace(conditions=attempt.conditions)


def with_next_try(attempt: Attempt, error: Exception, failures: int, agent: SandboxAgent | None) -> Attempt:
    """`failures` are those since its last new turn."""
    if isinstance(error, DivergedError):
        return attempt.replace(next_try="replay")
    cause = error.__cause__
    if isinstance(error, FatalError) or (isinstance(cause, ProviderError) and cause.is_retryable):
        return attempt
    # The same replies would only lead a program to the same crash.
    tries = _OTHER_TRIES if agent is None or agent.resumable else 1
    gives_up = failures + 1 >= (SANDBOX_TRIES if isinstance(error, SandboxError) else tries)
    return attempt.replace(failures=failures + 1, next_try="start_again" if gives_up else "go_on")


async def rebuild_files(workspace: SandboxWorkspace, steps: Sequence[Step], arm: Arm) -> tuple[int, ...]:
    """Where there is no snapshot. Returns the steps whose commands now give other output."""
    if not workspace.lacks_earlier_files:
        return ()
    task_dir = workspace.sandbox.task_dir
    replayed = replay(workspace.sandbox, arm, without_open_calls(steps), len(steps))
    diverged = [one async for one in replayed if one.outcome == "differs"]
    await workspace.snapshot()
    if task_dir not in steps[0].text:
        workspace.not_restored.append(f"The task folder is now {task_dir}.")
    if diverged:
        commands = "; ".join(f"`{shortened(str(one.call.command), 80)}`" for one in diverged[:_MOST_NAMED])
        workspace.not_restored.append(
            "The earlier commands were run again to make the files, and those may differ, since "
            f"{len(diverged)} of them gave other output: {commands}."
        )
    return tuple(dict.fromkeys(one.step for one in diverged))


def _can_be_restored(store: Store, attempt: Attempt, agent: SandboxAgent | None) -> bool:
    steps = store.steps(attempt.id)
    if isinstance(agent, Loop):  # its steps are its conversation, and its commands can make its files again
        was_paid_for = store.journal(attempt.id) or any(step.call_id for step in steps)
        return bool(steps and was_paid_for) and _has_its_images(store, steps)
    if not steps or not store.journal(attempt.id):
        return False
    if agent is None:
        return True
    digest = steps[-1].snapshot
    snapshot = SnapshotStore(store).load(digest) if agent.resumable and digest else None
    return snapshot is not None and not snapshot.mid_command


def _has_its_images(store: Store, steps: Sequence[Step]) -> bool:
    """Where one is damaged, a new attempt makes it again on its way through the same replies."""
    try:
        for digest in {shown.rendered.blob for step in steps for shown in step.images}:
            store.blobs.get(digest)
    except InputError:
        return False
    return True


def unedited_steps(store: Store, attempt: Attempt, job: Job) -> Sequence[Step]:
    """A command that is run again is held against its true output, and not against a fork's edit."""
    fork, steps = attempt.fork, job.recorder.earlier
    if fork is None or fork.result is None:
        return steps
    return [*store.steps(fork.parent)[: fork.step], *steps[fork.step :]]


def record_resumption(
    store: Store,
    attempt: Attempt,
    job: Job,
    before: Conditions | None,
    not_restored: Sequence[str] = (),
    diverged_steps: tuple[int, ...] = (),
) -> Attempt:
    if not job.recorder.earlier:
        return attempt
    after_step = len(job.recorder.earlier)
    resumption = Resumption(
        after_step=after_step,
        at=time.time(),
        not_restored=tuple(not_restored),
        diverged_steps=diverged_steps,
        earlier_conditions=before,
    )
    attempt = attempt.replace(resumptions=(*attempt.resumptions, resumption))
    store.update_attempt(attempt)
    job.recorder.note(" ".join([f"The attempt goes on from step {after_step}.", *not_restored]))
    return attempt
