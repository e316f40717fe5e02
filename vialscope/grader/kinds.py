"""The kinds of answer that are scored by rule, each with how it is read, scored and counted in a vote.

To add one, write its class here and list it in ANSWER_KINDS. Then name it in `records.Kind`, and say how it
is asked for in agents/prompts/reply_form.md. Its reference answer is any text, unless tasks/answers.py
checks it. An `open` answer has no class: it goes to the judge, or to rules/open_answers.py.

A kind whose answer is a position must follow a scaled image as `box` does: see agents/scaled_question.py and
`extraction.in_original_frame`.
"""

import json
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Mapping
from fractions import Fraction
from string import ascii_uppercase
from typing import Any, Generic, TypeVar

from vialscope.grader.rules.box import CORRECT_FROM_IOU, Box, read_box
from vialscope.grader.rules.choice import read_choice
from vialscope.grader.rules.count import read_count
from vialscope.grader.rules.open_answers import within_range
from vialscope.records import Kind, Question, Task

Value = TypeVar("Value", bound=Hashable)


class AnswerKind(ABC, Generic[Value]):
    why_invalid: str  # the verdict's reasoning where no value can be read

    @abstractmethod
    def read(self, candidate: str, question: Question) -> Value | None:
        """The one value that the candidate offers as its answer."""

    @abstractmethod
    def score(self, value: Value, task: Task) -> dict[str, Any]:
        """Fields of the Verdict: `correct`, `reading`, `reasoning`, and any measure of its own."""

    def write(self, value: Value) -> str:
        """The short candidate that `read` takes for this value."""
        return str(value)

    def majority(self, votes: Mapping[int, Value]) -> list[int]:
        """The keys of the largest group of votes that agree, the one that stands for them first."""
        groups = defaultdict(list)
        for position, value in votes.items():
            groups[value].append(position)
        return max(groups.values(), key=len, default=[])


class ChoiceKind(AnswerKind[int]):
    """Asked for as "the letter of one option". Right if that option is the reference."""

    why_invalid = "The reply picks no single option."

    def read(self, candidate: str, question: Question) -> int | None:
        return read_choice(candidate, question.choices)

    def score(self, index: int, task: Task) -> dict[str, Any]:
        return {
            "correct": task.choices[index] == task.answer,
            "reading": task.choices[index],
            "reasoning": f"Read as option {self.write(index)}.",
        }

    def write(self, index: int) -> str:
        return ascii_uppercase[index]


class CountKind(AnswerKind[int]):
    """Asked for as "one whole number". Right if exact, or within the task's range."""

    why_invalid = "The reply gives no single whole number."

    def read(self, candidate: str, question: Question) -> int | None:
        return read_count(candidate, question.text)

    def score(self, count: int, task: Task) -> dict[str, Any]:
        error = count - int(Fraction(task.answer))
        return {
            "correct": error == 0 or within_range(task, Fraction(count)),
            "reading": str(count),
            "reasoning": f"Read as {count}.",
            "count_error": error,
        }


class BoxKind(AnswerKind[Box]):
    """Asked for as "[x1, y1, x2, y2]" in pixels. Right from an IoU of 0.5 with the reference."""

    why_invalid = "The reply gives no single box [x1, y1, x2, y2] in pixels."

    def read(self, candidate: str, question: Question) -> Box | None:
        return read_box(candidate)

    def score(self, box: Box, task: Task) -> dict[str, Any]:
        iou = box.iou(Box(*json.loads(task.answer)))
        return {
            "correct": iou >= CORRECT_FROM_IOU,
            "reading": str(box),
            "reasoning": f"Read as {box}, with an IoU of {iou:.3f}.",
            "iou": iou,
        }

    def majority(self, votes: Mapping[int, Box]) -> list[int]:
        """Overlap is not transitive, so each box has its own group. Of equal ones the most central wins."""
        groups = []
        for position, box in votes.items():
            ious = {other: box.iou(votes[other]) for other in votes if other != position}
            groups.append(
                {position: 1.0} | {other: iou for other, iou in ious.items() if iou >= CORRECT_FROM_IOU}
            )
        return list(max(groups, key=lambda group: (len(group), round(sum(group.values()), 9)), default={}))


ANSWER_KINDS: dict[Kind, AnswerKind[Any]] = {"choice": ChoiceKind(), "count": CountKind(), "box": BoxKind()}
