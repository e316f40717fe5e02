"""One shape of table, which every format renders. All its text is plain, and a renderer escapes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from vialscope.analysis.statistics import Interval
from vialscope.formatting import Bound

Subset = Literal[
    "all",
    "scored",
    "right",
    "unscored",
    "status",  # value: the status
    "invalid",
    "ungraded",
    "pass_any",  # value: k
    "pass_all",  # value: k
    "domain",  # value: its name
    "category",  # value: its name
    "kind",  # value: the kind, or "kind/category"
    "unreadable",  # value: as for "kind"
    "confidence",  # value: the levels' digits, such as "45"; "" for none stated
    "failure_mode",  # value: the scheme, or "scheme/code"
    "under_cap",  # value: dollars
    "paired",
    "outcome",  # value: a field of `Outcomes`
    "escalated",  # value: the policy
    "disputed",  # value: the other judge
    "same_answer",  # value: an attempt's id
]


@dataclass(frozen=True)
class Selection:
    """The attempts behind a number, in strings that fit a URL. `selection.behind` lists them."""

    subset: Subset
    value: str = ""
    arm: str | None = None
    baseline: str | None = None
    run: str | None = None  # in place of an arm, for "disputed" and "same_answer"


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | str | None = None  # unrounded; rates are fractions
    interval: Interval | None = None
    bound: Bound | None = None
    behind: Selection | None = None


@dataclass(frozen=True)
class Column:
    key: str  # names the measure, as the JSON does
    title: str
    item: str = ""  # the domain, category or the like, where several columns share a measure
    style: Literal["figure", "headline", "shaded", "words", "prose"] = "figure"


@dataclass(frozen=True)
class Subject:
    """What a row is about. Where the name is too long, `short` tells it from the others of its `group`."""

    name: str
    short: str = ""
    group: str = ""
    arm: str = ""
    baseline: str = ""
    item: str = ""


@dataclass(frozen=True)
class Row:
    subject: Subject
    cells: Sequence[Cell]


@dataclass(frozen=True)
class Table:
    key: str
    title: str
    corner: str  # the heading of the rows' names
    columns: Sequence[Column]
    rows: Sequence[Row]
    caption: str = ""


@dataclass(frozen=True)
class Remark:
    text: str
    behind: Selection | None = None


@dataclass(frozen=True)
class Remarks:
    """Sentences, under the arm or comparison that they speak of; "" for the whole study."""

    key: str
    title: str
    about: dict[str, list[Remark]]


Block = Table | Remarks
