"""One cell as text, a list or a number. Nothing is converted that the caller didn't ask for."""

import ast
import contextlib
import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable
from typing import Any, cast

from vialscope.records import encodable
from vialscope.tabular.rows import FormattedNumber, Number, RowError, Unreadable, load_json, quoted

RETYPE = "format the column as Text and type it again"
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．－", "0123456789.-")
_NO_NUMBER = {"nan", "na", "n/a", "none", "null", "-", "–", "—"}
_STRING = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_BEFORE_ANOTHER_ITEM = re.compile(rf"""({_STRING}|[\w.]++|\])(\s++(?=['"\w.\[-]))?""")
_MONTH = (  # in English, German, French, Spanish, Italian, Portuguese and Dutch
    "(?:Janv?|Ene|Gen|Fe[bv]|Févr|Mars?|Mär|Mr[zt]|A[pbv]r|Ma[yig]|Mei|Jui?n|Giu|Jui?l|Lug|Aug|Ago|Août"
    "|Sept?|Set|O[cktu]t|Nov|D[eéi][cz])"
)
_SPREADSHEET_ERROR = re.compile(r"#[¿¡]?[A-ZÀ-ÜА-Я/0]{3,}[?!]|#N/[AD]|#NV|#{4,}|Err:5\d\d")
_SPREADSHEET_DATE = re.compile(  # not Oct-4, which is a gene: Excel writes Oct-04
    rf"\d\d?(?:-|\. ?){_MONTH}\.?(?:[- ]\d{{2,4}})?|{_MONTH}-\d\d|\d\d?([/.])\d\d?\1(?:19|20)\d\d"
    r"|\d{4}-\d\d-\d\d 00:00:00|\d\d?月\d\d?日|\d+:0\d|\d+:\d\d:00(?: [AP]M)?",
    re.I,
)
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")  # 1,234 or 1.234
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")  # 1,234,567 or 1.234,5


def is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or cell != cell or cell == []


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


def refuse_spreadsheet_damage(written: str, column: str, *, dates: bool = True) -> None:
    """What a spreadsheet made of `SEPT2`, `3-4` or `-RT` stays in the CSV that it saves."""
    if _SPREADSHEET_ERROR.fullmatch(written):
        raise RowError(f"{column} is the Excel error {written}; {RETYPE}")
    if dates and _SPREADSHEET_DATE.fullmatch(written):
        raise RowError(
            f"{column} {quoted(written)} is a date or time, which Excel makes of text like SEPT2, 3-4 or "
            f"3:1; {RETYPE}"
        )


def label_key(value: str) -> str:
    """Equal for `White cell`, `white_cell` and `white-cell.`, but not for `CD4+` and `CD4-`."""
    spaced = re.sub(r"_|(?<=[^\W\d])-(?=[^\W\d])", " ", unicodedata.normalize("NFKC", tidy_label(value)))
    return " ".join(spaced.split()).casefold().removesuffix(".")


def tidy_label(value: str) -> str:
    return "".join(filter(str.isprintable, " ".join(unicodedata.normalize("NFC", value).split())))


def commonest_first(spellings: Counter[str]) -> list[str]:
    return sorted(
        spellings, key=lambda written: (-spellings[written], len(encodable(written).encode()), written)
    )


def parse_literal(written: str) -> list[Any] | dict[Any, Any] | None:
    """A list or dictionary as JSON, Python, NumPy or R prints it; None where the text is something else."""
    if not re.match(r"[\[{(]|(?:c|(?:np\.)?array)\(", written) or written[-1] not in ")]}":
        return None
    with contextlib.suppress(ValueError):
        return cast("list[Any] | dict[Any, Any]", load_json(written))
    if re.match(r"[\[{]\s*[‘“]", written):  # typed in a program that curls quotes
        written = written.translate(str.maketrans("‘’“”", "''\"\""))
    # NumPy leaves the commas out, and Python would join ['a' 'b'] into one string.
    source = _BEFORE_ANOTHER_ITEM.sub(lambda item: item[1] + "," * bool(item[2]), written)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, mode="eval").body
        if isinstance(tree, ast.Tuple) and any((n.lineno, n.col_offset) == (1, 0) for n in tree.elts):
            return None  # (1, 2), (3, 4) has no brackets around it
        value = _evaluated(tree, source.encode().splitlines())
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None
    return value if isinstance(value, list | dict) else None


def _evaluated(node: ast.expr | None, source: list[bytes]) -> Any:
    match node:
        case ast.Constant(str() | None as value):
            return value
        case ast.Constant(int() | float()) | ast.UnaryOp(ast.USub(), ast.Constant(int() | float())):
            return Number(source[node.lineno - 1][node.col_offset : node.end_col_offset].decode())
        case ast.Name("nan" | "NA"):
            return None
        case ast.List(elements) | ast.Tuple(elements) | ast.Set(elements) | ast.Call(ast.Name("c"), elements):
            return [_evaluated(element, source) for element in elements]
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            return {_evaluated(key, source): _evaluated(value, source) for key, value in pairs}
        case ast.Call(ast.Name("array") | ast.Attribute(ast.Name("np" | "numpy")), [wrapped]):
            return _evaluated(wrapped, source)
    raise ValueError("not a literal")


def items(cell: Any, column: str) -> list[Any]:
    """A list, a list literal, or text split at the first of `|`, a line break, `;` and `,` that it holds."""
    if isinstance(cell, list):
        return cell
    if (written := text(cell, column)) is None:
        return []
    if isinstance(listed := parse_literal(written), list):
        return listed
    separator = next((one for one in "|\n;" if one in written), ",")
    return [part.strip() for part in written.split(separator)]


def decimal_mark(cells: Iterable[Any], *, semicolons: bool) -> str | None:
    """The mark that a file's numbers use. None where they mix both, or show neither beside semicolons."""
    marks = set()
    for written in map(_tidy, filter(_is_typed_text, cells)):
        found = re.fullmatch(r"[+-]?[\d.,]*([.,])\d+(?:e[+-]?\d+)?", written)
        if found and written.count(found[1]) == 1 and not _AMBIGUOUS.fullmatch(written):
            marks.add(found[1])
    if len(marks) == 1:
        return marks.pop()
    return None if marks or semicolons else "."


def number(cell: Any, column: str, mark: str | None = ".") -> float | None:
    """`1,234` and `1.234` are refused unless they hold the file's decimal `mark`."""
    written = cell.digits if isinstance(cell, FormattedNumber) else text(cell, column)
    if written is None or written.casefold() in _NO_NUMBER:
        return None
    tidy = _tidy(written)
    if ambiguous := _AMBIGUOUS.fullmatch(tidy):
        if ambiguous[1] != mark and _is_typed_text(cell):
            thousands, point = tidy.replace(ambiguous[1], ""), tidy.replace(",", ".")
            decimal = point.rstrip("0").rstrip(".") if point.endswith("0") else f"{point}0"
            raise RowError(
                f"{column} {quoted(written)} could be {thousands} or {decimal}; write it as one of those"
            )
    elif grouped := _GROUPED.fullmatch(tidy):
        tidy = tidy.replace(grouped[1], "")
    tidy = tidy.replace(",", ".")
    if not re.fullmatch(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?", tidy) or not math.isfinite(float(tidy)):
        raise RowError(f"{column} {quoted(written)} is not a number; write one such as 4.5, with no unit")
    return float(tidy)


def whole_number(cell: Any, column: str) -> int | None:
    written = text(cell, column)
    if written and not isinstance(cell, Number) and _AMBIGUOUS.fullmatch(written):
        digits = re.sub("[.,]", "", written)
        raise RowError(
            f"{column} {quoted(written)} is in doubt; write a whole number in digits only: {digits}"
        )
    with contextlib.suppress(RowError):
        if (value := number(cell, column)) is None:
            return None
        if value >= 0 and value.is_integer() and "%" not in str(written):
            return int(value)
    raise RowError(f"{column} {quoted(written)} is not a whole number of 0 or more")


def _is_typed_text(cell: Any) -> bool:
    return isinstance(cell, str) and not isinstance(cell, Number)


def _tidy(written: str) -> str:
    narrow = written.strip().translate(_FULL_WIDTH)
    ungrouped = re.sub(r"(?<=\d)[\s'’](?=\d{3}(?!\d))", "", narrow)
    return ungrouped.lower().replace("−", "-").removesuffix("%").strip()
