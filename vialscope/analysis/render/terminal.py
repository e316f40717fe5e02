"""Tables on a terminal of any width. What doesn't fit moves to another line or block; nothing is cut."""

import itertools
from collections.abc import Iterable, Mapping

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.table import Table as RichTable
from rich.text import Text

from vialscope.analysis.render.widths import GAP, column_groups, column_widths, one_line, span
from vialscope.analysis.report.schema import Report
from vialscope.analysis.tables.report import summary_blocks
from vialscope.analysis.tables.table import Block, Remarks, Table, TableRow
from vialscope.terminal import plain

_INDENT = "  "
_PROSE_WIDTH = 110


def print_summary(report: Report, console: Console) -> None:
    print_blocks(summary_blocks(report), console)


def print_blocks(blocks: Iterable[Block], console: Console) -> None:
    for block in blocks:
        console.print()
        console.print(plain(block.title, "bold cyan"))
        if isinstance(block, Remarks):
            _print_remarks(block, console)
            continue
        if block.is_prose:
            _print_entries(block, console)
        else:
            _print_table(block, console)
        if block.caption:
            console.print(plain(block.caption, "dim"), width=min(console.width, _PROSE_WIDTH))


def _print_remarks(remarks: Remarks, console: Console) -> None:
    for subject, sentences in remarks.by_subject.items():
        if subject:
            console.print(plain(subject, "bold"), overflow="fold")
        for remark in sentences:
            bullet = _INDENT * bool(subject) + "• "
            lines = plain(remark.text).wrap(console, max(20, console.width - len(bullet)))
            for number, line in enumerate(lines):
                line.rstrip()
                console.print(
                    Text(" " * len(bullet) if number else bullet, "dim") + Text(line.plain, "not dim")
                )


def _print_entries(table: Table, console: Console) -> None:
    for row in table.rows:
        console.print(plain(row.heading.name, "bold"), overflow="fold")
        grid = RichTable.grid(padding=(0, GAP))
        grid.add_column(style="dim", overflow="fold")
        grid.add_column(overflow="fold")
        for column, cell in zip(table.columns, row.cells, strict=True):
            grid.add_row(plain(column.title), plain(cell.text))
        console.print(Padding(grid, (0, 0, 0, len(_INDENT)), expand=False))


def _line(text: str, style: str = "") -> Text:
    return Text(one_line(text), style)


def _print_table(table: Table, console: Console) -> None:
    """rich would fit a table by cutting its figures, so it is given widths and columns that fit already."""
    longest_name = max(
        _line(name).cell_len for name in [table.row_title, *(row.heading.name for row in table.rows)]
    )
    widths = column_widths(table, wrap_headings=False)
    if longest_name + span(widths) > console.width:
        widths = column_widths(table, wrap_headings=True)
    room = console.width - span(widths)
    # Where the full names leave no room, rows have their short ones, under a line for the model.
    grouped = longest_name > room
    longest_name = max(cell_len(table.row_title), *(_name(row, grouped).cell_len for row in table.rows))
    name_width = min(longest_name, max(room, console.width // 3))
    for number, part in enumerate(column_groups(table.columns, widths, console.width - name_width)):
        if number:
            console.print()
        console.print(_rich_table(table, name_width, part, show_header=True))
        for group, rows in itertools.groupby(table.rows, lambda row: row.heading.group if grouped else ""):
            if group:
                console.print(_line(group, "bold"), overflow="fold")
            body = _rich_table(table, name_width, part, show_header=False)
            for row in rows:
                body.add_row(_name(row, grouped), *(_line(row.cells[index].text) for index in part))
            console.print(body)


def _name(row: TableRow, grouped: bool) -> Text:
    return _line(_INDENT + row.heading.short if grouped and row.heading.group else row.heading.name)


def _rich_table(table: Table, name_width: int, widths: Mapping[int, int], *, show_header: bool) -> RichTable:
    rich_table = RichTable(
        box=box.SIMPLE_HEAD,
        show_header=show_header,
        show_edge=False,
        pad_edge=False,
        padding=(0, GAP - 1, 0, 0),  # the box adds a space of its own
        header_style="dim",
        border_style="dim",
    )
    rich_table.add_column(_line(table.row_title), width=name_width, overflow="fold")
    for index, width in widths.items():
        column = table.columns[index]
        rich_table.add_column(
            _line(column.title),
            width=width,
            overflow="fold",
            vertical="bottom",
            justify="left" if column.style == "words" else "right",
            style="bold" if column.style == "headline" else "",
        )
    return rich_table
