"""A cell for each kind of figure. Its `selection` is the attempts that the viewer links it to."""

from vialscope import formatting
from vialscope.analysis.statistics import Interval
from vialscope.analysis.tables.table import Cell, Selection, Table
from vialscope.formatting import Bound

BLANK = Cell(formatting.NOT_APPLICABLE)


def rate(value: float | None, selection: Selection | None = None) -> Cell:
    return Cell(formatting.percent(value), value, selection)


def rate_interval(interval: Interval | None, selection: Selection) -> Cell:
    return Cell(formatting.percent_range(interval), None, selection, interval=interval)


def points(value: float | None, selection: Selection | None) -> Cell:
    return Cell(formatting.points(value), value, selection)


def points_interval(interval: Interval | None, selection: Selection) -> Cell:
    return Cell(formatting.points_range(interval), None, selection, interval=interval)


def p_value(value: float | None, selection: Selection) -> Cell:
    return Cell(formatting.p_value(value), value, selection)


def count(value: float | None, selection: Selection | None = None, bound: Bound | None = None) -> Cell:
    return Cell(formatting.whole(value, bound), value, selection, bound)


def out_of(part: int, whole: int, selection: Selection) -> Cell:
    return Cell(f"{part:,}/{whole:,}", part, selection)


def number(value: float | None, selection: Selection | None = None, places: int = 2) -> Cell:
    return Cell(formatting.decimal(value, places), value, selection)


def tokens(value: float | None, selection: Selection | None, bound: Bound | None) -> Cell:
    return Cell(formatting.tokens(value, bound), value, selection, bound)


def dollars(value: float | None, selection: Selection | None, bound: Bound | None) -> Cell:
    return Cell(formatting.dollars(value, bound), value, selection, bound)


def times(value: float | None, selection: Selection | None, bound: Bound | None) -> Cell:
    return Cell(formatting.times(value, bound), value, selection, bound)


def words(text: str | None, selection: Selection | None = None, longest: int = 36) -> Cell:
    return Cell(formatting.shortened(text or "", longest), text, selection)


def yes_or_no(value: bool | None) -> Cell:
    return BLANK if value is None else words("yes" if value else "no")


def bounds_key(table: Table) -> str:
    """A caption's explanation of the signs that the table's cells use."""
    meanings = {"at_least": "≥ at least", "at_most": "≤ at most", "uncertain": "~ could be either side"}
    bounds = {cell.bound for row in table.rows for cell in row.cells if cell.value is not None}
    used = [meaning for bound, meaning in meanings.items() if bound in bounds]
    return f" {', '.join(used)}: some calls' usage or price is unknown." if used else ""
