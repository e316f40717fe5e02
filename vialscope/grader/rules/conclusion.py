"""Finding the one value that a reply commits to, among whatever else it says."""

import re
from typing import Protocol, TypeVar

T_co = TypeVar("T_co", covariant=True)

_DECLINES = re.compile(r"\b(?:cannot|can't|unable|impossible|unclear|unsure|don't (?:know|see))\b", re.I)
# Words that deny a value, bound it, or offer another beside it.
UNCOMMITTED = re.compile(
    rf"{_DECLINES.pattern}|\b(?:or|either|neither|nor|not|except|anything but|incorrect|wrong|unlikely"
    r"|false|unlike|instead of|excluded|eliminated"
    r"|(?:more|less|fewer|greater|other|rather) than|at (?:least|most)|up to|ruled? out)\b|n't\b|\?",
    re.I,
)
_SECOND_THOUGHT = re.compile(
    r"(?:^|[.!,;(] ?)(?:or|maybe|possibly|perhaps|alternatively|actually|wait)\b"
    r"|\b(?:could|might|may) also be\b",
    re.I | re.M,
)
_STATEMENT = re.compile(
    r"\b(?:answer|(?:correct|best|right|final) (?:option|choice|box)|(?:total|final) (?:count|number)|total)"
    r"(?: is| would be| of| ?[:=]):?\s?",
    re.I,
)
# A full stop after a lone letter seldom ends a sentence: `B. Wheat`, `E. coli`.
_BREAK = re.compile(
    r"\n|(?<!\b[A-Z])[.!] |\. (?=(?:Options?|The|This|It) )|,? (?=because |since )|, (?=not |as |which )"
    r"|,? \(?(?=including |excluding |not counting )"
)
_LONGEST_STATEMENT = 400
_MOST_STATEMENTS = 50


class Reader(Protocol[T_co]):
    def read(self, passage: str) -> T_co | None:
        """The value of a passage that names just one, and doesn't deny or hedge it."""

    def mentions(self, sentence: str) -> bool:
        """Whether it names any value."""

    def is_bare(self, sentence: str) -> bool:
        """Whether it is a value and no more."""


def conclusion(text: str, reader: Reader[T_co]) -> T_co | None:
    """The only value named; else the one called the answer; else one that stands alone, last or first."""
    text = text.partition("\nREASONING:")[0] if reader.is_bare(text.partition("\n")[0]) else text
    if (whole := reader.read(text)) is not None:
        return whole
    sentences = [sentence.strip() for sentence in _BREAK.split(text) if sentence.strip()]
    distinct = list(dict.fromkeys(sentences))
    wavers = _SECOND_THOUGHT.search(text) or _DECLINES.search(text)
    if not wavers and (only := reader.read("\n".join(filter(reader.mentions, distinct)))) is not None:
        return only
    if statements := list(_STATEMENT.finditer(text)):
        if len(statements) > _MOST_STATEMENTS or _SECOND_THOUGHT.search(text, statements[-1].end()):
            return None
        passages = (text[found.end() : found.end() + _LONGEST_STATEMENT] for found in statements)
        stated = {reader.read(_BREAK.split(passage, maxsplit=1)[0]) for passage in passages}
        return stated.pop() if len(stated) == 1 else None
    bare = {sentence: reader.read(sentence) for sentence in distinct if reader.is_bare(sentence)}
    if len(set(bare.values())) != 1:
        return None
    return bare.get(sentences[-1], None if wavers else bare.get(sentences[0]))
