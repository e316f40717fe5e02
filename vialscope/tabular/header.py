"""What CSV files and sheets share: finding the header, and pairing cells with it."""

from collections.abc import Collection, Iterable, Sequence
from itertools import zip_longest
from typing import Any

from vialscope.tabular.cells import is_blank
from vialscope.tabular.rows import Place, Row, RowProblems, column_key, make_row

HEADER_WITHIN = 50  # rows from the top

Line = tuple[Place, Sequence[Any]]


def header_score(cells: Sequence[Any], known: Collection[str]) -> tuple[int, int]:
    """How many columns it names that the caller knows; then, with none known, how wide it is."""
    names = {column_key(cell) for cell in cells if isinstance(cell, str) and len(cell) < 200} - {""}
    found = len(names.intersection(known)) if len(names) > 1 else 0
    return found, 0 if found else min(len(_filled(cells)), 3)


def find_header(top: Sequence[Sequence[Any]], known: Collection[str]) -> int:
    return max(range(len(top)), key=lambda index: header_score(top[index], known))


class Header:
    def __init__(self, cells: Sequence[Any]) -> None:
        self.cells = cells
        self.width = max((number for number, cell in enumerate(cells, 1) if not is_blank(cell)), default=0)
        self._names = ["" if is_blank(cell) else str(cell) for cell in cells]

    def warn_of_lines_above(self, lines: Iterable[Line], problems: RowProblems) -> None:
        """A title is passed over, but a row as full as the header may have been sorted above it."""
        for place, cells in lines:
            if len(_filled(cells)) >= max(3, len(_filled(self.cells)) // 2):
                problems.warn(place, "stands above the header, so it is not read")

    def data_lines(self, lines: Iterable[Line]) -> Iterable[Line]:
        """Without blank lines and repeats of the header."""
        for place, cells in lines:
            if not all(map(is_blank, cells)) and cells[: self.width] != self.cells[: self.width]:
                yield place, cells

    def surplus(self, cells: Sequence[Any]) -> list[Any]:
        """The values to the right of the last named column."""
        return _filled(cells[self.width :])

    def row(self, place: Place, cells: Sequence[Any], delimiter: str | None = None) -> Row:
        pairs = ((name, cell) for name, cell in zip_longest(self._names, cells) if name)
        return make_row(place, pairs, delimiter)


def _filled(cells: Sequence[Any]) -> list[Any]:
    return [cell for cell in cells if not is_blank(cell)]
