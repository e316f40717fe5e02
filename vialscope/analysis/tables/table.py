"""One shape of table, which every format renders. All its text is plain, and a renderer escapes it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from vialscope.analysis.statistics import Interval
from vialscope.formatting import Bound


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
    interval: Interval | None = None
    bound: Bound | None = None
    behind: Selection | None = None

    @property
    def link(self) -> Selection | None:
        """A zero, a blank or an unknown leads nowhere."""
        return self.behind if self.value or self.interval else None


@dataclass(frozen=True)
class Column:
    key: str  # names the measure, as the JSON does
    title: str
    item: str = ""  # the domain, category or the like, where several columns share a measure
    style: Literal["figure", "headline", "shaded", "words", "prose"] = "figure"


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
    subject: RowHeading
    cells: Sequence[Cell]


@dataclass(frozen=True)
class Table:
    key: str
    title: str
    corner: str  # the heading of the rows' names
    columns: Sequence[Column]
    rows: Sequence[TableRow]
    caption: str = ""


@dataclass(frozen=True)
class Remark:
    text: str
    link: Selection | None = None


@dataclass(frozen=True)
class Remarks:
    """Sentences, under the arm or comparison that they speak of; "" for the whole study."""

    key: str
    title: str
    about: dict[str, list[Remark]]


Block = Table | Remarks
