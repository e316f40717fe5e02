"""Which whole number a reply gives."""

import re

from vialscope.grader.rules.conclusion import UNCOMMITTED, conclusion
from vialscope.grader.rules.numbers import NUMBER, value_of
from vialscope.grader.rules.typography import tidy

_LARGEST = 10**12
# The 4 of `CD4` and the 40 of `40x` count nothing.
_COUNT = re.compile(rf"(?<![\w.^])(?<![a-z]-){NUMBER.pattern}(?!\w|\.\d)", NUMBER.flags)
_BOUND = re.compile(
    r"[<>≤≥±%]|\d\+|\b(?:over|under|above|below|between|hundreds|dozens|half) ?(?:\d|of)", re.I
)
_NONE = re.compile(
    r"none|(?:(?:there (?:are|is)|i see) )?no (?!idea|answer|way|image|clue)[a-z ]{1,60}", re.I
)
_SUM = re.compile(r"\d{1,9}(?: ?\+ ?\d{1,9}){1,50} ?= ?")


def read_count(candidate: str) -> int | None:
    """None for a range, a bound, a fraction, a negative number, or several numbers."""
    return conclusion(_SUM.sub("", tidy(candidate)), _only_count, _is_bare)


def _only_count(passage: str) -> int | None:
    if UNCOMMITTED.search(passage) or _BOUND.search(passage):
        return None
    values = {value_of(number) for number in _COUNT.finditer(passage)}
    if not values and _NONE.fullmatch(passage) and re.search(r"^none|\ws\b|i\b", passage[3:] or "none", re.I):
        return 0
    if len(values) != 1:
        return None
    value = values.pop()
    return int(value) if value.denominator == 1 and 0 <= value <= _LARGEST else None


def _is_bare(passage: str) -> bool:
    """`11` or `11 spores`."""
    number = _COUNT.match(passage)
    return bool(number and re.fullmatch(r"(?: [^\W\d]+){0,2}\.?", passage[number.end() :]))
