"""CSV and TSV, with whichever separator makes the header readable."""

import importlib.util
import itertools
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from vialscope.tabular.header import (
    HEADER_WITHIN,
    Line,
    find_header,
    header_score,
    note_lines_above,
    rows_under,
)
from vialscope.tabular.rows import Place, Row, RowProblems

_LONGEST_HEADER = 100_000


def _own_csv_module() -> Any:
    """A cell may hold a whole image. The limit on its size is the module's, so we raise it in a copy."""
    spec: Any = importlib.util.find_spec("_csv")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(2**31 - 1)
    return module


csv = _own_csv_module()


def read_delimited(path: Path, name: str, known: Collection[str], findings: RowProblems) -> Iterator[Row]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        top = [line[:_LONGEST_HEADER] for line in itertools.islice(file, HEADER_WITHIN)]
        if not top:
            return
        splits: dict[str, list[list[str]]] = {
            delimiter: [
                next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []) for line in top
            ]
            for delimiter in ",;\t|"
        }
        delimiter = max(splits, key=lambda one: max(header_score(cells, known) for cells in splits[one]))
        start = find_header(splits[delimiter], known)
        # A quoted header cell can hold a line break, so the line found may be the header's second half.
        while start and sum(line.count('"') for line in top[:start]) % 2 and top[start].count('"') % 2:
            start -= 1
        above = [(Place(name, "line", n), cells) for n, cells in enumerate(splits[delimiter][:start], 1)]
        file.seek(0)
        lines = _lines(itertools.islice(file, start, None), delimiter, name, start, findings)
        for _, header in itertools.islice(lines, 1):
            note_lines_above(above, header, findings)
            yield from rows_under(header, lines, findings, delimiter=delimiter)


def _lines(
    text: Iterable[str], delimiter: str, name: str, skipped: int, findings: RowProblems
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
            findings.fault(
                place,
                'a cell starts with a double quote but does not end with one; write it as """like"" this"',
            )
