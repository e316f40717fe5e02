"""Read a set of tasks from wherever it is, and check all of it before any money is spent."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType

from vialscope.errors import InputError
from vialscope.records import Task
from vialscope.store.blobs import Blobs
from vialscope.tabular.header import is_blank
from vialscope.tabular.reader import read_rows
from vialscope.tabular.rows import Row, RowError, RowProblems, fold
from vialscope.tasks.checks import assemble
from vialscope.tasks.image_cells import ImageLoader
from vialscope.tasks.image_files import IMAGE_SUFFIXES, ImageFinder
from vialscope.tasks.known_datasets import (
    FIELDS,
    OWN_FORMAT,
    ColumnLayout,
    field_named,
    find_layout,
    known_columns,
)
from vialscope.tasks.known_datasets import parse_columns as parse_columns
from vialscope.tasks.row import PendingTask
from vialscope.tasks.sources import TaskSource, open_source

_PROGRESS_EVERY_S = 2.0
_LONGEST_SHARED_ID = 64  # VLMEvalKit's rule: an image cell this short is another row's index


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
    progress: Callable[[str], None] | None = None,
    stored: Sequence[Task] = (),
) -> TaskSet:
    """Images go into `blobs`. Every fault is listed, with its place, in one InputError.

    A row from which a format-1 run read one of `stored` gives that task, whatever today's rules make of it.
    """
    columns = {field_named(name): column for name, column in columns.items()}
    opened = open_source(source, progress or (lambda _: None))
    findings = RowProblems(several_files=len(opened.tables) > 1)
    for warning in opened.warnings:
        findings.warn(None, warning)
    pending: list[PendingTask] = []
    reported = time.monotonic()
    with ImageLoader(blobs) as loader:
        for row, layout, finder in _rows(opened, columns, findings):
            pending.append(_pending_task(row, layout, loader, finder, findings))
            if progress and time.monotonic() - reported > _PROGRESS_EVERY_S:
                progress(f"Reading {opened.origin}: {len(pending):,} tasks so far")
                reported = time.monotonic()
        tasks = assemble(pending, findings, stored)
    findings.raise_faults(opened.origin)
    if not tasks:
        raise InputError("; ".join([f"{opened.origin} holds no tasks", *findings.warnings()]))
    return TaskSet(tasks, findings.warnings(), opened.origin, pending[0].dataset.name or None)


def _rows(
    opened: TaskSource, columns: Mapping[str, str], findings: RowProblems
) -> Iterator[tuple[Row, ColumnLayout, ImageFinder]]:
    chosen = {name: fold(column) for name, column in columns.items()}
    whole = {
        *FIELDS["choices"],
        "distractors",
        "evidence",
        *(chosen.get(name, "") for name in ("choices", "distractors")),
    }
    layouts: dict[tuple[str, ...], ColumnLayout] = {}
    headers: dict[str, str] = {}
    unused: dict[str, None] = {}
    for table, finder in opened.tables:
        for row in read_rows(table, known_columns(columns), findings, whole=whole):
            if (present := tuple(row.cells)) not in layouts:
                layouts[present] = find_layout(present, chosen)
                headers.update(row.headers)
            layout = layouts[present]
            if layout.dataset is OWN_FORMAT:
                unused.update({row.headers[n]: None for n in layout.unused if not is_blank(row.cells[n])})
            if _is_remark(row, layout):
                findings.warn(row.place, "left out, since it has no question, answer or image")
            elif _has_needed_columns(row, layout, findings):
                yield row, layout, finder
    for name, column in columns.items():
        if column and headers and fold(column) not in headers:
            listed = ", ".join(headers.values())
            raise InputError(f"--column {name}={column}: {opened.origin} has no such column; it has {listed}")
    if unused:
        findings.warn(
            None,
            f"columns not used: {', '.join(unused)} "
            "(they are kept with the tasks; --column FIELD=NAME maps one to a field)",
        )


def _is_remark(row: Row, layout: ColumnLayout) -> bool:
    """A footnote, or a row that was numbered and never filled in; not a task whose cells ran together."""
    if not {"question", "answer", "images"} <= layout.columns.keys():
        return False
    needed = [layout.columns[name] for name in ("question", "answer", "images")]
    if not all(is_blank(row.cells.get(column)) for column in needed):
        return False
    filled = [str(cell).lower() for cell in row.cells.values() if not is_blank(cell)]
    return not any(suffix in cell for cell in filled for suffix in IMAGE_SUFFIXES)


def _has_needed_columns(row: Row, layout: ColumnLayout, findings: RowProblems) -> bool:
    found = {*layout.columns, *(["images"] if layout.image_columns else [])}
    if "correct_index" in found:
        found.add("answer")
    missing = [name for name in ("question", "answer", "images") if name not in found]
    if len(missing) == 1 and not layout.unused:
        return True  # nothing to map: it is reported as a blank, beside the row's other faults
    if missing:
        flags = " ".join(f"--column {name}=NAME" for name in missing)
        listed = ", ".join(header[:40] for header in list(row.headers.values())[:40]) or "none"
        findings.fault(
            row.place, f"has no {' or '.join(missing)} (its columns: {listed}); add that, or use {flags}"
        )
    return not missing


def _pending_task(
    row: Row, layout: ColumnLayout, loader: ImageLoader, finder: ImageFinder, findings: RowProblems
) -> PendingTask:
    """Starts on the row's images and lets go of their bytes."""
    fields = layout.fields(row)
    fields.pop("images", None)
    pending = PendingTask(
        row.place,
        layout.dataset,
        fields,
        layout.extra_columns(row),
        row.delimiter,
        bool(layout.option_columns),
    )
    next_number = 1
    for given_number, cell in layout.image_cells(row):
        first = next_number if given_number is None else given_number
        try:
            found = list(loader.load(cell, finder, partial(findings.warn, row.place)))
        except RowError as error:
            pending.image_faults.append(str(error))
            if layout.dataset.shares_images_by_id and len(str(cell)) <= _LONGEST_SHARED_ID:
                pending.images_of = str(cell).strip()
        else:
            pending.images += [(number, image) for number, image in enumerate(found, first) if image]
            next_number = first + max(1, len(found))
    return pending
