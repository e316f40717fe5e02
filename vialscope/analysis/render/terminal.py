"""Tables on a terminal of any width. What doesn't fit moves to another line or block; nothing is cut."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.table import Table as Grid
from rich.text import Text

from vialscope.analysis.report.schema import Report
from vialscope.analysis.tables.summary import summary_blocks
from vialscope.analysis.tables.table import Block, Remarks, Table
from vialscope.terminal import plain, printable

_GAP = 2
_INDENT = "  "
_LONGEST_HEADING = 18  # longer ones wrap, unless the figures under them are as wide
_LONGEST_SHORT_NAME = 30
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
            _Layout(block, console).print()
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
        grid = Grid.grid(padding=(0, _GAP))
        grid.add_column(style="dim", overflow="fold")
        grid.add_column(overflow="fold")
        for column, cell in zip(table.columns, row.cells, strict=True):
            grid.add_row(plain(column.title), plain(cell.text))
        console.print(Padding(grid, (0, 0, 0, len(_INDENT)), expand=False))


def _line(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


def _padded(text: str, width: int, *, left: bool) -> str:
    space = " " * (width - cell_len(text))
    return text + space if left else space + text


class _Layout:
    def __init__(self, table: Table, console: Console) -> None:
        self._table, self._console = table, console
        self._texts = [[_line(cell.text) for cell in row.cells] for row in table.rows]
        # The first of these that fits, or else the last.
        for grouped, wrap_headings in ((False, False), (True, False), (True, True)):
            self._grouped = grouped
            self._measure(wrap_headings=wrap_headings)
            self._names = [
                _INDENT + _line(row.subject.short)
                if self._grouped and row.subject.group
                else _line(row.subject.name)
                for row in table.rows
            ]
            sizes = [cell_len(table.corner), *map(cell_len, self._names)]
            room = console.width - self._span(range(len(self._widths)))
            if max(sizes) <= room:
                break
        # A name that is longer still gets a line of its own.
        longest = max(room, min(_LONGEST_SHORT_NAME, console.width // 3), sizes[0])
        self._name_width = max(size for size in sizes if size <= longest)

    def _measure(self, *, wrap_headings: bool) -> None:
        self._headings: list[list[str]] = []
        self._widths: list[int] = []
        for index, column in enumerate(self._table.columns):
            title = _line(column.title)
            width = max(cell_len(texts[index]) for texts in self._texts)
            parts = title.split() if wrap_headings else [title]
            longest_part = max(map(cell_len, parts), default=1)
            width = max(width, min(longest_part, _LONGEST_HEADING) if wrap_headings else longest_part)
            self._headings.append([line.plain.rstrip() for line in Text(title).wrap(self._console, width)])
            self._widths.append(width)

    def _span(self, columns: Iterable[int]) -> int:
        return sum(_GAP + self._widths[index] for index in columns)

    def print(self) -> None:
        blocks: list[list[int]] = [[]]
        for index in range(len(self._widths)):
            if blocks[-1] and self._name_width + self._span([*blocks[-1], index]) > self._console.width:
                blocks.append([])
            blocks[-1].append(index)
        for number, columns in enumerate(blocks):
            if number:
                self._console.print()
            self._print_block(columns)

    def _print_block(self, columns: Sequence[int]) -> None:
        depth = max(len(self._headings[index]) for index in columns)
        stacked = [[""] * (depth - len(heading)) + heading for heading in self._headings]
        for level in range(depth):
            corner = self._table.corner if level == depth - 1 else ""
            self._print_line(corner, {index: stacked[index][level] for index in columns}, heading=True)
        self._console.print(
            "─" * min(self._console.width, self._name_width + self._span(columns)), style="dim"
        )
        group = ""
        for row, name, texts in zip(self._table.rows, self._names, self._texts, strict=True):
            if self._grouped and row.subject.group not in ("", group):
                self._console.print(Text(_line(row.subject.group), "bold"), overflow="fold")
            group = row.subject.group
            fits = cell_len(name) <= self._name_width
            if not fits:
                self._console.print(Text(name), overflow="fold")
            self._print_line(name if fits else "", {index: texts[index] for index in columns})

    def _print_line(self, name: str, texts: dict[int, str], *, heading: bool = False) -> None:
        line = Text(_padded(name, self._name_width, left=True), "dim" if heading else "")
        for index, text in texts.items():
            style = self._table.columns[index].style
            padded = _padded(text, self._widths[index], left=style == "words")
            line.append(" " * _GAP + padded, "bold" if style == "headline" and not heading else "")
        line.rstrip()
        self._console.print(line, soft_wrap=True)
