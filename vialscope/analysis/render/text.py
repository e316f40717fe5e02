"""Tables as Markdown and CSV, in which outside text can't become markup or a formula."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from vialscope.analysis.tables.table import Block, Remarks, Table
from vialscope.terminal import printable

# The colon, dot and at-sign are those from which GitHub would make a link.
_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>|&~$#]|:(?=//)|(?<=www)\.|(?<=\w)@(?=[\w-]+\.[A-Za-z])")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\n]")
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")
_CSV_HEADER = ("table", "arm", "baseline", "item", "measure", "value", "low", "high", "bound")


def markdown(blocks: Iterable[Block]) -> str:
    lines = []
    for block in blocks:
        body = _markdown_remarks(block) if isinstance(block, Remarks) else _markdown_table(block)
        lines += [f"## {_escaped(block.title)}", "", *body, ""]
    return "\n".join(lines)


def _escaped(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", " ".join(printable(text).split()))


def _markdown_remarks(remarks: Remarks) -> Iterator[str]:
    for subject, sentences in remarks.about.items():
        opening = f"**{_escaped(subject)}**: " if subject else ""
        yield from (f"- {opening}{_escaped(remark.text)}" for remark in sentences)


def _markdown_table(table: Table) -> Iterator[str]:
    def line(texts: Iterable[str]) -> str:
        return f"| {' | '.join(map(_escaped, texts))} |"

    yield line([table.corner, *(column.title for column in table.columns)])
    yield line([":--", *(":--" if column.style in ("words", "prose") else "--:" for column in table.columns)])
    yield from (line([row.subject.name, *(cell.text for cell in row.cells)]) for row in table.rows)
    if table.caption:
        yield from ("", _escaped(table.caption))


def write_csv(header: Sequence[str], rows: Iterable[Iterable[object]], out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(_inert, header))
    writer.writerows([_inert(value) for value in row] for row in rows)


def _inert(value: object) -> object:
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
        for subject, sentences in block.about.items():
            yield from ((block.key, "", "", subject, "note", each.text, "", "", "") for each in sentences)
        return
    for row in block.rows:
        about = row.subject
        for column, cell in zip(block.columns, row.cells, strict=True):
            item = ", ".join(filter(None, (about.item, column.item)))
            low, high = cell.interval or (None, None)
            yield block.key, about.arm, about.baseline, item, column.key, cell.value, low, high, cell.bound
