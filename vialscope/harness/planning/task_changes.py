"""How the tasks of a file differ from those that a run folder already holds."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from vialscope.harness.differences import short_value
from vialscope.harness.planning.experiment import Experiment
from vialscope.records import Arm, Attempt, Task, TaskImage
from vialscope.store.blobs import Blobs, digest_of
from vialscope.store.store import Store
from vialscope.tasks.format_1_matching import is_format_1, with_digests, with_format_1_ids
from vialscope.tasks.identity import TaskChange, compare_tasks, fingerprint, has_generated_id
from vialscope.tasks.reading import TaskSet, read_tasks
from vialscope.terminal import printable


def read_for_run(
    source: str, experiment: Experiment, store: Store | None, blobs: Blobs, progress: Callable[[str], None]
) -> TaskSet:
    """Under the ids that they have in the run. Unchanged images are the stored ones, also in `blobs`."""
    stored = stored_tasks(store) if store else []
    read = read_tasks(
        source,
        blobs,
        columns=experiment.columns,
        progress=progress,
        stored=() if experiment.amend else stored,
    )
    origin, tasks = printable(read.origin), read.tasks
    for index, task in enumerate(tasks):  # in place, since a second copy of a large set would stay in memory
        tasks[index] = task.replace(origin=origin)
    if store and stored:
        by_id, changes = {task.id: task for task in stored}, task_changes(store, tasks, blobs)
        # By its id in the file, the stored task that has the same images.
        alike = {one.stored.id: one.stored.id for one in changes if one.stored and "images" not in one.fields}
        alike |= {new_id: old_id for old_id, new_id in renamed_tasks(changes).items() if experiment.amend}
        for index, task in enumerate(one.current for one in changes if one.current):
            if task.id in alike:
                old = by_id[alike[task.id]]
                task = task.replace(images=old.images, origin=old.origin)
                for image in task.images:
                    blobs.copy_from(store.blobs, image.rendered.blob)
            tasks[index] = task
    return replace(read, origin=origin)


def task_changes(store: Store, tasks: Sequence[Task], blobs: Blobs, origin: str = "") -> list[TaskChange]:
    """`tasks` is the whole set, whatever the command selects of it.

    A run may hold several sets. A task is gone only if it came from `origin`, or from the same file as
    one that is still there, which covers a file that was renamed.
    """
    changes = compare_tasks(with_digests(stored_tasks(store), store.blobs, tasks, blobs), tasks)
    # A run of format 1 recorded where its commands took tasks from, but not which tasks.
    sources = {one.settings.get("tasks") for one in store.invocations() if one.command == "run"}
    own: set[str | None] = {origin, *(one.stored.origin for one in changes if one.stored and one.current)}
    if len(sources) > 1:
        own.discard(None)
    elif origin in sources:
        own.add(None)
    excluded = store.tasks(excluded=True)
    return [
        replace(one, change="returned") if one.current and one.current.id in excluded else one
        for one in changes
        if one.current or (one.stored and one.stored.origin in own and one.stored.id not in excluded)
    ]


def renamed_tasks(changes: Sequence[TaskChange]) -> dict[str, str]:
    """From old id to new, for the tasks that the file has under another. Ids may be swapped or reused."""
    lost = {one.stored.id: one.stored for one in changes if one.stored and one.change in ("gone", "question")}
    found = [one.current for one in changes if one.current and one.change in ("new", "question", "returned")]
    renamed: dict[str, str] = {}
    # Among duplicates, the answer says which is which.
    keys: list[Callable[[Task], object]] = [
        lambda task: (fingerprint(task), task.choices, task.answer),
        lambda task: (fingerprint(task), task.choices),
    ]
    for key in keys if lost else ():
        taken, candidates = set(renamed.values()), defaultdict(list)
        for task in (task for task in found if task.id not in taken):
            candidates[key(task)].append(task.id)
        for old_id, task in lost.items():
            if old_id not in renamed and (ids := candidates[key(task)]):
                renamed[old_id] = ids.pop(0)
    return renamed


def describe_renames(renamed: Mapping[str, str]) -> list[str]:
    return [f"task {old_id} now has the id {new_id}" for old_id, new_id in renamed.items()]


def describe_change(change: TaskChange, origin: str) -> Iterator[str]:
    old, new = change.stored, change.current
    if old and not new:
        yield f"task {old.id} ({short_value(old.question)}) is no longer in {origin}"
    elif old and new:
        task = f"task {old.id}"
        if has_generated_id(old) and "question" not in change.fields:  # its id is in no file of the user's
            task += f" ({short_value(old.question)})"
        if change.change == "returned":
            yield f"{task} was removed from the run, and is in {origin} again"
        for name in change.fields:
            if name != "images":
                before, after = (short_value(getattr(one, name)) for one in (old, new))
                yield f"{task}: {name} was {before}, and is now {after}"
            elif is_format_1(old) and _files(old) == _files(new):
                yield f"{task}: its images are shown differently today than by the release that ran it"
            else:
                yield f"{task}: its images have changed"


def image_blobs(images: Iterable[TaskImage]) -> set[str]:
    return {digest for image in images for digest in (image.original, image.rendered.blob)}


def _files(task: Task) -> list[tuple[str, int | None]]:
    return [(image.original, image.page) for image in task.images]


def with_outdated_example(store: Store, in_file: Mapping[str, Task]) -> list[Attempt]:
    arms = store.arms()
    if not any(map(_takes_examples_from_the_file, arms.values())):
        return []
    return [attempt for attempt in store.attempts() if example_is_outdated(attempt, arms, in_file)]


def example_is_outdated(attempt: Attempt, arms: Mapping[str, Arm], in_file: Mapping[str, Task]) -> bool:
    """Whether its worked example taught a wrong answer. One that was reworded or removed since did not."""
    shown = attempt.demonstration
    if not (shown and shown.task_id in in_file and _takes_examples_from_the_file(arms[attempt.arm])):
        return False
    task = in_file[shown.task_id]
    same_images = len(task.images) == len(shown.question.images) and all(
        old.identity == new.identity or (old.original, old.page) == (new.original, new.page)
        for old, new in zip(shown.question.images, task.images, strict=True)
    )
    return not same_images or shown.answer not in task.accepted_answers


def _takes_examples_from_the_file(arm: Arm) -> bool:
    settings = arm.setup.get("variant_settings")
    return isinstance(settings, dict) and not settings.get("pool")


def stored_tasks(store: Store) -> list[Task]:
    """With those that an amendment has removed."""
    return [*store.tasks().values(), *store.tasks(excluded=True).values()]


def read_pool(
    source: str,
    experiment: Experiment,
    recorded: set[str | None],
    blobs: Blobs,
    progress: Callable[[str], None],
) -> tuple[list[Task], str]:
    """A pool of demonstrations, and the digest by which an arm knows it. `recorded` are the run's digests."""

    def digest(contents: object) -> str:
        return digest_of(json.dumps(contents).encode())[:12]

    pool = read_tasks(source, blobs, columns=experiment.columns, progress=progress).tasks
    if recorded:  # a run of format 1 knows it by its files
        old = with_format_1_ids(pool)
        files = digest([(t.id, t.question, t.answer, [image.original for image in t.images]) for t in old])
        if files in recorded:
            return old, files
    contents = [(t.id, t.question, t.answer, t.choices, [image.identity for image in t.images]) for t in pool]
    return pool, digest(contents)
