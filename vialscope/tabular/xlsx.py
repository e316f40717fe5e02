"""Excel workbooks, with each cell as its author typed it as far as Excel still knows."""

import datetime
import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.worksheet.worksheet import Worksheet

from vialscope.errors import InputError
from vialscope.tabular.cells import RETYPE
from vialscope.tabular.header import HEADER_WITHIN, Header, Line, find_header, header_score
from vialscope.tabular.rows import FormattedNumber, Number, Place, Row, RowProblems, Unreadable

_EXCEL_DIGITS = 15
_LITERAL = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|([$€£µ°])|\[[^\]]*\]|[_*].')
_SECTION = re.compile(r'(?:^|;)((?:"[^"]*"|\\.|[^;])*)')
_SUPERSCRIPTS = str.maketrans("0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻")


def read_workbook(
    path: Path, name: str, sheet_name: str | None, known: Collection[str], problems: RowProblems
) -> Iterator[Row]:
    values, formulas = _load(path, name, data_only=True), _load(path, name, data_only=False)
    sheet = _choose_sheet(values, name, sheet_name, known, problems)
    lines = _lines(sheet, formulas[sheet.title], name, problems)
    if not lines:
        return
    start = find_header([cells for _, cells in lines[:HEADER_WITHIN]], known)
    header = Header(lines[start][1])
    header.warn_of_lines_above(lines[:start], problems)
    for place, cells in header.data_lines(lines[start + 1 :]):
        if header.surplus(cells):
            problems.warn(place, "cells to the right of the last named column are not read")
        yield header.row(place, cells)


def _load(path: Path, name: str, *, data_only: bool) -> openpyxl.Workbook:
    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            return openpyxl.load_workbook(file, data_only=data_only, keep_links=False, rich_text=data_only)
    except OSError:
        raise
    except Exception as error:  # zip, XML and openpyxl each have errors of their own
        raise InputError(
            f"{name} can't be read as an Excel workbook ({error}); save it as .xlsx, with no password"
        ) from error


def _choose_sheet(
    book: openpyxl.Workbook, name: str, wanted: str | None, known: Collection[str], problems: RowProblems
) -> Worksheet:
    if wanted is not None:
        for sheet in book.worksheets:
            if sheet.title.strip().casefold() == wanted.strip().casefold():
                return sheet
        raise InputError(f"{name} has no sheet {wanted!r}; it has {', '.join(map(repr, book.sheetnames))}")

    def score(sheet: Worksheet) -> tuple[int, int]:
        top = defaultdict(list)
        for (row, _), cell in sheet._cells.items():  # stored cells only, as in `_lines`
            if row <= HEADER_WITHIN and cell.value is not None:
                top[row].append(str(cell.value))
        return max((header_score(cells, known) for cells in top.values()), default=(0, 0))

    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"] or book.worksheets
    best = max(visible, key=score)
    alike = [sheet.title for sheet in visible if score(sheet)[0] >= max(2, min(3, score(best)[0]))]
    if len(alike) > 1:
        raise InputError(
            f"{name} has such a table on several sheets ({', '.join(map(repr, alike))}); "
            f"name one, as in '{name}#{alike[0]}'"
        )
    others = (sheet for sheet in book.worksheets if sheet is not best)
    if any(cell.value is not None for sheet in others for cell in sheet._cells.values()):
        problems.warn(None, f"{name} has {len(book.worksheets)} sheets; only {best.title!r} is read")
    return best


def _lines(sheet: Worksheet, formulas: Worksheet, name: str, problems: RowProblems) -> list[Line]:
    # Only stored cells: one stray format at XFD1048576 would make iter_rows create all the others.
    rows: dict[int, dict[int, Any]] = defaultdict(dict)
    for (row, column), cell in sheet._cells.items():
        if cell.value is not None:
            rows[row][column] = _as_typed(cell)
        elif formulas.cell(row, column).data_type == "f" and cell.data_type not in ("s", "str"):
            why = "is a formula with no stored result; open the workbook in Excel and save it"
            rows[row][column] = Unreadable(why)
    for merged in sheet.merged_cells.ranges:
        value = rows.get(merged.min_row, {}).get(merged.min_col)
        for row in rows.keys() & range(merged.min_row + 1, merged.max_row + 1):
            rows[row][merged.min_col] = value
    lines: list[Line] = []
    for row, cells in sorted(rows.items()):
        place = Place(name, "row", row)
        lines.append((place, [cells.get(column) for column in range(1, max(cells) + 1)]))
        if sheet.row_dimensions[row].hidden:
            problems.warn(place, "is hidden in Excel, and is read all the same")
    return lines


def _as_typed(cell: Any) -> Any:
    value = cell.value
    if cell.data_type == "e":
        return Unreadable(f"is the Excel error {value}; fix the formula, or {RETYPE}", value)
    if cell.font.strike and not isinstance(value, CellRichText):
        return Unreadable("is struck through; delete it, or remove the line", str(value))
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        shown = str(value).removesuffix(" 00:00:00")
        return Unreadable(f"is a date or time ({shown}), which Excel makes of text like 3-4; {RETYPE}", shown)
    if isinstance(value, int | float):
        return _number(value, cell.number_format)
    if isinstance(value, CellRichText):
        if any(isinstance(run, TextBlock) and run.font.strike for run in value):
            return Unreadable("is partly struck through; delete that part")
        value = "".join(map(_run_text, value))
    before, has_text, after = _SECTION.findall(cell.number_format)[-1].partition("@")
    shown = f"{_literal_text(before)}{value}{_literal_text(after)}" if has_text else str(value)
    # Excel stores a carriage return as this escape, which openpyxl leaves in.
    return shown.replace("_x000D_", "\r")


def _run_text(run: TextBlock | str) -> str:
    """As plain text, 10 with a raised 6 would be 106."""
    raised = isinstance(run, TextBlock) and run.font.vertAlign == "superscript"
    return str(run).translate(_SUPERSCRIPTS) if raised else str(run)


def _number(value: float, number_format: str) -> Number | Unreadable:
    """As the cell shows it (007, 1.50, 1.5 kb), except that digits which the format hides are kept."""
    sections = _SECTION.findall(number_format)  # for numbers above, below and at zero
    wanted = 2 if value == 0 else int(value < 0)
    section = sections[wanted if wanted < len(sections) else 0]
    masked = _LITERAL.sub(lambda literal: "\0" * len(literal[0]), section)
    placeholders = [found.span() for found in re.finditer(r"General|[0#?@]", masked, re.I)]
    start, end = (placeholders[0][0], placeholders[-1][1]) if placeholders else (len(section),) * 2
    pattern = masked.replace("\0", "").strip()
    stored = f"{value:.{_EXCEL_DIGITS}g}"
    if re.search(r"\?\s*/", pattern):
        return Unreadable(f"is a fraction that Excel stored as {value:g}; {RETYPE}", stored)
    if abs(value) >= 10**_EXCEL_DIGITS and "E" not in pattern:
        return Unreadable(f"has more digits than Excel keeps ({stored}); {RETYPE}", stored)
    between_digits = re.sub(r"(?i)General|E[+-]|[0#?@,. ]", "", section[start:end].replace("\\ ", ""))
    if between_digits or re.search(r"\[[<>=]", number_format):
        return Unreadable(f"is stored as {stored}, but its format shows something else; {RETYPE}", stored)
    thousands = len(masked[end:]) - len(masked[end:].lstrip(","))  # each such comma divides by 1,000
    exact = Decimal(stored).scaleb(2 * ("%" in pattern) - 3 * thousands)
    digits = _padded_digits(exact, pattern)
    before, after = _literal_text(section[:start]), _literal_text(section[end + thousands :])
    only_signs = not re.search(r"General|[0#?]", _LITERAL.sub("", number_format), re.I)  # as in "+";;"-"
    if not re.search(r"\S" if only_signs else r"[\w$€£°<>~%]", before + after):  # not a negative's brackets
        return Number(digits)
    if exact < 0:
        before, after = re.sub(r"[-(]", "", before) if placeholders else before, after.replace(")", "")
    shown = FormattedNumber(f"{before}{digits if placeholders else ''}{after}".strip())
    shown.digits = digits
    return shown


def _padded_digits(value: Decimal, pattern: str) -> str:
    """With the zeros that a pattern such as `000` or `0.00` adds."""
    whole, _, decimals = f"{abs(value).normalize():f}".partition(".")
    if zeros := re.fullmatch(r"[#,]*(0*)(?:\.(0*)#*)?[,\s%]*", pattern):
        whole, decimals = whole.zfill(len(zeros[1])), decimals.ljust(len(zeros[2] or ""), "0")
    return f"{'-' * (value < 0)}{whole}{'.' * bool(decimals)}{decimals}"


def _literal_text(part_of_format: str) -> str:
    return _LITERAL.sub(lambda literal: "".join(filter(None, literal.groups())), part_of_format)
