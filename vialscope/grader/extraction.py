"""From a response to the candidate that is graded. No pattern here can take more than linear time."""

import re
from collections.abc import Sequence
from string import ascii_uppercase
from typing import NamedTuple

from vialscope.grader.kinds import ANSWER_KINDS
from vialscope.grader.rules.box import with_frame
from vialscope.grader.rules.choice import read_choice
from vialscope.grader.rules.typography import without_thinking
from vialscope.grader.scoring import LONGEST_CANDIDATE
from vialscope.records import Question


class Extracted(NamedTuple):
    candidate: str | None  # None is `no_answer`
    confidence: int | None


class _Marker:
    """`WORD:` in any letter case, with or without emphasis."""

    def __init__(self, word: str) -> None:
        marker = rf"{word}[*_]{{0,3}}[ \t]{{0,3}}:"
        indent_bullet_number_bold = r"(?:[^\S\n]|[-+*_•–]|\d++[.)])*+"
        self.starting_a_line = re.compile(rf"^{indent_bullet_number_bold}{marker}", re.I | re.M)
        self._anywhere = re.compile(rf"(?<![^\W_]){marker}", re.I)

    def last_in(self, text: str) -> re.Match[str] | None:
        """One that starts a line beats any in the middle of a sentence."""
        for pattern in (self.starting_a_line, self._anywhere):
            if last := max(pattern.finditer(text), key=re.Match.start, default=None):
                return last
        return None


_LONGEST_VERBATIM = 200  # characters of a reply with no marker
_ANSWER = _Marker("answer")
_CONFIDENCE = _Marker("confidence")
_FENCE = "```"
_FENCE_LANGUAGE = re.compile(r"[A-Za-z]{1,20}\n(?=\s*+\S)")
_OPENING_EMPHASIS = re.compile(r"(?<![\w*`])(\*{1,3}|_{1,3}|`)(?=\w)")
_WRAPPERS = [(mark, mark) for mark in (_FENCE, "`", "***", "**", "__", "$$", "$")] + [
    (r"\[", r"\]"),
    (r"\(", r"\)"),
]


def extract(response: str, question: Question, *, confidence: bool, needs_marker: bool = False) -> Extracted:
    """All that follows the last `ANSWER:`. Only an open question always needs that marker."""
    response = _visible_text(response)
    level = _confidence_in(response) if confidence else None
    marker = _ANSWER.last_in(response)
    if marker is None and (needs_marker or question.kind == "open"):
        return Extracted(None, level)
    candidate = _after(marker) if marker else response
    candidate = _unwrapped(_without_confidence(candidate) if confidence else candidate)
    if marker is None and len(candidate) > _LONGEST_VERBATIM:
        # A long reply is stored as what it is read as. One that can't be read stays, and so stays invalid.
        candidate = _in_short(candidate, question) or candidate
    return Extracted(candidate or None, level)


def marked_answer(response: str) -> str | None:
    """What follows the last `ANSWER:`, whatever the question."""
    marker = _ANSWER.last_in(_visible_text(response))
    return (_unwrapped(_after(marker)) or None) if marker else None


def has_answer(question: Question, response: str) -> bool:
    """After the marker anything counts: a reminder must be no second try at a bad answer."""
    return marked_answer(response) is not None or _in_short(response, question) is not None


def in_original_frame(candidate: str, asked: Question, shown: Question) -> str:
    """A candidate for a question that was restated for a scaled image, in terms of the task's own."""
    if shown.choices != asked.choices:
        index = read_choice(candidate, shown.choices)
        return candidate if index is None else ascii_uppercase[index]
    if asked.kind != "box" or not asked.images:
        return candidate
    size, seen = ((each.images[0].rendered.width, each.images[0].rendered.height) for each in (asked, shown))
    return candidate if size == seen else with_frame(candidate, size, seen)


def for_reordered_choices(candidate: str, shown: Sequence[str], choices: Sequence[str]) -> str:
    """A candidate that picked one of `shown`, for the same options in the order of `choices`."""
    index = None if shown == choices else read_choice(candidate, shown)
    if index is None:
        return candidate
    option, place = shown[index], choices.index(shown[index])
    return option if read_choice(option, choices) == place else ascii_uppercase[place]


def _visible_text(response: str) -> str:
    return without_thinking(response.replace("\r\n", "\n").replace("\r", "\n").removeprefix("\ufeff"))


def _in_short(reply: str, question: Question) -> str | None:
    """The one option, count or box that the reply gives, if the question asks for such a thing."""
    if question.kind == "open" or len(reply) > LONGEST_CANDIDATE:
        return None
    kind = ANSWER_KINDS[question.kind]
    value = kind.read(reply, question)
    return None if value is None else kind.write(value)


def _after(marker: re.Match[str]) -> str:
    """What follows a marker, less the end of any fence or emphasis that began before it."""
    before, after = marker.string[: marker.end()], marker.string[marker.end() :].strip()
    if before.count(_FENCE) % 2:
        after = after.replace(_FENCE, "", 1)
    line = before.rpartition("\n")[2]
    opening = max(_OPENING_EMPHASIS.finditer(line), key=re.Match.start, default=None)
    if opening is None or opening[0] in line[opening.end() :]:
        return after
    if after.startswith(opening[0]):
        return after.removeprefix(opening[0])
    first_line, newline, others = after.partition("\n")
    return "".join(first_line.rsplit(opening[0], 1)) + newline + others


def _unwrapped(text: str) -> str:
    """Only a pair that encloses all of the text goes, so `$a$ > $b$` stays whole."""
    text = text.strip()
    for opening, closing in _WRAPPERS:
        inside = text[len(opening) : -len(closing)]
        if text == opening + inside + closing and closing not in inside:
            if opening == _FENCE and (language := _FENCE_LANGUAGE.match(inside)):
                inside = inside[language.end() :]
            return _unwrapped(inside)
    return text


def _confidence_in(response: str) -> int | None:
    marker = _CONFIDENCE.last_in(response)
    if marker is None:
        return None
    stated = _unwrapped(_after(marker).strip().partition("\n")[0].strip().removesuffix("."))
    return int(stated) if stated in {"1", "2", "3", "4", "5"} else None


def _without_confidence(candidate: str) -> str:
    marker = _CONFIDENCE.last_in(candidate)
    if marker is None:
        return candidate
    before = candidate[: marker.start()]
    if not _CONFIDENCE.starting_a_line.match(marker[0]) or not before.endswith("\n"):
        # It shares the answer's line: `5, **Confidence:** 4` or `5 (confidence: 4)`.
        before = before[: len(before) - len(_lead_in(before))]
    level, _, rest = candidate[marker.end() :].partition("\n")
    if not level.strip("*_ \t") and rest.strip().partition("\n")[0].strip("*_. ").isdigit():
        rest = rest.strip().partition("\n")[2]
    lines = f"{before.rstrip()}\n{rest}".split("\n")
    return "\n".join(line for line in lines if not _CONFIDENCE.starting_a_line.match(line))


def _lead_in(text: str) -> str:
    found = re.search(r"[,;|]?\s+[(\[]?[*_]*$", text[-12:])
    return found[0] if found else ""
