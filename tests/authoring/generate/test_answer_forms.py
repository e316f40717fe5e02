"""The answers about trees, maps and structures are in forms that `--judge rules` grades rightly."""

import re

import pytest

from tests.support.label_reading import DIFFICULTIES, problems
from vialscope.authoring.generate.domains import DOMAINS
from vialscope.grader.rules.open_answers import compare
from vialscope.records import Task

PACKAGES = ("phylogenetics", "plasmids", "molecules", "proteins")


def right_and_wrong(problem):
    answer = problem.answer
    if problem.bounds:
        low, high = problem.bounds
        return [f"{low:f}", f"{high:f}"], [f"{low - (high - low) / 10:f}", f"{high + (high - low) / 10:f}"]
    if " > " in answer:
        first, second, *rest = answer.split(" > ")
        return [answer.replace(" > ", ">")], [" > ".join([second, first, *rest]), f"{first} > {second}"]
    first, *rest = answer.split(", ")
    changed = {
        re.sub(r"\d+", lambda number: str(int(number[0]) + 1), first, count=1),
        re.sub(r"(?<=\d)[RS]$", lambda hand: "S" if hand[0] == "R" else "R", first),
        " to ".join(first.split(" to ")[::-1]),
    } - {first}
    wrong = [", ".join(rest), f"{answer}, other", *(", ".join([each, *rest]) for each in changed)]
    return [", ".join([*rest, first])], wrong


@pytest.mark.parametrize(
    "domain", [each for each in DOMAINS if each.package in PACKAGES], ids=lambda d: d.package
)
@pytest.mark.parametrize("difficulty", DIFFICULTIES)
def test_the_rules_pass_right_answers_and_fail_near_misses(domain, difficulty):
    kinds = domain.kinds()
    for problem in (each for kind in kinds for each in problems(kinds, kind.name, difficulty, 3)):
        lower, upper = problem.bounds or (None, None)
        task = Task(
            id="1", question=problem.question, answer=problem.answer, images=(), lower=lower, upper=upper
        )
        right, wrong = right_and_wrong(problem)
        assert [each for each in [problem.answer, *right] if not compare(task, each).correct] == [], task
        assert [each for each in wrong if compare(task, each).correct] == [], task
