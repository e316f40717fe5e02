"""One cell as text, a list or a number. Nothing is converted that the caller didn't ask for."""

import ast
import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable
from typing import Any

from vialscope.tabular.header import is_blank
from vialscope.tabular.rows import Number, RowError, Unreadable, load_json, quoted

_NO_NUMBER = {"nan", "na", "n/a", "none", "null", "-", "–", "—"}
_STRING = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_LIST_ITEM = re.compile(rf"{_STRING}|-?\d[\d.]*+|None|nan")
_LIST = re.compile(rf"\[\s*+(?:(?:{_LIST_ITEM.pattern})\s*+,?\s*+)*+\]")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")  # 1,234 or 1.234


def text(cell: Any, column: str) -> str | None:
    """None for a blank. `NA`, `None` and `007` are text like any other."""
    if isinstance(cell, Unreadable):
        raise RowError(f"{column} {cell.why}")
    if is_blank(cell):
        return None
    if isinstance(cell, str):
        return str(cell).replace("\r\n", "\n").replace("\r", "\n").strip()
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, list) and len(cell) == 1:
        return text(cell[0], column)
    if isinstance(cell, list | dict | bytes):
        shape = {list: "a list", dict: "an object", bytes: "binary data"}[type(cell)]
        raise RowError(f"{column} is {shape}; write it as one piece of text")
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def same(value: str) -> str:
    """Equal for `White cell`, `white_cell` and `white-cell.`, but not for `CD4+` and `CD4-`."""
    spaced = re.sub(r"_|(?<=[^\W\d])-(?=[^\W\d])", " ", unicodedata.normalize("NFKC", tidy_label(value)))
    return " ".join(spaced.split()).casefold().removesuffix(".")


def tidy_label(value: str) -> str:
    return "".join(filter(str.isprintable, " ".join(unicodedata.normalize("NFC", value).split())))


def commonest_first(spellings: Counter[str]) -> list[str]:
    return sorted(
        spellings, key=lambda written: (-spellings[written], len(written.encode(errors="replace")), written)
    )


def list_literal(cell: str) -> list[Any] | None:
    """A list as JSON, Python or NumPy prints it; None where the text is something else."""
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    try:
        return list(load_json(cell))
    except ValueError:
        pass
    if not _LIST.fullmatch(cell):
        return None
    # Item by item: as a whole, Python would join NumPy's ['a' 'b'] into one string.
    try:
        with warnings.catch_warnings(action="ignore"):
            return [
                ast.literal_eval(item)
                if item[0] in "'\""
                else None
                if item in ("None", "nan")
                else Number(item)
                for item in _LIST_ITEM.findall(cell)
            ]
    except (SyntaxError, ValueError):
        return None


def items(cell: Any, column: str) -> list[Any]:
    """A list, a list literal, or text split at the first of `|`, a line break, `;` and `,` that it holds."""
    if isinstance(cell, list):
        return cell
    if (written := text(cell, column)) is None:
        return []
    if (literal := list_literal(written)) is not None:
        return literal
    separator = next((one for one in "|\n;" if one in written), ",")
    return [part.strip() for part in written.split(separator)]


def decimal_mark(cells: Iterable[Any], *, semicolons: bool) -> str | None:
    """The mark that a file's numbers show it to use; None where they leave that open."""
    marks = set()
    for cell in cells:
        if isinstance(cell, str) and not isinstance(cell, Number):
            written = _tidy(cell)
            found = re.fullmatch(r"[+-]?[\d.,]*([.,])\d+(?:e[+-]?\d+)?", written)
            if found and written.count(found[1]) == 1 and not _EITHER_WAY.fullmatch(written):
                marks.add(found[1])
    if len(marks) == 1:
        return marks.pop()
    return None if marks or semicolons else ""


def number(cell: Any, column: str, mark: str | None = "") -> float | None:
    """`mark` is from `decimal_mark`. Where it is empty, a point is decimal and only 1,234 is in doubt."""
    written = text(cell, column)
    if written is None or written.casefold() in _NO_NUMBER:
        return None
    tidy = _tidy(written)
    doubtful = _EITHER_WAY.fullmatch(tidy) if isinstance(cell, str) and not isinstance(cell, Number) else None
    if doubtful and (
        mark is None or (doubtful[1] == "," and mark != ",") or (doubtful[1] == "." and mark == ",")
    ):
        thousands, point = re.sub("[.,]", "", tidy), tidy.replace(",", ".")
        decimal = point.rstrip("0").rstrip(".") if point.endswith("0") else f"{point}0"
        raise RowError(
            f"{column} {quoted(written)} could be {thousands} or {decimal}; write it as one of those"
        )
    if not doubtful:
        for group, point in (",.", ".,"):
            if re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+(?:[{point}]\d+)?", tidy):
                tidy = tidy if _EITHER_WAY.fullmatch(tidy) else tidy.replace(group, "")
                break
    tidy = tidy.replace(",", ".")
    if not re.fullmatch(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?", tidy) or not math.isfinite(float(tidy)):
        raise RowError(f"{column} {quoted(written)} is not a number; write one such as 4.5, with no unit")
    return float(tidy)


def whole_number(cell: Any, column: str, mark: str | None = "") -> int | None:
    written = text(cell, column)
    if written and not isinstance(cell, Number) and _EITHER_WAY.fullmatch(written):
        digits = re.sub("[.,]", "", written)
        raise RowError(
            f"{column} {quoted(written)} is in doubt; write a whole number in digits only: {digits}"
        )
    try:
        value = number(cell, column, mark)
    except RowError:
        value = -1
    if value is not None and (value < 0 or not value.is_integer() or "%" in str(written)):
        raise RowError(f"{column} {quoted(written)} is not a whole number of 0 or more")
    return None if value is None else int(value)


def _tidy(written: str) -> str:
    ungrouped = re.sub(r"(?<=\d)[\s'’](?=\d{3}(?!\d))", "", written.strip())
    return ungrouped.lower().replace("−", "-").removesuffix("%").strip()
