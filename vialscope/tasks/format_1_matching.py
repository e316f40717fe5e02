"""Recognising the tasks of a format-1 run, whose ids and readings came from earlier rules."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from string import ascii_uppercase
from typing import Any

from vialscope.records import Task, TaskImage
from vialscope.store.blobs import Blobs
from vialscope.store.images import open_stored, with_digest
from vialscope.tabular.cells import is_blank, label_key
from vialscope.tabular.rows import FormattedNumber, Unreadable
from vialscope.tasks.identity import has_generated_id, with_ids
from vialscope.tasks.known_datasets import Fields
from vialscope.tasks.options import NAMES_LETTERS


def is_format_1(task: Task) -> bool:
    return any(image.digest is None for image in task.images)


class StoredRows:
    """Finds the stored task that was read from a row. Such a run kept no copy of its table."""

    def __init__(self, stored: Iterable[Task]) -> None:
        self._by_question: dict[tuple[Any, ...], list[Task]] = defaultdict(list)
        for task in filter(is_format_1, stored):
            self._by_question[tuple(task.question.split()), _files(task.images)].append(task)

    def take(self, fields: Fields, images: Sequence[TaskImage], read: Task | None) -> Task | None:
        """`read` is what today's rules make of the row, unless they refuse it. None for an edited row."""
        if not self._by_question:
            return None
        fields = {name: cell.shown if isinstance(cell, Unreadable) else cell for name, cell in fields.items()}
        alike = self._by_question.get((tuple(str(fields.get("question")).split()), _files(images)), [])
        for task in alike:
            given_id = fields.get("id")
            same_id = has_generated_id(task) if is_blank(given_id) else _same_cell(given_id, task.id)
            if same_id and _came_from(task, fields, read):
                alike.remove(task)
                return task
        return None


def with_digests(stored: Iterable[Task], blobs: Blobs, current: Sequence[Task], read: Blobs) -> list[Task]:
    """For `compare_tasks`. An image that today's rules would show differently gets none, and so differs."""
    images = [image for task in current for image in task.images]
    by_file = {(image.original, image.page): image for image in images}
    by_digest = {image.identity: image for image in images}
    kept = {task.id: task.images for task in current}

    def filled(image: TaskImage) -> TaskImage:
        now = by_file.get((image.original, image.page))
        if now is None:
            known = with_digest(image, blobs)
            if (now := by_digest.get(known.identity)) is None:
                return known
        shown = (open_stored(*one).convert("RGB") for one in ((image.rendered, blobs), (now.rendered, read)))
        alike = image.rendered == now.rendered or next(shown).tobytes() == next(shown).tobytes()
        return image.replace(digest=now.digest) if alike else image

    return [
        task.replace(images=tuple(map(filled, task.images)))
        if is_format_1(task) and kept.get(task.id) != task.images
        else task
        for task in stored
    ]


def with_format_1_ids(tasks: Sequence[Task]) -> list[Task]:
    return with_ids(
        [task.replace(id="") if has_generated_id(task) else task for task in tasks], file_fingerprint
    )


def has_shuffled_choices(task: Task) -> bool:
    """A run of format 1 didn't record it, so there an order that its shuffle gives counts as one."""
    if task.choices and is_format_1(task) and not task.choices_are_shuffled:
        seed = file_fingerprint(task)
        ranks = [hashlib.sha256(f"{seed}\0{choice}".encode()).digest() for choice in task.choices]
        return ranks == sorted(ranks)
    return task.choices_are_shuffled


def differ_only_by_our_shuffle(one: Task, other: Task) -> bool:
    """As between releases. An option such as `Both A and B` means something else in another order."""
    are_free = all(map(has_shuffled_choices, (one, other))) and not any(
        map(NAMES_LETTERS.fullmatch, one.choices)
    )
    return are_free and sorted(one.choices) == sorted(other.choices)


def file_fingerprint(task: Task) -> str:
    """Format 1 knew an image by its file, and not by its pixels."""
    files = [(image.original, image.page) for image in task.images]
    asked = [task.question, task.kind, sorted(task.choices), files]
    return hashlib.sha256(json.dumps(asked).encode()).hexdigest()


def _came_from(task: Task, fields: Fields, read: Task | None) -> bool:
    if read and (_details(read) != _details(task) or read.kind != task.kind):
        return False
    answer = fields.get("answer")
    if is_blank(fields.get("distractors")):
        same_choices = _words(fields.get("choices")) == _words(task.choices)
    else:
        same_choices = sorted(_words([answer, fields["distractors"]])) == sorted(_words(task.choices))
    if read and read.choices == task.choices:
        same_choices = True
    elif read and fields.get("choices") and sorted(read.choices) == sorted(task.choices):
        return False
    if read and read.accepted_answers == task.accepted_answers:
        return same_choices
    position = task.choices.index(task.answer) if task.choices else None
    picks_it = position is not None and (
        str(answer).strip("(.) ").upper() == ascii_uppercase[position]
        or str(fields.get("correct_index")) == str(position)
    )
    return same_choices and (picks_it or _same_cell(answer, task.answer))


def _same_cell(cell: Any, stored: str) -> bool:
    if isinstance(cell, FormattedNumber):  # it was read without its format
        return re.sub(r"\D", "", cell.digits).strip("0") == re.sub(r"\D", "", stored).strip("0")
    return str(cell).split() == stored.split() or str(cell) == f"{stored}.0"


def _details(task: Task) -> tuple[Any, ...]:
    return (
        task.lower,
        task.upper,
        label_key(task.domain or ""),
        label_key(task.category or ""),
        task.source,
        task.tags,
    )


def _files(images: Sequence[TaskImage]) -> tuple[tuple[str, str], ...]:
    """With the pages that were asked for, and not those that were found."""
    return tuple(dict.fromkeys((image.original, image.name.partition("#")[2]) for image in images))


def _words(cell: Any) -> tuple[str, ...]:
    """What is left of a cell wherever it is split, and whether or not its options keep their letters."""
    if isinstance(cell, list | tuple | dict):
        parts = cell.values() if isinstance(cell, dict) else cell
        return tuple(word for part in parts for word in _words(part))
    written = "" if is_blank(cell) else cell.digits if isinstance(cell, FormattedNumber) else str(cell)
    return tuple(re.findall(r"""[^\s,;|'"\[\](){}]+""", re.sub(r"\b[A-Z](?:[.:] |\))", " ", written)))
