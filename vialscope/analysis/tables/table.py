"""One shape of table, which every format renders. All its text is plain, and a renderer escapes it."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from vialscope.analysis.statistics import Interval
from vialscope.formatting import Bound

ColumnStyle = Literal["figure", "headline", "shaded", "words", "prose"]


@dataclass(frozen=True)
class Selection:
    """The attempts that make a number, in strings that fit a URL."""

    subset: str = "all"  # a key of `SUBSETS`, in selection/subsets.py
    value: str = ""
    arm: str | None = None  # None for every arm
    baseline: str | None = None
    run: str | None = None  # where this is given, `arm` is the run's own name for it
    sort: str = ""  # "turns", "tokens", "cost" or "time", largest first


def on_shared_tasks(
    among: Sequence[str], arm: str | None = None, baseline: str | None = None, domain: str = ""
) -> Selection:
    """The attempts at the tasks that all the arms `among` have scored: of one or two of them, or of all."""
    subset, names = ("shared_in_domain", [domain, *among]) if domain else ("shared", list(among))
    return Selection(subset, json.dumps(names, ensure_ascii=False), arm, baseline)


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | str | None = None  # unrounded; rates are fractions
    selection: Selection | None = None
    bound: Bound | None = None
    interval: Interval | None = None

    @property
    def link(self) -> Selection | None:
        """A zero, a blank or an unknown leads nowhere."""
        return self.selection if self.value or self.interval else None


@dataclass(frozen=True)
class Column:
    key: str  # names the measure, as the JSON does
    title: str
    style: ColumnStyle = "figure"
    item: str = ""  # the domain, category or the like, where several columns share a measure


@dataclass(frozen=True)
class RowHeading:
    """What a row is about. Where the name is too long, `short` tells it from the others of its `group`."""

    name: str
    short: str = ""
    group: str = ""
    arm: str = ""
    baseline: str = ""
    item: str = ""


@dataclass(frozen=True)
class TableRow:
    heading: RowHeading
    columns: list[Column] = field(default_factory=list)
    cells: list[Cell] = field(default_factory=list)

    def add(self, key: str, title: str, cell: Cell, style: ColumnStyle = "figure", item: str = "") -> None:
        self.columns.append(Column(key, title, style, item))
        self.cells.append(cell)


@dataclass
class Table:
    """Every row adds the same columns. A table without any is left out of its report."""

    key: str
    title: str
    row_title: str  # stands over the rows' names
    caption: str = ""
    rows: list[TableRow] = field(default_factory=list)

    def add_row(self, heading: RowHeading | str) -> TableRow:
        row = TableRow(RowHeading(heading, item=heading) if isinstance(heading, str) else heading)
        self.rows.append(row)
        return row

    @property
    def columns(self) -> list[Column]:
        return self.rows[0].columns if self.rows else []

    @property
    def is_prose(self) -> bool:
        return any(column.style == "prose" for column in self.columns)

    def with_columns(self, indexes: Collection[int]) -> "Table":
        columns = [self.columns[index] for index in indexes]
        rows = [TableRow(row.heading, columns, [row.cells[index] for index in indexes]) for row in self.rows]
        return replace(self, rows=rows)


@dataclass(frozen=True)
class Remark:
    text: str
    link: Selection | None = None


@dataclass(frozen=True)
class Remarks:
    key: str
    title: str
    by_subject: dict[str, list[Remark]]  # an arm or a comparison; "" for the whole study


Block = Table | Remarks


def non_empty(*blocks: Block) -> list[Block]:
    return [
        block
        for block in blocks
        if (block.columns if isinstance(block, Table) else any(block.by_subject.values()))
    ]
