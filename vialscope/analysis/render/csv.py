"""CSV in which outside text can't become a formula."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from vialscope.analysis.tables.table import Block, Remarks
from vialscope.terminal import printable

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\n]")
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")
_CSV_HEADER = ("table", "arm", "baseline", "item", "measure", "value", "low", "high", "bound")


def write_csv(header: Sequence[str], rows: Iterable[Iterable[object]], out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(_without_formula, header))
    writer.writerows([_without_formula(value) for value in row] for row in rows)


def _without_formula(value: object) -> object:
    """A spreadsheet runs a cell that starts like a formula; an apostrophe makes it text."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def write_blocks_as_csv(blocks: Iterable[Block], out: TextIO) -> None:
    """All the tables as one, with a line for each figure, unrounded."""
    write_csv(_CSV_HEADER, (line for block in blocks for line in _csv_lines(block)), out)


def _csv_lines(block: Block) -> Iterator[tuple[object, ...]]:
    if isinstance(block, Remarks):
        for subject, sentences in block.by_subject.items():
            yield from ((block.key, "", "", subject, "note", each.text, "", "", "") for each in sentences)
        return
    for row in block.rows:
        heading = row.heading
        for column, cell in zip(block.columns, row.cells, strict=True):
            item = ", ".join(filter(None, (heading.item, column.item)))
            figure = cell.value, *(cell.interval or (None, None)), cell.bound
            yield block.key, heading.arm, heading.baseline, item, column.key, *figure
