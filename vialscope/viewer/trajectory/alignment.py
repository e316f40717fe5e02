"""Two attempts lined up turn by turn, and the first turn at which they part.

Turns are alike if they make the same calls and get the same results. The model's remarks don't count, since
no two rollouts word them alike.
"""

import itertools
import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from vialscope.records import Step, ToolCall
from vialscope.viewer.trajectory.step_text import readable_arguments, readable_output
from vialscope.viewer.trajectory.timeline import TimelineEvent

Difference = Literal["action", "result", "answer"]

_LINES_SHOWN = 4
_MAX_LINES = 1000  # the comparison's time grows with the square
_CONTEXT, _MAX_CHANGE = 40, 200  # characters
_WORD = re.compile(r"[\w.]+|.")
# What Codex adds to a command's output, and which is never the same twice.
_BOOKKEEPING = re.compile(r'^(?:Chunk ID|Wall time|Original token count)\b.*|^\{"chunk_id".*', re.MULTILINE)


class MarkedLine(NamedTuple):
    """A line that differs, around the words in which it does."""

    before: str
    changed: str
    after: str


@dataclass(frozen=True)
class ModelTurn:
    """A reply of the main thread, with the failed calls before it and all that came of it."""

    events: list[TimelineEvent]
    number: int  # of the reply's step
    reply: Step
    candidate: str | None  # the attempt's

    @property
    def results(self) -> list[Step]:
        steps = (event.step for event in self.events)
        return [step for step in steps if step and step.kind == "tool_result" and step.thread == "main"]

    @property
    def tools(self) -> str:
        return " and ".join(dict.fromkeys(call.name for call in self.reply.tool_calls))

    @property
    def arguments(self) -> str:
        return "\n".join(text for call in self.reply.tool_calls for _, text in readable_arguments(call))

    @property
    def output(self) -> str:
        return "\n".join(_BOOKKEEPING.sub("", readable_output(step.text)) for step in self.results)

    @property
    def action(self) -> Hashable:
        return tuple(map(_call_key, self.reply.tool_calls))

    @property
    def outcome(self) -> object:
        if not self.reply.tool_calls:
            return self.candidate
        images = [shown.rendered.blob for step in self.results for shown in step.images]
        return [step.failed for step in self.results], images, self.output.split()


@dataclass(frozen=True)
class TurnPair:
    left: ModelTurn | None
    right: ModelTurn | None

    @property
    def difference(self) -> Difference | None:
        if not (self.left and self.right) or self.left.action != self.right.action:
            return "action"
        if self.left.outcome == self.right.outcome:
            return None
        return "result" if self.left.reply.tool_calls else "answer"

    @property
    def differing_lines(self) -> list[tuple[MarkedLine, MarkedLine]]:
        """The first few, of the arguments of the same tools or else of their results."""
        if not (self.left and self.right and self.left.tools == self.right.tools):
            return []
        left, right = (
            turn.output if self.difference == "result" else turn.arguments for turn in (self.left, self.right)
        )
        is_long = min(left.count("\n"), right.count("\n")) > _LINES_SHOWN  # so an added line is hard to spot
        pairs = (pair for pair in _differing_lines(left, right) if is_long or all(map(any, pair)))
        return list(itertools.islice(pairs, _LINES_SHOWN))


@dataclass(frozen=True)
class Alignment:
    prompts: tuple[list[TimelineEvent], ...]  # each side's events before its first turn
    shared: list[TurnPair]
    rest: list[TurnPair]  # from the first that differs

    @property
    def has_same_prompts(self) -> bool:
        left, right = (
            [(step.text, step.images) for event in events if (step := event.step)] for events in self.prompts
        )
        return left == right


def align(
    left: Sequence[TimelineEvent], right: Sequence[TimelineEvent], candidates: Sequence[str | None]
) -> Alignment:
    prompts, (ours, theirs) = zip(*map(_prompts_and_turns, (left, right), candidates), strict=True)
    side_by_side = map(TurnPair, ours, theirs)
    shared = list(itertools.takewhile(lambda pair: pair.difference is None, side_by_side))
    ours, theirs = ours[len(shared) :], theirs[len(shared) :]
    # The turns at which they part stand side by side, even if one of them recurs later in the other.
    parting = itertools.starmap(TurnPair, itertools.zip_longest(ours[:1], theirs[:1]))
    return Alignment(prompts, shared, [*parting, *_paired_by_action(ours[1:], theirs[1:])])


def _paired_by_action(left: Sequence[ModelTurn], right: Sequence[ModelTurn]) -> Iterator[TurnPair]:
    matcher = SequenceMatcher(None, [turn.action for turn in left], [turn.action for turn in right], False)
    for _, start, end, other_start, other_end in matcher.get_opcodes():
        yield from itertools.starmap(
            TurnPair, itertools.zip_longest(left[start:end], right[other_start:other_end])
        )


def _prompts_and_turns(
    events: Sequence[TimelineEvent], candidate: str | None
) -> tuple[list[TimelineEvent], list[ModelTurn]]:
    prompts: list[TimelineEvent] = []
    turns: list[ModelTurn] = []
    stepless: list[TimelineEvent] = []
    for event in events:
        step = event.step
        if step is None:
            stepless.append(event)
            continue
        if step.kind == "reply" and step.thread == "main":
            turns.append(ModelTurn([], event.number or 0, step, candidate))
        (turns[-1].events if turns else prompts).extend([*stepless, event])
        stepless = []
    (turns[-1].events if turns else prompts).extend(stepless)
    return prompts, turns


def _call_key(call: ToolCall) -> Hashable:
    """A command is the same whichever program's tool runs it, and arguments are in any order."""
    if call.command is not None:
        return call.command.strip()
    lines = (
        (name, text) if name else ("", *sorted(text.splitlines())) for name, text in readable_arguments(call)
    )
    return call.name, frozenset(lines)


def _differing_lines(left: str, right: str) -> Iterator[tuple[MarkedLine, MarkedLine]]:
    ours, theirs = left.splitlines(), right.splitlines()
    alike = _common_prefix_length(ours, theirs)
    ours, theirs = (lines[alike : alike + _MAX_LINES] for lines in (ours, theirs))
    for tag, start, end, other_start, other_end in SequenceMatcher(None, ours, theirs).get_opcodes():
        if tag != "equal":
            pairs = itertools.zip_longest(ours[start:end], theirs[other_start:other_end], fillvalue="")
            yield from (_marked(one, other) for one, other in pairs if one != other)


def _marked(one: str, other: str) -> tuple[MarkedLine, MarkedLine]:
    lines = [_WORD.findall(one), _WORD.findall(other)]
    first = _common_prefix_length(*lines)
    last = _common_prefix_length(*(words[first:][::-1] for words in lines))

    def split(words: list[str]) -> MarkedLine:
        end = len(words) - last
        before, changed, after = ("".join(part) for part in (words[:first], words[first:end], words[end:]))
        return MarkedLine(_clipped(before[::-1])[::-1], _clipped(changed, _MAX_CHANGE), _clipped(after))

    return split(lines[0]), split(lines[1])


def _common_prefix_length(one: Sequence[str], other: Sequence[str]) -> int:
    differing = (at for at, (ours, theirs) in enumerate(zip(one, other, strict=False)) if ours != theirs)
    return next(differing, min(len(one), len(other)))


def _clipped(text: str, length: int = _CONTEXT) -> str:
    return text if len(text) <= length else text[:length] + "…"
