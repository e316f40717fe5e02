"""From rows to checked tasks: the part of reading that needs to see the whole set."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Sequence

from vialscope.records import Task
from vialscope.tabular.cells import commonest_first, decimal_mark, label_key, text
from vialscope.tabular.rows import Place, RowError, RowProblems, quoted
from vialscope.tasks.decimal_commas import numbers_in, shows_decimal_comma
from vialscope.tasks.format_1_matching import StoredRows
from vialscope.tasks.identity import fingerprint, with_ids
from vialscope.tasks.known_datasets import OWN_FORMAT
from vialscope.tasks.row import TaskRow


def checked_tasks(rows: list[TaskRow], problems: RowProblems, stored: Sequence[Task]) -> list[Task]:
    _share_images(rows)
    marks = _decimal_marks(rows)
    stored_rows = StoredRows(stored)
    tasks: list[tuple[Place, Task]] = []
    as_stored: set[Place] = set()
    for row in rows:
        if row.layout.dataset.has_text_only_rows and not row.pending_images and not row.faults:
            problems.warn(row.place, "left out, as a question with no image")
            continue
        task = row.task(*marks)
        for fault in row.faults:
            problems.fault(row.place, fault)
        if stored_task := stored_rows.take(row, task):
            task = stored_task
            as_stored.add(row.place)
        if task:
            tasks.append((row.place, task))
    _check_letters(rows, problems)
    problems.withdraw_faults(as_stored)
    _check_ids(rows, problems)
    _warn_of_duplicates(tasks, problems)
    named = with_ids([task for _, task in tasks])
    return _unify_spelling(_unify_spelling(named, "domain", problems), "category", problems)


def _share_images(rows: list[TaskRow]) -> None:
    owners = {str(row.fields.get("id")).strip(): row for row in rows if row.pending_images}
    for row in rows:
        if row.image_owner_id in owners:
            row.pending_images, row.faults = owners[row.image_owner_id].pending_images, []


def _decimal_marks(rows: list[TaskRow]) -> tuple[str | None, str | None]:
    """Of the bounds, and of the answers. With no other sign of decimal commas, `2,3` is a list."""
    bounds = [row.fields.get(end) for row in rows for end in ("lower", "upper")]
    typed = [row.fields for row in rows if row.delimiter and row.layout.dataset is OWN_FORMAT]
    has_commas = any(shows_decimal_comma(one.get("answer"), str(one.get("question"))) for one in typed)
    if not has_commas and not any(row.delimiter == ";" for row in rows):
        mark = decimal_mark(bounds, semicolons=False)
        return mark, mark or "."
    answers = [one for row in rows for one in numbers_in(row.fields.get("answer"))]
    mark = decimal_mark(bounds, semicolons=True) or decimal_mark([*bounds, *answers], semicolons=True)
    return mark, mark


def _check_letters(rows: list[TaskRow], problems: RowProblems) -> None:
    """Options can be letters themselves (the panels of a figure), so an answer `A` can name two."""
    letters_in_use = any(row.reference and row.reference.is_letter for row in rows)
    for row in rows:
        reference = row.reference
        if reference and reference.rival_choice and (letters_in_use or row.layout.option_columns):
            problems.fault(
                row.place,
                f"answer {quoted(reference.answer)} is the text of one choice and the letter of another "
                f"({quoted(reference.rival_choice)}); add a column correct_index, which counts from 0",
            )


def _unify_spelling(tasks: list[Task], name: str, problems: RowProblems) -> list[Task]:
    """Or `Blotting` and `blotting` would be two rows of a report."""
    counts = Counter(value for task in tasks if (value := getattr(task, name)))
    commonest: dict[str, str] = {}
    respelled = {}
    for value in commonest_first(counts):
        if (usual := commonest.setdefault(label_key(value), value)) != value:
            respelled[value] = usual
            problems.warn(None, f"{name} {quoted(value)} is taken as {quoted(usual)}")
    return [
        task.replace(**{name: respelled[value]}) if (value := getattr(task, name)) in respelled else task
        for task in tasks
    ]


def _check_ids(rows: list[TaskRow], problems: RowProblems) -> None:
    first: dict[str, Place] = {}
    for row in rows:
        with contextlib.suppress(RowError):  # already reported
            if (given := text(row.fields.get("id"), "id")) is None:
                continue
            if not given.isprintable():
                problems.fault(row.place, f"id {quoted(given)} holds a line break or an invisible character")
            elif (earlier := first.setdefault(given, row.place)) != row.place:
                problems.fault(row.place, f"id {quoted(given)} is also that of {problems.name(earlier)}")


def _warn_of_duplicates(tasks: list[tuple[Place, Task]], problems: RowProblems) -> None:
    alike = defaultdict(list)
    for place, task in tasks:
        alike[fingerprint(task)].append((place, task.answer))
    for duplicates in (group for group in alike.values() if len(group) > 1):
        agree = len({answer for _, answer in duplicates}) == 1
        outcome = "so it counts more than once" if agree else "but the answers differ"
        for place, _ in duplicates:
            problems.warn(place, f"another task has the same question and images, {outcome}")
