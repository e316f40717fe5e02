"""Matching today's tasks with those that a run of format 1 stored, so that it resumes and can be compared.

That format knew an image by its file and not its pixels, shuffled options in another way, read some cells
differently, and kept no copy of the table. None of this can be migrated, since it needs today's task file.

`StoredRows` also serves a run of any format that began before a column was recognised as the options.
"""

import hashlib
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
from vialscope.tasks.answers import Reference
from vialscope.tasks.identity import fingerprint_with, has_generated_id, with_ids
from vialscope.tasks.known_datasets import Fields
from vialscope.tasks.options import NAMES_LETTERS
from vialscope.tasks.row import TaskRow


def is_format_1(task: Task) -> bool:
    return any(image.digest is None for image in task.images)


def file_fingerprint(task: Task) -> str:
    return fingerprint_with(task, [(image.original, image.page) for image in task.images])


def with_format_1_ids(tasks: Sequence[Task]) -> list[Task]:
    unnamed = [task.replace(id="") if has_generated_id(task) else task for task in tasks]
    return with_ids(unnamed, file_fingerprint)


def with_digests(
    stored: Iterable[Task], stored_blobs: Blobs, current: Sequence[Task], current_blobs: Blobs
) -> list[Task]:
    """For `compare_tasks`. An image that today's rules would show differently gets none, and so differs."""
    images = [image for task in current for image in task.images]
    by_file = {(image.original, image.page): image for image in images}
    by_digest = {image.identity: image for image in images}
    images_by_id = {task.id: task.images for task in current}

    def filled_in(old: TaskImage) -> TaskImage:
        new = by_file.get((old.original, old.page))
        if new is None:
            decoded = with_digest(old, stored_blobs)
            if (new := by_digest.get(decoded.identity)) is None:
                return decoded
        same = old.rendered == new.rendered or _shown(old, stored_blobs) == _shown(new, current_blobs)
        return old.replace(digest=new.digest) if same else old

    return [
        task.replace(images=tuple(map(filled_in, task.images)))
        if is_format_1(task) and images_by_id.get(task.id) != task.images
        else task
        for task in stored
    ]


def _shown(image: TaskImage, blobs: Blobs) -> bytes:
    return open_stored(image.rendered, blobs).convert("RGB").tobytes()


def has_shuffled_choices(task: Task) -> bool:
    """A run of format 1 didn't record it, so there an order that its shuffle gives counts as one."""
    if task.choices and is_format_1(task) and not task.choices_are_shuffled:
        seed = file_fingerprint(task)
        ranks = [hashlib.sha256(f"{seed}\0{choice}".encode()).digest() for choice in task.choices]
        return ranks == sorted(ranks)
    return task.choices_are_shuffled


def differ_only_by_our_shuffle(one: Task, other: Task) -> bool:
    """As between releases. An option such as `Both A and B` means something else in another order."""
    if any(map(NAMES_LETTERS.fullmatch, one.choices)) or sorted(one.choices) != sorted(other.choices):
        return False
    return has_shuffled_choices(one) and has_shuffled_choices(other)


class StoredRows:
    """Finds the stored task that was read from a row, though today's rules may read it otherwise."""

    def __init__(self, stored: Iterable[Task]) -> None:
        self._by_question: dict[tuple[Any, ...], list[Task]] = defaultdict(list)
        for task in stored:
            if is_format_1(task) or (task.extra_columns and not task.choices):
                self._by_question[_question_key(task.question, task.images)].append(task)

    def take(self, row: TaskRow, new: Task | None) -> Task | None:
        """`new` is what today's rules make of the row, unless they refuse it. None for an edited row."""
        if not self._by_question:
            return None
        fields = {name: one.shown if isinstance(one, Unreadable) else one for name, one in row.fields.items()}
        candidates = self._by_question[_question_key(str(fields.get("question")), row.images)]
        old = next((task for task in candidates if _was_read_from(task, row, fields)), None)
        if old is None:
            return None
        candidates.remove(old)
        if not new or _as_asked(new) != _as_asked(old):
            row.warn("is now read differently, but this run goes on with it as stored")
        additions = new.model_dump(include={"readings", "evidence"}) if new else {}
        unread = {header: cell for header, cell in old.extra_columns.items() if header == row.options_header}
        return old.replace(extra_columns=unread | row.extra_columns, **additions)


def _question_key(question: str, images: Sequence[TaskImage]) -> tuple[Any, ...]:
    """With the pages that were asked for, and not those that were found."""
    files = dict.fromkeys((image.original, image.name.partition("#")[2]) for image in images)
    return tuple(question.split()), tuple(files)


def _was_read_from(old: Task, row: TaskRow, fields: Fields) -> bool:
    """Each part is the same if today's rules read the same, or else if its cell has the stored words."""
    # A run of any format goes on without the options, if it never read their column.
    left_unread = (
        bool(row.options_header)
        and not old.choices
        and (is_format_1(old) or row.options_header in old.extra_columns)
    )
    values = row.values | {"kind": old.kind} if left_unread else row.values
    return (
        (is_format_1(old) or left_unread)
        and (has_generated_id(old) if is_blank(fields.get("id")) else _same_cell(fields["id"], old.id))
        and _details(old.model_copy(update=values)) == _details(old)
        and (left_unread or _same_choices(old, fields, row.reference))
        and _same_answer(old, fields, row.reference)
    )


def _same_choices(old: Task, fields: Fields, reference: Reference | None) -> bool:
    if reference and sorted(reference.choices) == sorted(old.choices):
        return reference.needs_shuffling or reference.choices == old.choices
    if is_blank(fields.get("distractors")):
        return _words(fields.get("choices")) == _words(old.choices)
    return sorted(_words([fields.get("answer"), fields["distractors"]])) == sorted(_words(old.choices))


def _same_answer(old: Task, fields: Fields, reference: Reference | None) -> bool:
    cell = fields.get("answer")
    accepted = reference and (reference.answer, *reference.other_answers)
    if accepted == old.accepted_answers or _same_cell(cell, old.answer):
        return True
    if not old.choices:
        return False
    index, letter = old.choices.index(old.answer), str(cell).strip("(.) ").upper()
    return letter == ascii_uppercase[index] or str(fields.get("correct_index")) == str(index)


def _same_cell(cell: Any, stored: str) -> bool:
    if isinstance(cell, FormattedNumber):  # it was read without its format
        return re.sub(r"\D", "", cell.digits).strip("0") == re.sub(r"\D", "", stored).strip("0")
    return str(cell).split() == stored.split() or str(cell) == f"{stored}.0"


def _as_asked(task: Task) -> tuple[object, ...]:
    return task.question, task.accepted_answers, sorted(task.choices), len(task.images)


def _details(task: Task) -> tuple[object, ...]:
    groups = label_key(task.domain or ""), label_key(task.category or "")
    return task.kind, task.lower, task.upper, groups, task.source, task.tags


def _words(cell: Any) -> tuple[str, ...]:
    """What is left of a cell wherever it is split, and whether or not its options keep their letters."""
    if isinstance(cell, list | tuple | dict):
        parts = cell.values() if isinstance(cell, dict) else cell
        return tuple(word for part in parts for word in _words(part))
    written = "" if is_blank(cell) else cell.digits if isinstance(cell, FormattedNumber) else str(cell)
    return tuple(re.findall(r"""[^\s,;|'"\[\](){}]+""", re.sub(r"\b[A-Z](?:[.:] |\))", " ", written)))
