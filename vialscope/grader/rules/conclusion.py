"""Finding the one value that a reply commits to, among whatever else it says."""

import re
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Words that deny a value, bound it, or offer another beside it.
UNCOMMITTED = re.compile(
    r"\b(?:or|either|neither|nor|not|cannot|unable|impossible|unclear|unsure|except|incorrect|wrong|unlikely"
    r"|(?:more|less|fewer|greater|other|rather) than|at (?:least|most)|up to|ruled? out)\b|n't\b|\?",
    re.I,
)
_STATEMENT = re.compile(
    r"\b(?:answer|(?:correct|best|right|final) (?:option|choice|box)|(?:total|final) (?:count|number)|total)"
    r"(?: is| would be| of| ?[:=]):?\s?",
    re.I,
)
# A full stop after a lone letter ends no sentence: `B. Wheat`, `E. coli`.
_BREAK = re.compile(r"\n|(?<!\b[A-Z])[.!] |,? (?=because |since )|, (?=not |as |which )")
_SECOND_THOUGHT = re.compile(
    r"(?:^|[.!,;(] ?)(?:or|maybe|possibly|perhaps|alternatively|actually|wait)\b|\b(?:could|might|may) also be\b",
    re.I | re.M,
)
_LONGEST_STATEMENT = 400


def conclusion(text: str, read: Callable[[str], T | None], is_bare: Callable[[str], bool]) -> T | None:
    """`read` gives the value of a passage that names just one. `is_bare` is for one that says no more."""
    if (whole := read(text)) is not None:
        return whole
    if statements := list(_STATEMENT.finditer(text)):
        passages = (text[found.end() : found.end() + _LONGEST_STATEMENT] for found in statements)
        stated = {read(_BREAK.split(passage, 1)[0]) for passage in passages}
        wavers = _SECOND_THOUGHT.search(text, statements[-1].end())
        return stated.pop() if len(stated) == 1 and not wavers else None
    sentences = [sentence.strip() for sentence in _BREAK.split(text) if sentence.strip()]
    bare = {sentence: read(sentence) for sentence in set(sentences) if is_bare(sentence)}
    if len(set(bare.values())) != 1:
        return None
    if sentences[-1] in bare:
        return bare[sentences[-1]]
    return None if _SECOND_THOUGHT.search(text) else bare.get(sentences[0])
