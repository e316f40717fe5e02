"""What CSV files and sheets share: finding the header, and pairing cells with it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from vialscope.tasks.tables.rows import Findings, Place, Row, fold, make_row, quoted

HEADER_WITHIN = 50  # rows from the top

Line = tuple[Place, Sequence[Any]]


def is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or cell != cell or cell == []


def header_score(cells: Sequence[Any], known: Collection[str]) -> tuple[int, int]:
    """How many columns it names that the caller knows; then, with none known, how wide it is."""
    names = {fold(cell) for cell in cells if isinstance(cell, str) and len(cell) < 200} - {""}
    found = len(names.intersection(known)) if len(names) > 1 else 0
    return found, 0 if found else min(sum(not is_blank(cell) for cell in cells), 3)


def find_header(top: Sequence[Sequence[Any]], known: Collection[str]) -> int:
    return max(range(len(top)), key=lambda index: header_score(top[index], known))


def rows_under(
    header: Sequence[Any], lines: Iterable[Line], findings: Findings, *, delimiter: str | None = None
) -> Iterator[Row]:
    names = ["" if is_blank(cell) else str(cell) for cell in header]
    width = max((index + 1 for index, name in enumerate(names) if name), default=0)
    for place, cells in lines:
        if all(is_blank(cell) for cell in cells) or list(cells[:width]) == list(header[:width]):
            continue
        beyond = [cell for cell in cells[width:] if not is_blank(cell)]
        if beyond and delimiter:
            findings.fault(
                place,
                f"has more cells than the header has names ({quoted(beyond[0])} is left over); put double "
                f"quotes around a cell that holds {delimiter!r}, or name the column",
            )
            continue
        if beyond:
            findings.warn(place, "cells to the right of the last named column are not read")
        padded = [*cells[:width], *[None] * (width - len(cells))]
        pairs = [(name, cell) for name, cell in zip(names, padded, strict=False) if name]
        yield make_row(place, pairs, semicolons=delimiter == ";")


def note_lines_above(lines: Iterable[Line], header: Sequence[Any], findings: Findings) -> None:
    """A title is passed over, but a row as full as the header may be a task that was sorted above it."""
    width = sum(not is_blank(cell) for cell in header)
    for place, cells in lines:
        if sum(not is_blank(cell) for cell in cells) >= max(3, width // 2):
            findings.warn(place, "stands above the header, so it is not read")
