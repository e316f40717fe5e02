"""Read a set of tasks from wherever it is, and check all of it before any money is spent."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from types import MappingProxyType

from vialscope.errors import InputError
from vialscope.records import Task
from vialscope.store.blobs import Blobs
from vialscope.tabular.cells import is_blank
from vialscope.tabular.reader import read_rows
from vialscope.tabular.rows import Row, RowProblems, column_key
from vialscope.tasks.checks import checked_tasks
from vialscope.tasks.columns import FIELDS, KNOWN_COLUMNS, ColumnLayout, field_named
from vialscope.tasks.image_cells import ImageLoader
from vialscope.tasks.image_files import IMAGE_SUFFIXES, ImageFinder
from vialscope.tasks.known_datasets import OWN_FORMAT
from vialscope.tasks.row import TaskRow
from vialscope.tasks.sources import TaskSource, open_source

_PROGRESS_EVERY_S = 2.0


@dataclass(frozen=True)
class TaskSet:
    tasks: list[Task]
    warnings: list[str]
    origin: str  # the file's name, or the hub's id with its revision
    dataset: str | None = None  # the public set whose columns it has


def read_tasks(
    source: str,
    blobs: Blobs,
    *,
    columns: Mapping[str, str] = MappingProxyType({}),
    progress: Callable[[str], None] = lambda _: None,
    stored: Sequence[Task] = (),
) -> TaskSet:
    """Images go into `blobs`. Every fault is listed, with its place, in one InputError.

    A row from which a format-1 run read one of `stored` gives that task, whatever today's rules make of it.
    """
    columns = {field_named(name): column for name, column in columns.items()}
    opened = open_source(source, progress)
    problems = RowProblems(several_files=len(opened.tables) > 1)
    if opened.warning:
        problems.warn(None, opened.warning)
    rows: list[TaskRow] = []
    reported_at = time.monotonic()
    with closing(ImageLoader(blobs)) as loader:
        for row, layout, finder in _usable_rows(opened, columns, problems):
            rows.append(TaskRow(row, layout, problems))
            rows[-1].start_images(layout.image_cells(row), loader, finder)
            if time.monotonic() - reported_at > _PROGRESS_EVERY_S:
                progress(f"Reading {opened.origin}: {len(rows):,} tasks so far")
                reported_at = time.monotonic()
        tasks = checked_tasks(rows, problems, stored)
    problems.raise_faults(opened.origin)
    if not tasks:
        raise InputError("; ".join([f"{opened.origin} holds no tasks", *problems.warnings()]))
    return TaskSet(tasks, problems.warnings(), opened.origin, rows[0].layout.dataset.name or None)


def _usable_rows(
    opened: TaskSource, columns: Mapping[str, str], problems: RowProblems
) -> Iterator[tuple[Row, ColumnLayout, ImageFinder]]:
    chosen = {name: column_key(column) for name, column in columns.items()}
    known = {*KNOWN_COLUMNS, *chosen.values()} - {""}
    option_columns = {chosen.get(name, "") for name in ("choices", "distractors")}
    unflattened = {*FIELDS["choices"], "distractors", "evidence", *option_columns}
    layouts: dict[tuple[str, ...], ColumnLayout] = {}
    headers: dict[str, str] = {}
    unused: dict[str, None] = {}
    for table, finder in opened.tables:
        for row in read_rows(table, known, problems, unflattened=unflattened):
            if (present := tuple(row.cells)) not in layouts:
                layouts[present] = ColumnLayout(present, chosen)
                headers.update(row.headers)
            layout = layouts[present]
            if layout.dataset is OWN_FORMAT:
                unused.update({row.headers[n]: None for n in layout.unused if not is_blank(row.cells[n])})
            if _is_remark(row, layout):
                problems.warn(row.place, "left out, since it has no question, answer or image")
            elif fault := _missing_columns_fault(row, layout):
                problems.fault(row.place, fault)
            else:
                yield row, layout, finder
    for name, column in columns.items():
        if column and headers and chosen[name] not in headers:
            listed = ", ".join(headers.values())
            raise InputError(f"--column {name}={column}: {opened.origin} has no such column; it has {listed}")
    if unused:
        problems.warn(
            None,
            f"columns not used: {', '.join(unused)} "
            "(they are kept with the tasks; --column FIELD=NAME maps one to a field)",
        )


def _is_remark(row: Row, layout: ColumnLayout) -> bool:
    """A footnote, or a row that was numbered and never filled in; not a task whose cells ran together."""
    needed = [layout.columns.get(name) for name in ("question", "answer", "images")]
    if not all(column and is_blank(row.cells.get(column)) for column in needed):
        return False
    return not any(suffix in str(cell).lower() for cell in row.cells.values() for suffix in IMAGE_SUFFIXES)


def _missing_columns_fault(row: Row, layout: ColumnLayout) -> str | None:
    missing = layout.missing_fields()
    # With nothing to map it to, one missing field is reported as a blank, beside the row's other faults.
    if not missing or (len(missing) == 1 and not layout.unused):
        return None
    flags = " ".join(f"--column {name}=NAME" for name in missing)
    listed = ", ".join(header[:40] for header in list(row.headers.values())[:40]) or "none"
    return f"has no {' or '.join(missing)} (its columns: {listed}); add that, or use {flags}"
