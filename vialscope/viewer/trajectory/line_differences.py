"""The lines in which two texts differ, with the differing words picked out."""

import itertools
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

_MOST_LINES = 1000  # the comparison's time grows with the square
_CONTEXT, _LONGEST_CHANGE = 40, 200  # characters
_WORD = re.compile(r"[\w.]+|.")


class MarkedLine(NamedTuple):
    before: str
    changed: str
    after: str


def differing_lines(left: str, right: str) -> Iterator[tuple[MarkedLine, MarkedLine]]:
    ours, theirs = left.splitlines(), right.splitlines()
    alike = _alike_at_start(ours, theirs)
    ours, theirs = (lines[alike : alike + _MOST_LINES] for lines in (ours, theirs))
    for tag, start, end, other_start, other_end in SequenceMatcher(None, ours, theirs).get_opcodes():
        if tag != "equal":
            pairs = itertools.zip_longest(ours[start:end], theirs[other_start:other_end], fillvalue="")
            yield from (_marked(one, other) for one, other in pairs if one != other)


def _marked(one: str, other: str) -> tuple[MarkedLine, MarkedLine]:
    lines = [_WORD.findall(one), _WORD.findall(other)]
    first = _alike_at_start(*lines)
    last = _alike_at_start(*(words[first:][::-1] for words in lines))

    def split(words: list[str]) -> MarkedLine:
        end = len(words) - last
        before, changed, after = ("".join(part) for part in (words[:first], words[first:end], words[end:]))
        return MarkedLine(_clipped(before[::-1])[::-1], _clipped(changed, _LONGEST_CHANGE), _clipped(after))

    return split(lines[0]), split(lines[1])


def _alike_at_start(one: Sequence[str], other: Sequence[str]) -> int:
    differing = (at for at, (ours, theirs) in enumerate(zip(one, other, strict=False)) if ours != theirs)
    return next(differing, min(len(one), len(other)))


def _clipped(text: str, length: int = _CONTEXT) -> str:
    return text if len(text) <= length else text[:length] + "…"
