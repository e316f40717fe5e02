"""The answer that most of several rollouts mean. It is found from the question alone, with no reference."""

from collections.abc import Awaitable, Callable, Hashable, Sequence

from vialscope.grader.rules.box import CORRECT_FROM_IOU, read_box
from vialscope.grader.rules.choice import read_choice
from vialscope.grader.rules.count import read_count
from vialscope.grader.rules.numbers import read_quantity, unit_named
from vialscope.grader.rules.open_answers import compare
from vialscope.grader.rules.scoring import LONGEST_CANDIDATE
from vialscope.grader.rules.typography import tidy
from vialscope.records import Question, Task

# Whether a judge takes the candidate for the task's answer.
Agrees = Callable[[Task, str], Awaitable[bool]]


async def majority(question: Question, candidates: Sequence[str | None], judge: Agrees | None) -> list[int]:
    """The positions of the largest group that mean the same, the one that stands for them first.

    A tie goes to the earliest, which is as good as a draw. What can't be read as an answer has no vote.
    """
    given = {at: text for at, text in enumerate(candidates) if text and len(text) <= LONGEST_CANDIDATE}
    if question.kind == "box":
        return _most_overlapped(given)
    if question.kind == "open":
        groups = await _by_meaning(question, given, judge)
    else:
        by_reading: dict[Hashable, list[int]] = {}
        for at, text in given.items():
            is_choice = question.kind == "choice"
            reading = read_choice(text, question.choices) if is_choice else read_count(text, question.text)
            if reading is not None:
                by_reading.setdefault(reading, []).append(at)
        groups = list(by_reading.values())
    return max(groups, key=len, default=[])


def _most_overlapped(given: dict[int, str]) -> list[int]:
    """Overlap is not transitive, so each box has its own group. Of equal ones the most central wins."""
    boxes = {at: box for at, text in given.items() if (box := read_box(text))}
    overlaps = {
        at: {at: 1.0}
        | {
            other: iou
            for other in boxes
            if other != at and (iou := box.iou(boxes[other])) >= CORRECT_FROM_IOU
        }
        for at, box in boxes.items()
    }
    best = max(overlaps.values(), key=lambda group: (len(group), round(sum(group.values()), 9)), default={})
    return list(best)


async def _by_meaning(question: Question, given: dict[int, str], judge: Agrees | None) -> list[list[int]]:
    def with_answer(at: int) -> Task:
        return Task(id="vote", question=question.text, answer=given[at], images=question.images)

    def same_by_rule(one: int, other: int) -> bool:
        return any(compare(with_answer(a), given[b]).correct for a, b in ((one, other), (other, one)))

    groups: list[list[int]] = []
    for at in given:
        # With every member, since `5` must not join `5 mM` to `5 µM`.
        if group := next((group for group in groups if all(same_by_rule(each, at) for each in group)), None):
            group.append(at)
        else:
            groups.append([at])
    if judge is None or 2 * max(map(len, groups), default=0) > len(given):
        return groups

    merged: list[list[int]] = []
    for group in groups:
        for earlier in merged:
            answer = given[group[0]]
            if not _are_numbers(given[earlier[0]], answer) and await judge(with_answer(earlier[0]), answer):
                earlier += group
                break
        else:
            merged.append(group)
    return merged


def _are_numbers(*answers: str) -> bool:
    """Which the rules settle. `16S rRNA` and `4 kb, in lane 2` only start with one."""
    quantities = [read_quantity(tidy(answer)) for answer in answers]
    units = {quantity.unit for quantity in quantities if quantity}
    return all(quantities) and (len(units) == 1 or all(not unit or unit_named(unit) for unit in units))
