"""Tables on a terminal of any width. What doesn't fit moves to another line or block; nothing is cut."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.table import Table as RichTable
from rich.text import Text

from vialscope.analysis.report.schema import Report
from vialscope.analysis.tables.summary import summary_blocks
from vialscope.analysis.tables.table import Block, Remarks, Table
from vialscope.terminal import plain, printable

_GAP = 2
_INDENT = "  "
_LONGEST_HEADING = 18  # a longer word is folded, unless the figures under it are as wide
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
        if any(column.style == "prose" for column in block.columns):
            _print_entries(block, console)
        else:
            _print_table(block, console)
        if block.caption:
            console.print(plain(block.caption, "dim"), width=min(console.width, _PROSE_WIDTH))


def _print_remarks(remarks: Remarks, console: Console) -> None:
    for subject, sentences in remarks.about.items():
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
        console.print(plain(row.subject.name, "bold"), overflow="fold")
        grid = RichTable.grid(padding=(0, _GAP))
        grid.add_column(style="dim", overflow="fold")
        grid.add_column(overflow="fold")
        for column, cell in zip(table.columns, row.cells, strict=True):
            grid.add_row(plain(column.title), plain(cell.text))
        console.print(Padding(grid, (0, 0, 0, len(_INDENT)), expand=False))


def _line(text: str, style: str = "") -> Text:
    return Text(printable(text).replace("\n", "\\n").replace("\t", "\\t"), style)


def _print_table(table: Table, console: Console) -> None:
    """rich would fit a table by cutting its figures, so it is given widths and columns that fit already."""
    longest_name = max(
        _line(name).cell_len for name in [table.corner, *(row.subject.name for row in table.rows)]
    )
    widths = _column_widths(table, wrap_headings=False)
    if longest_name + _span(widths) > console.width:
        widths = _column_widths(table, wrap_headings=True)
    room = console.width - _span(widths)
    rows = list(_rows(table, grouped=longest_name > room))
    longest_name = max(cell_len(table.corner), *(name.cell_len for name, _ in rows))
    name_width = min(longest_name, max(room, console.width // 3))
    blocks: list[dict[int, int]] = [{}]
    for index, width in enumerate(widths):
        if blocks[-1] and name_width + _span([*blocks[-1].values(), width]) > console.width:
            blocks.append({})
        blocks[-1][index] = min(width, console.width - name_width - _GAP)
    for number, block in enumerate(blocks):
        if number:
            console.print()
        console.print(_rich_table(table, rows, name_width, block))


def _span(widths: Iterable[int]) -> int:
    return sum(_GAP + width for width in widths)


def _column_widths(table: Table, *, wrap_headings: bool) -> list[int]:
    widths = []
    for index, column in enumerate(table.columns):
        title = _line(column.title).plain
        longest_word = min(max(map(cell_len, title.split()), default=1), _LONGEST_HEADING)
        figures = max(_line(row.cells[index].text).cell_len for row in table.rows)
        widths.append(max(figures, longest_word if wrap_headings else cell_len(title)))
    return widths


def _rows(table: Table, *, grouped: bool) -> Iterator[tuple[Text, list[Text]]]:
    """Grouped rows have their short names, under a row for the model."""
    group = ""
    for row in table.rows:
        subject = row.subject
        if grouped and subject.group not in ("", group):
            yield _line(subject.group, "bold"), []
        group = subject.group
        name = _INDENT + subject.short if grouped and group else subject.name
        yield _line(name), [_line(cell.text) for cell in row.cells]


def _rich_table(
    table: Table, rows: Sequence[tuple[Text, list[Text]]], name_width: int, widths: Mapping[int, int]
) -> RichTable:
    made = RichTable(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        padding=(0, _GAP - 1, 0, 0),  # the box adds a space of its own
        header_style="dim",
        border_style="dim",
    )
    made.add_column(_line(table.corner), width=name_width, overflow="fold")
    for index, width in widths.items():
        column = table.columns[index]
        made.add_column(
            _line(column.title),
            width=width,
            overflow="fold",
            vertical="bottom",
            justify="left" if column.style == "words" else "right",
            style="bold" if column.style == "headline" else "",
        )
    for name, texts in rows:
        made.add_row(name, *(texts[index] for index in widths if texts))
    return made
