"""CSV and TSV, with whichever separator makes the header readable."""

import importlib.util
import itertools
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from vialscope.tabular.cells import is_blank
from vialscope.tabular.header import HEADER_WITHIN, Header, Line, find_header, header_score
from vialscope.tabular.rows import Place, Row, RowProblems, quoted

_LONGEST_HEADER = 100_000
_UNCLOSED_QUOTE = 'a cell starts with a double quote but does not end with one; write it as """like"" this"'
_TOO_FEW_CELLS = (
    "has fewer cells than the header, so its values may be in the wrong columns; "
    "keep the {!r} of each blank cell"
)
_TOO_MANY_CELLS = (
    "has more cells than the header has names ({}); put double quotes around a cell that holds {!r}, "
    "or remove the extra cell"
)


def _private_csv_module() -> Any:
    """A cell may hold a whole image. The limit on its size is the module's, so we raise it in a copy."""
    spec: Any = importlib.util.find_spec("_csv")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(2**31 - 1)
    return module


csv = _private_csv_module()


def read_delimited(path: Path, name: str, known: Collection[str], problems: RowProblems) -> Iterator[Row]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        top = [line[:_LONGEST_HEADER] for line in itertools.islice(file, HEADER_WITHIN)]
        if not top:
            return
        splits = {delimiter: [_split(line, delimiter) for line in top] for delimiter in ",;\t|"}
        delimiter = max(splits, key=lambda one: max(header_score(cells, known) for cells in splits[one]))
        start = find_header(splits[delimiter], known)
        # A quoted header cell can hold a line break, so the line found may be the header's second half.
        while start and sum(line.count('"') for line in top[:start]) % 2 and top[start].count('"') % 2:
            start -= 1
        above = [(Place(name, "line", n), cells) for n, cells in enumerate(splits[delimiter][:start], 1)]
        file.seek(0)
        lines = _lines(itertools.islice(file, start, None), delimiter, name, start, problems)
        if first := next(lines, None):
            header = Header(first[1])
            header.warn_of_lines_above(above, problems)
            yield from _checked_rows(header, lines, delimiter, problems)


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _lines(
    text: Iterable[str], delimiter: str, name: str, skipped: int, problems: RowProblems
) -> Iterator[Line]:
    # Strict, or a quote that is never closed would swallow the rows after it.
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        place = Place(name, "line", skipped + reader.line_num + 1)
        try:
            yield place, next(reader)
        except StopIteration:
            return
        except csv.Error:
            problems.fault(place, _UNCLOSED_QUOTE)


def _checked_rows(
    header: Header, lines: Iterable[Line], delimiter: str, problems: RowProblems
) -> Iterator[Row]:
    """A lost or an unquoted separator shifts a row's cells, and what it pushes out may be only a blank."""
    shapes: list[tuple[Place, int, bool]] = []  # the number of cells, and whether the last is blank
    for place, cells in header.data_lines(lines):
        if surplus := header.surplus(cells):
            problems.fault(place, _TOO_MANY_CELLS.format(f"{quoted(surplus[0])} is left over", delimiter))
            continue
        if not all(map(is_blank, cells[1:])):  # a lone first cell can't have shifted
            shapes.append((place, len(cells), is_blank(cells[-1])))
        yield header.row(place, cells, delimiter)
    lengths, full = {length for _, length, _ in shapes}, len(header.cells)
    for place, length, ends_blank in shapes:
        # Where the header ends in separators, so does a whole row, and a short one can hide among them.
        if length < (full if ends_blank and full in lengths else header.width):
            problems.fault(place, _TOO_FEW_CELLS.format(delimiter))
        elif length > full and len(lengths) > 1:
            problems.fault(place, _TOO_MANY_CELLS.format("the last is blank", delimiter))
        elif length > full:
            problems.warn(
                place, f"ends in one {delimiter!r} more than the header does; check the last columns"
            )
