"""Which whole number a reply gives."""

import re

from vialscope.grader.rules.conclusion import UNCOMMITTED, conclusion
from vialscope.grader.rules.numbers import NUMBER, value_of
from vialscope.grader.rules.typography import tidy

_LARGEST = 10**12
# The 4 of `CD4` and the 40 of `40x` count nothing, and nor does `each one`.
_COUNT = re.compile(rf"(?<![\w.^])(?<![a-z]-){NUMBER.pattern}(?!\w|\.\d)", NUMBER.flags)
_PRONOUN = re.compile(
    r"\b(?:each|every|no|any|this|that|which|the) one\b|\bone (?:of|can|another|whole number)\b", re.I
)
_LABEL_OR_MEASURE = re.compile(
    r"(?<!this )(?<!the )\b(?:image|figure|panel|lane|stage|step|type|day) \d\d?\b(?= [a-z]|:)"
    r"|\b\d{1,9}(?:\.\d{1,9})? (?:[μunm]m|microns?|px|pixels|x(?! ?\d))\b",
    re.I,
)
_VAGUE = re.compile(r"(?<!how )\b(?:many|several|numerous|multiple|few|dozens|hundreds|thousands)\b", re.I)
_SUM = re.compile(r"(?<!\d)\d{1,9}(?: ?\+ ?\d{1,9}){1,20}+ ?= ?")
_BOUND = re.compile(
    r"[<>≤≥±%]|\d\+|\b(?:over|under|above|below|between) \d|(?:hundred|dozen)s of|m(?:in|ax)imum", re.I
)
_THINGS = r"no (?:[\w\"'-]{1,40} ){0,6}?"
_SEEN = r"(?: (?:is|are|was|were))? (?:visible|present|seen|found|detected|observed)"
_NONE = re.compile(
    rf"(?:none(?:{_SEEN})?|{_THINGS}(?:[a-z]{{2,}}(?:s|ae|ei|ia)|\w+{_SEEN})"
    rf"|(?:there (?:is|are)|i (?:see|count)|th(?:e|is) image (?:contains|shows|has)) {_THINGS}[\w\"'-]+)"
    r"(?: (?:in|on) th(?:e|is) \w+| here)?",
    re.I,
)
# `There is no image` is what a model says when it was given none.
_NOT_AN_OBJECT = re.compile(
    r"\bno (?:\w+ )?(?:image|picture|photo|answer|way|idea|count|basis|analysis|information|data|need)s?\b",
    re.I,
)


def read_count(candidate: str) -> int | None:
    """None for a range, a bound, a fraction, a negative number, or several numbers."""
    text = tidy(candidate)
    if _NONE.fullmatch(text) and not UNCOMMITTED.search(text) and not _NOT_AN_OBJECT.search(text):
        return 0
    text = _LABEL_OR_MEASURE.sub("it", _PRONOUN.sub("it", _SUM.sub("", text)))
    return conclusion(text, _Counts())


class _Counts:
    def read(self, passage: str) -> int | None:
        if UNCOMMITTED.search(passage) or _BOUND.search(passage):
            return None
        if _VAGUE.search(passage) and not re.search(r"\d", passage):  # many cells, and one is purple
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
