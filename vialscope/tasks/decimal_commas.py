"""Telling a decimal comma in an answer (`0,4`) from a list (`2,3`) and from thousands (`1,200 bp`)."""

import re
from typing import Any

from vialscope.tabular.cells import decimal_mark, number

_DIGITS = r"\d+(?:[.,]\d+)*"
_QUANTITY = re.compile(  # a number or a range, with a unit; not 1,2-dichloroethane
    rf"(?:[~≈<>≤≥]|pH|ca\.|about|[^\W\d]+ ?=)? ?[-+−]?{_DIGITS}(?: ?(?:[-–±: ]|to) ?{_DIGITS})?"
    r"(?: ?[x×] ?10\S+|[eE][-+]?\d+)?"
    r"(?: ?(?!and\b|or\b)(?:[%°]|[^\W\d])[^,]*)?"
)
_DECIMAL_COMMA = re.compile(  # 0,4 and 1,5 kb are neither lists nor thousands
    r"(?<![\d,.])(?:0,\d+(?![\d,])|\d+,\d\d? ?(?:[%°]|(?:[kMcmµμun]?(?:bp?|Da|[mMglL])|fold|h|min)\b))"
)
_ASKS_FOR_A_LIST = re.compile(
    r"\b(?:which|what) (?:two |of the )?\w+s\b(?<! is)(?<!ss)(?<!was)|\blist\b", re.I
)


def numbers_in(cell: Any) -> list[str]:
    """Those of an answer that is a quantity, typed as text."""
    is_quantity = type(cell) is str and len(cell) < 100 and _QUANTITY.fullmatch(cell.strip())
    return re.findall(_DIGITS, cell) if is_quantity else []


def shows_decimal_comma(cell: Any, question: str) -> bool:
    return bool(numbers_in(cell) and _DECIMAL_COMMA.search(cell) and not _ASKS_FOR_A_LIST.search(question))


def with_decimal_point(answer: str, question: str, mark: str | None) -> str:
    """`0,4` as `0.4`, since a model answers with a point. `mark` is the file's, from `decimal_mark`."""
    numbers = numbers_in(answer)
    if _ASKS_FOR_A_LIST.search(question) and re.fullmatch(r"\d\d?(?:,\d\d?)+", answer):
        return answer  # lanes 2,3
    if mark == "." and shows_decimal_comma(answer, question):
        mark = decimal_mark(numbers, semicolons=False)
    if mark == "." or any(one.count(",") > 1 for one in numbers):
        return answer
    for one in numbers:
        if one.count(".") < 2:
            number(one, "answer", mark)  # refuses 1.075 where it could be 1075
        if re.fullmatch(r"[\d.]+,\d+", one):
            answer = answer.replace(one, one.replace(".", "").replace(",", "."), 1)
    return answer
