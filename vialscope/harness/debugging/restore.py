"""Going back to any step of an attempt: in a sandbox to look around in, or as the start of a new attempt."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from vialscope.errors import InputError
from vialscope.harness.local_state import knows_sandbox
from vialscope.records import Attempt, Invocation, Step
from vialscope.sandbox.backends.registry import diagnose
from vialscope.sandbox.resources import Resources
from vialscope.sandbox.sandbox import Sandbox
from vialscope.sandbox.snapshots import Snapshots, SnapshotStore
from vialscope.store.store import Store


class SandboxSettings(NamedTuple):
    sandbox: str
    image: str | None
    resources: Resources


def steps_up_to(store: Store, attempt_id: str, last: int | None) -> list[Step]:
    steps = store.steps(attempt_id)
    if last is not None and last > len(steps):
        raise InputError(f"{attempt_id} has {len(steps)} steps, so there is no step {last}")
    return steps[:last]


def last_word_in(steps: Sequence[Step]) -> int | None:
    """The step with which a `loop` model ended. From there it goes on only if it is spoken to."""
    turns = [(number, step) for number, step in enumerate(steps, 1) if step.kind in ("user", "reply")]
    return next((number for number, step in turns[-1:] if step.kind == "reply" and not step.tool_calls), None)


def invocation_of(store: Store, attempt: Attempt) -> Invocation | None:
    """The command that last planned its arm before it began."""
    planning = [one for one in store.invocations() if one.planned(attempt.arm)]
    return next((one for one in reversed(planning) if one.at <= (attempt.started_at or one.at)), None)


def sandbox_settings(
    store: Store, attempt: Attempt, kind: str | None, image: str | None, warn: Callable[[str], None]
) -> SandboxSettings:
    """As given, or else the attempt's.

    A run may be a stranger's, so it chooses `local`, a cluster or an image only on the machine that made it.
    """
    invocation = invocation_of(store, attempt)
    settings = invocation.settings if invocation else {}
    own_kind = str(settings.get("sandbox") or "docker")
    named = store.arms()[attempt.arm].setup.get("image") or settings.get("image")
    own_image = str(named) if named else None
    is_ours = invocation is not None and knows_sandbox(invocation, own_image)
    if kind is None and (is_ours or own_kind in ("docker", "bubblewrap")):
        kind = own_kind
    elif kind is None:
        kind = "bubblewrap" if own_kind != "ray" and diagnose("bubblewrap") is None else "docker"
        warn(
            f"this machine has no record of making the run, so {kind} takes the place of its {own_kind} "
            f"sandbox, and paths may differ. If you trust the run, give --sandbox {own_kind}"
        )
    if image is None and own_image and kind in ("docker", "ray"):
        image = own_image if is_ours else None
        if not is_ours:
            warn(f"the attempt ran in the image {own_image}. If you trust the run, give it with --image")
    return SandboxSettings(kind, image, Resources.model_validate(settings.get("resources", {})))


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
