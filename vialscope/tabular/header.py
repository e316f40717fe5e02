"""What CSV files and sheets share: finding the header, and pairing cells with it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from vialscope.tabular.rows import Place, Row, RowProblems, fold, make_row, quoted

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
    header: Sequence[Any], lines: Iterable[Line], findings: RowProblems, *, delimiter: str | None = None
) -> Iterator[Row]:
    names = ["" if is_blank(cell) else str(cell) for cell in header]
    width = max((index + 1 for index, name in enumerate(names) if name), default=0)
    lengths: dict[Place, int] = {}
    ending_in_a_blank: set[Place] = set()
    for place, cells in lines:
        if all(is_blank(cell) for cell in cells) or list(cells[:width]) == list(header[:width]):
            continue
        if beyond := [cell for cell in cells[width:] if not is_blank(cell)]:
            if delimiter:
                findings.fault(place, _too_long(delimiter, f"{quoted(beyond[0])} is left over"))
                continue
            findings.warn(place, "cells to the right of the last named column are not read")
        if not all(map(is_blank, cells[1:])):  # a lone first cell can't have shifted
            lengths[place] = len(cells)
            ending_in_a_blank |= {place} if is_blank(cells[-1]) else set()
        padded = [*cells[:width], *[None] * (width - len(cells))]
        pairs = [(name, cell) for name, cell in zip(names, padded, strict=False) if name]
        yield make_row(place, pairs, delimiter=delimiter)
    if delimiter:
        # Where the header ends in separators, so does a whole row, and a short one can hide among them.
        padded_alike = len(header) in lengths.values()
        least = {place: len(header) if padded_alike else width for place in ending_in_a_blank}
        for place, length in lengths.items():
            if length < least.get(place, width):
                findings.fault(
                    place,
                    "has fewer cells than the header, so its values may be in the wrong columns; "
                    f"keep the {delimiter!r} of each blank cell",
                )
        _check_long_rows(lengths, len(header), delimiter, findings)


def _check_long_rows(lengths: dict[Place, int], written: int, delimiter: str, findings: RowProblems) -> None:
    """An unquoted separator shifts a row's cells, and what it pushes out may be only a blank."""
    uniform = len(set(lengths.values())) == 1
    for place, length in lengths.items():
        if length > written and uniform:
            findings.warn(
                place, f"ends in one {delimiter!r} more than the header does; check the last columns"
            )
        elif length > written:
            findings.fault(place, _too_long(delimiter, "the last is blank"))


def _too_long(delimiter: str, detail: str) -> str:
    return (
        f"has more cells than the header has names ({detail}); put double quotes around a cell that holds "
        f"{delimiter!r}, or remove the extra cell"
    )


def note_lines_above(lines: Iterable[Line], header: Sequence[Any], findings: RowProblems) -> None:
    """A title is passed over, but a row as full as the header may have been sorted above it."""
    width = sum(not is_blank(cell) for cell in header)
    for place, cells in lines:
        if sum(not is_blank(cell) for cell in cells) >= max(3, width // 2):
            findings.warn(place, "stands above the header, so it is not read")
