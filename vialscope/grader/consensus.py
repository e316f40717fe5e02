"""The answer that most of several rollouts mean. It is found from the question alone, with no reference."""

from collections.abc import Awaitable, Callable, Sequence

from vialscope.grader.kinds import ANSWER_KINDS
from vialscope.grader.rules.numbers import read_quantity, unit_named
from vialscope.grader.rules.open_answers import compare
from vialscope.grader.rules.typography import tidy
from vialscope.grader.scoring import LONGEST_CANDIDATE
from vialscope.records import Question, Task

# Whether a judge takes the candidate for the task's answer.
JudgeEquivalence = Callable[[Task, str], Awaitable[bool]]


async def majority(
    question: Question, candidates: Sequence[str | None], judge: JudgeEquivalence | None
) -> list[int]:
    """The positions of the largest group that mean the same, the one that stands for them first.

    A tie goes to the earliest, which is as good as a draw. What can't be read as an answer has no vote.
    """
    answers = {at: text for at, text in enumerate(candidates) if text and len(text) <= LONGEST_CANDIDATE}
    if question.kind == "open":
        return max(await _by_meaning(question, answers, judge), key=len, default=[])
    kind = ANSWER_KINDS[question.kind]
    values = {at: kind.read(text, question) for at, text in answers.items()}
    return kind.majority({at: value for at, value in values.items() if value is not None})


async def _by_meaning(
    question: Question, answers: dict[int, str], judge: JudgeEquivalence | None
) -> list[list[int]]:
    """Groups by the rules, which the judge then joins unless one is a majority already."""
    # Each answer as the reference of a task, to grade the others against.
    tasks = {
        at: Task(id="vote", question=question.text, answer=answer, images=question.images)
        for at, answer in answers.items()
    }

    def same_by_rule(one: int, other: int) -> bool:
        return compare(tasks[one], answers[other]).correct or compare(tasks[other], answers[one]).correct

    groups: list[list[int]] = []
    for at in answers:
        # With every member, since `5` must not join `5 mM` to `5 µM`.
        if group := next((group for group in groups if all(same_by_rule(each, at) for each in group)), None):
            group.append(at)
        else:
            groups.append([at])
    if judge is None or 2 * max(map(len, groups), default=0) > len(answers):
        return groups

    merged: list[list[int]] = []
    for group in groups:
        answer = answers[group[0]]
        for earlier in merged:
            if not _are_numbers(answers[earlier[0]], answer) and await judge(tasks[earlier[0]], answer):
                earlier += group
                break
        else:
            merged.append(group)
    return merged


def _are_numbers(*answers: str) -> bool:
    """Plain numbers need no judge. `16S rRNA` and `4 kb, in lane 2` only start with one."""
    quantities = [read_quantity(tidy(answer)) for answer in answers]
    units = {quantity.unit for quantity in quantities if quantity}
    return all(quantities) and (len(units) == 1 or all(not unit or unit_named(unit) for unit in units))
