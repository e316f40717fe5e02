"""How wide a table's columns are, in characters, and where to split one that is too wide for its page."""

import itertools
from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from vialscope.analysis.tables.table import Column, Table
from vialscope.terminal import printable

GAP = 2
_LONGEST_HEADING = 18  # a longer word is folded, unless the figures under it are as wide
_NAME_WIDTH = 20  # that a page leaves for the rows' names, which can wrap


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


def span(widths: Iterable[int]) -> int:
    return sum(GAP + width for width in widths)


def column_widths(table: Table, *, wrap_headings: bool) -> list[int]:
    widths = []
    for index, column in enumerate(table.columns):
        title = one_line(column.title)
        longest_word = min(max(map(cell_len, title.split()), default=1), _LONGEST_HEADING)
        figures = max(cell_len(one_line(row.cells[index].text)) for row in table.rows)
        widths.append(max(figures, longest_word if wrap_headings else cell_len(title)))
    return widths


def column_groups(columns: Sequence[Column], widths: Sequence[int], room: int) -> list[dict[int, int]]:
    """As few runs of columns as fit the room, evenly filled, as their widths by their indexes.

    Neighbours of one item, such as an agent's accuracy and its cost, stay together where they fit.
    """
    fitted = {index: min(width, room - GAP) for index, width in enumerate(widths)}
    units: list[dict[int, int]] = []
    for _, indexes in itertools.groupby(fitted, lambda index: columns[index].item or index):
        unit = {index: fitted[index] for index in indexes}
        units += [unit] if span(unit.values()) <= room else [{index: unit[index]} for index in unit]
    fewest, widest = len(_filled(units, room)), max((span(unit.values()) for unit in units), default=room)
    tries = (_filled(units, less) for less in range(widest, room + 1))
    return next(groups for groups in tries if len(groups) == fewest)


def _filled(units: Sequence[dict[int, int]], room: int) -> list[dict[int, int]]:
    groups: list[dict[int, int]] = [{}]
    for unit in units:
        if groups[-1] and span((groups[-1] | unit).values()) > room:
            groups.append({})
        groups[-1] |= unit
    return groups


def split_to_fit(table: Table, page_width: int) -> list[Table]:
    """The same rows with some of the columns each. Prose wraps, so a table of it stays whole."""
    if table.is_prose:
        return [table]
    groups = column_groups(table.columns, column_widths(table, wrap_headings=True), page_width - _NAME_WIDTH)
    return [table.with_columns(group) for group in groups]
