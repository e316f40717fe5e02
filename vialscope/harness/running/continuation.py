"""Whether an attempt that did not end goes on, or gives its place to a new one."""

from vialscope.agents.journal import DivergedError
from vialscope.agents.protocol import SandboxAgent
from vialscope.errors import FatalError
from vialscope.models.errors import ProviderError
from vialscope.records import Attempt
from vialscope.sandbox.protocol import SandboxError
from vialscope.sandbox.snapshots import SnapshotStore
from vialscope.store.store import Store

# A fault that keeps coming at one turn lies in what the attempt has done so far.
SANDBOX_TRIES = 3
_OTHER_TRIES = 2


def attempt_to_run(store: Store, attempt: Attempt, agent: SandboxAgent | None) -> Attempt:
    if attempt.started_at is None:
        return attempt
    if attempt.next_try == "go_on" and _can_be_restored(store, attempt, agent):
        return attempt
    with store.transaction():
        successor = store.add_attempt(attempt.arm, attempt.task_id, attempt.rollout)
        if attempt.next_try != "start_again":
            store.move_replies(attempt.id, successor.id)
    return successor.replace(conditions=attempt.conditions)


def after_fault(attempt: Attempt, error: Exception, failures: int, agent: SandboxAgent | None) -> Attempt:
    """`failures` are those since its last new turn."""
    if isinstance(error, DivergedError):
        return attempt.replace(next_try="replay")
    cause = error.__cause__
    if isinstance(error, FatalError) or (isinstance(cause, ProviderError) and cause.may_pass):
        return attempt
    # The same replies would only lead a program to the same crash.
    tries = _OTHER_TRIES if agent is None or agent.resumable else 1
    gives_up = failures + 1 >= (SANDBOX_TRIES if isinstance(error, SandboxError) else tries)
    return attempt.replace(failures=failures + 1, next_try="start_again" if gives_up else "go_on")


def _can_be_restored(store: Store, attempt: Attempt, agent: SandboxAgent | None) -> bool:
    steps = store.steps(attempt.id)
    if not steps or not (store.journal(attempt.id) or any(step.snapshot and step.call_id for step in steps)):
        return False
    if agent is None:
        return True
    digest = steps[-1].snapshot
    snapshot = SnapshotStore(store).load(digest) if agent.resumable and digest else None
    return snapshot is not None and not snapshot.mid_command
