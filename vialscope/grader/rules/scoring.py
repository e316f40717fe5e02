"""A verdict by rule, for each kind of task."""

import json
import time
from collections.abc import Sequence
from fractions import Fraction
from string import ascii_uppercase

from vialscope.grader.rules.box import CORRECT_FROM_IOU, Box, read_box
from vialscope.grader.rules.choice import read_choice
from vialscope.grader.rules.count import read_count
from vialscope.grader.rules.open_answers import compare, within_range
from vialscope.records import RULES, Kind, Question, Task, Verdict

VERSION = "3"  # raise it with any change that can turn a verdict
LONGEST_CANDIDATE = 100_000  # characters
TOO_LONG = f"No short answer: the candidate has more than {LONGEST_CANDIDATE:,} characters."
_SHORT = 200


def score(task: Task, candidate: str) -> Verdict:
    wrong = Verdict(
        task_id=task.id, candidate=candidate, judge=RULES, basis=VERSION, correct=False, at=time.time()
    )
    if len(candidate) > LONGEST_CANDIDATE:
        return wrong.replace(valid=task.kind == "open", reasoning=TOO_LONG)
    scorer = {"open": _open, "choice": _choice, "count": _count, "box": _box}[task.kind]
    return scorer(task, candidate, wrong)


def condensed_reply(reply: str, kind: Kind, choices: Sequence[str], question: str) -> str:
    """A long reply is replaced by what it is read as. One that can't be read stays, and so stays invalid."""
    if not _SHORT < len(reply) <= LONGEST_CANDIDATE:
        return reply
    if kind == "choice":
        index = read_choice(reply, choices)
        return reply if index is None else ascii_uppercase[index]
    reading = read_count(reply, question) if kind == "count" else read_box(reply)
    return reply if reading is None else str(reading)


def is_readable(question: Question, reply: str) -> bool:
    """Whether it gives one option, count or box, as the question asks."""
    if len(reply) > LONGEST_CANDIDATE:
        return False
    if question.kind == "choice":
        return read_choice(reply, question.choices) is not None
    return (read_count(reply, question.text) if question.kind == "count" else read_box(reply)) is not None


def _open(task: Task, candidate: str, wrong: Verdict) -> Verdict:
    outcomes = [compare(task.replace(answer=answer), candidate) for answer in task.accepted_answers]
    return wrong.replace(**max(outcomes, key=lambda outcome: outcome.correct)._asdict())


def _choice(task: Task, candidate: str, wrong: Verdict) -> Verdict:
    index = read_choice(candidate, task.choices)
    if index is None:
        return wrong.replace(valid=False, reasoning="The reply picks no single option.")
    option = task.choices[index]
    reasoning = f"Read as option {ascii_uppercase[index]}."
    return wrong.replace(correct=option == task.answer, reading=option, reasoning=reasoning)


def _count(task: Task, candidate: str, wrong: Verdict) -> Verdict:
    count = read_count(candidate, task.question)
    if count is None:
        return wrong.replace(valid=False, reasoning="The reply gives no single whole number.")
    error = count - int(Fraction(task.answer))
    correct = error == 0 or within_range(task, Fraction(count))
    return wrong.replace(
        correct=correct, reading=str(count), count_error=error, reasoning=f"Read as {count}."
    )


def _box(task: Task, candidate: str, wrong: Verdict) -> Verdict:
    box = read_box(candidate)
    if box is None:
        return wrong.replace(
            valid=False, reasoning="The reply gives no single box [x1, y1, x2, y2] in pixels."
        )
    iou = box.iou(Box(*json.loads(task.answer)))
    reasoning = f"Read as {box}, with an IoU of {iou:.3f}."
    return wrong.replace(correct=iou >= CORRECT_FROM_IOU, reading=str(box), iou=iou, reasoning=reasoning)
