"""What makes a task the same task: its id, and how the tasks of a file differ from those of a run."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from vialscope.records import Task
from vialscope.tasks.options import NAMES_LETTERS

Change = Literal["unchanged", "details", "reference", "question", "gone", "returned", "new"]

_GENERATED_ID = re.compile(r"task-[0-9a-f]{12}(?:-\d+)?")
_LEAST_SIMILARITY = 0.6  # of a question and its edited form
_FIELDS_BY_CHANGE: dict[Change, tuple[str, ...]] = {  # the change that undoes most comes first
    "question": ("question", "images", "kind", "choices"),
    "reference": ("answer", "other_answers", "lower", "upper"),
    "details": ("domain", "category", "source", "tags", "readings", "evidence"),
}


@dataclass(frozen=True)
class TaskChange:
    """`question` undoes a task's attempts, `reference` only its verdicts, and `details` neither."""

    change: Change
    stored: Task | None  # None for a new one
    current: Task | None  # under the id that it has in the run; None for one that is gone
    fields: tuple[str, ...] = ()  # all that differ


def fingerprint(task: Task) -> str:
    """Of what a model is asked: not of the answer, the order of the options or how an image was saved."""
    return fingerprint_with(task, _pixels(task))


def fingerprint_with(task: Task, image_keys: Sequence[object]) -> str:
    asked = [task.question, task.kind, sorted(task.choices), image_keys]
    return hashlib.sha256(json.dumps(asked).encode()).hexdigest()


def has_generated_id(task: Task) -> bool:
    return bool(_GENERATED_ID.fullmatch(task.id))


def with_ids(tasks: Sequence[Task], digest: Callable[[Task], str] = fingerprint) -> list[Task]:
    """Tasks with an empty id get one. Duplicates are numbered by their answers, not by their rows."""
    named, taken = list(tasks), {task.id for task in tasks}
    unnamed = (index for index, task in enumerate(tasks) if not task.id)
    for index in sorted(unnamed, key=lambda index: tasks[index].model_dump_json()):
        named[index] = tasks[index].replace(id=_take_id(f"task-{digest(tasks[index])[:12]}", taken))
    return named


def compare_tasks(stored: Iterable[Task], current: Sequence[Task]) -> list[TaskChange]:
    """One entry for each current task, in order, and then one for each stored task that is gone.

    A task with an id of the user's is known by that. One without is known by what it holds, and after an
    edit by what it still holds. A user's own columns are no part of a task.
    """
    unmatched = {task.id: task for task in stored}
    taken = {*unmatched, *(task.id for task in current if not has_generated_id(task))}
    partners = _take_partners(unmatched, current)
    changes = []
    for index, task in enumerate(current):
        if index in partners:
            changes.append(difference(partners[index], _in_stored_order(partners[index], task)))
        else:  # an edited task keeps the id of its first wording, which a new one could have again
            free_id = _take_id(task.id, taken) if has_generated_id(task) else task.id
            changes.append(TaskChange("new", None, task.replace(id=free_id)))
    return changes + [TaskChange("gone", task, None) for task in unmatched.values()]


def _take_partners(unmatched: dict[str, Task], current: Sequence[Task]) -> dict[int, Task]:
    """For each index in `current`, the stored task that it is. That one is removed from `unmatched`."""
    partners = {
        index: unmatched.pop(task.id)
        for index, task in enumerate(current)
        if task.id in unmatched and not has_generated_id(task)
    }
    keys: list[Callable[[Task], Hashable]] = [  # the surest first
        lambda task: (fingerprint(task), task.answer, task.id),
        lambda task: (fingerprint(task), task.answer),
        fingerprint,
        lambda task: task.id,
        _pixels,  # many questions can share an image, so here their wording must be similar too
        lambda task: (task.question, *(image.name for image in task.images)),
    ]
    for key in keys:
        groups = defaultdict(list)
        for old in filter(has_generated_id, unmatched.values()):
            groups[key(old)].append(old)
        pairs = [
            (_similarity(old, task) if key is _pixels else 1, index, old.id)
            for index, task in enumerate(current)
            if groups and index not in partners
            for old in groups.get(key(task), ())
        ]
        for similarity, index, old_id in sorted(pairs, key=lambda pair: (-pair[0], *pair[1:])):
            if similarity >= _LEAST_SIMILARITY and index not in partners and old_id in unmatched:
                partners[index] = unmatched.pop(old_id)
    return partners


def _in_stored_order(old: Task, new: Task) -> Task:
    """Format 1 shuffled options in another way, and the stored answers are letters."""
    order_is_free = new.choices_are_shuffled and not any(map(NAMES_LETTERS.fullmatch, new.choices))
    return new.replace(choices=old.choices) if order_is_free and fingerprint(old) == fingerprint(new) else new


def difference(old: Task, new: Task) -> TaskChange:
    def differs(name: str) -> bool:
        if name == "images":
            return _pixels(old) != _pixels(new)
        # No attempt can have used readings or evidence that were not there.
        may_be_added = name in ("readings", "evidence") and not getattr(old, name)
        return not may_be_added and getattr(old, name) != getattr(new, name)

    fields = {name: change for change, names in _FIELDS_BY_CHANGE.items() for name in names if differs(name)}
    return TaskChange(next(iter(fields.values()), "unchanged"), old, new.replace(id=old.id), tuple(fields))


def _pixels(task: Task) -> tuple[str, ...]:
    return tuple(image.identity for image in task.images)


def _similarity(old: Task, new: Task) -> float:
    return SequenceMatcher(None, old.question, new.question, autojunk=len(old.question) > 1000).ratio()


def _take_id(wanted: str, taken: set[str]) -> str:
    stem, number = wanted[: len("task-") + 12], 1
    while wanted in taken:
        number += 1
        wanted = f"{stem}-{number}"
    taken.add(wanted)
    return wanted
