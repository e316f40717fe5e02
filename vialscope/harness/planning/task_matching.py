"""The tasks of a file beside those that a run folder already holds."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace

from vialscope.harness.planning.experiment import Experiment
from vialscope.records import Task
from vialscope.store.blobs import Blobs, digest_of
from vialscope.store.store import Store
from vialscope.tasks.first_format import with_digests, with_first_format_ids
from vialscope.tasks.identity import TaskChange, compare_tasks
from vialscope.tasks.reading import TaskSet, read_tasks
from vialscope.terminal import printable


def read_for_run(
    source: str, experiment: Experiment, store: Store | None, blobs: Blobs, progress: Callable[[str], None]
) -> TaskSet:
    """Under the ids that they have in the run. An unchanged task has its stored images, also in `blobs`."""
    stored = list(store.tasks().values()) if store else []
    read = read_tasks(source, blobs, columns=experiment.columns, progress=progress, stored=stored)
    origin = printable(read.origin)
    tasks = [task.replace(origin=origin) for task in read.tasks]
    if store:
        by_id = {task.id: task for task in stored}
        for index, change in enumerate(task_changes(store, tasks, blobs)):
            if task := change.current:
                if change.change == "unchanged":
                    task = task.replace(images=by_id[task.id].images, origin=by_id[task.id].origin)
                    for image in task.images:
                        blobs.copy_from(store.blobs, image.rendered.blob)
                tasks[index] = task
    return replace(read, tasks=tasks, origin=origin)


def task_changes(store: Store, tasks: Sequence[Task], blobs: Blobs, origin: str = "") -> list[TaskChange]:
    """`tasks` is the whole set, whatever the command selects of it.

    A run may hold several sets. A task is gone only if it came from `origin`, or from the same file as
    one that is still there, which covers a file that was renamed.
    """
    changes = compare_tasks(with_digests(store.tasks().values(), store.blobs, tasks, blobs), tasks)
    # A run of format 1 recorded where its commands took tasks from, but not which tasks.
    sources = {one.settings.get("tasks") for one in store.invocations() if one.command == "run"}
    own: set[str | None] = {origin, *(one.stored.origin for one in changes if one.stored and one.current)}
    if len(sources) > 1:
        own.discard(None)
    elif origin in sources:
        own.add(None)
    return [one for one in changes if one.current or (one.stored and one.stored.origin in own)]


def read_pool(
    source: str,
    experiment: Experiment,
    recorded: set[str | None],
    blobs: Blobs,
    progress: Callable[[str], None],
) -> tuple[list[Task], str]:
    """A pool of demonstrations, and the digest by which an arm knows it. `recorded` are the run's digests."""

    def digest(held: object) -> str:
        return digest_of(json.dumps(held).encode())[:12]

    pool = read_tasks(source, blobs, columns=experiment.columns, progress=progress).tasks
    if recorded:  # a run of format 1 knows it by its files
        old = with_first_format_ids(pool)
        files = digest([(t.id, t.question, t.answer, [image.original for image in t.images]) for t in old])
        if files in recorded:
            return old, files
    held = [(t.id, t.question, t.answer, t.choices, [image.identity for image in t.images]) for t in pool]
    return pool, digest(held)
