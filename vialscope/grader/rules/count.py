"""Which whole number a reply gives."""

import re

from vialscope.grader.rules.conclusion import UNCOMMITTED, conclusion
from vialscope.grader.rules.numbers import NUMBER, value_of
from vialscope.grader.rules.typography import tidy

_LARGEST = 10**12
# The 4 of `CD4` and the 40 of `40x` count nothing, and nor does `each one`.
_COUNT = re.compile(rf"(?<![\w.^])(?<![a-z]-){NUMBER.pattern}(?!\w|\.\d)", NUMBER.flags)
_PRONOUN = re.compile(r"\b(?:each|every|no|any|this|that|which|the) one\b|\bone (?:of|can|another)\b", re.I)
_SUM = re.compile(r"(?<!\d)\d{1,9}(?: ?\+ ?\d{1,9}){1,20}+ ?= ?")
_BOUND = re.compile(r"[<>≤≥±%]|\d\+|\b(?:over|under|above|below|between) \d|(?:hundred|dozen)s of", re.I)
_NONE = re.compile(r"none|(?:(?:there are|i see) )?no (?:[a-z]+ ){0,2}[a-z]{2,}(?:s|ae|ei|ia)\b[a-z ]*", re.I)


def read_count(candidate: str) -> int | None:
    """None for a range, a bound, a fraction, a negative number, or several numbers."""
    text = tidy(candidate)
    if _NONE.fullmatch(text) and not UNCOMMITTED.search(text) and not re.search(r"images|answers", text):
        return 0
    return conclusion(_PRONOUN.sub("it", _SUM.sub("", text)), _Counts())


class _Counts:
    def read(self, passage: str) -> int | None:
        if UNCOMMITTED.search(passage) or _BOUND.search(passage):
            return None
        numbers = {number[0]: number for number in _COUNT.finditer(passage)}
        values = set(map(value_of, numbers.values()))
        if len(values) != 1:
            return None
        value = values.pop()
        return int(value) if value.denominator == 1 and 0 <= value <= _LARGEST else None

    def mentions(self, sentence: str) -> bool:
        return bool(_COUNT.search(sentence))

    def is_bare(self, sentence: str) -> bool:
        """`11` or `11 spores`."""
        number = _COUNT.match(sentence)
        return bool(number and re.fullmatch(r"(?: [^\W\d]+){0,2}\.?", sentence[number.end() :]))
