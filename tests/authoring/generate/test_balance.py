"""What holds for every kind of question in all eight domains. Nothing is drawn."""

import re
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import product

import pytest

from tests.support.generated import DIFFICULTIES, SEEDS
from vialscope.authoring.generate.domains import DOMAINS
from vialscope.authoring.generate.kind import Problem
from vialscope.authoring.generate.plan import Recipe, plan
from vialscope.grader.rules.open_answers import compare
from vialscope.records import Task

KINDS = {kind.name: domain for domain in DOMAINS for kind in domain.kinds()}
EXPERT_KINDS = {kind.name: domain for domain in DOMAINS for kind in domain.kinds("expert")}


def best_constant_guess(problems):
    """The share that one answer gets right. A range is right for every number in it, not only its middle."""
    as_text = Counter(frozenset(problem.answer.split(", ")) for problem in problems)
    numeric = [each for each in problems if re.fullmatch(r"\d+(\.\d+)?", each.answer)]
    ranges = [each.bounds or (float(each.answer),) * 2 for each in numeric]
    as_number = [sum(low <= guess <= high for low, high in ranges) for guess, _ in ranges]
    return max([*as_text.values(), *as_number]) / len(problems)


@cache
def problem_of(kind, difficulty, number):
    problem = Recipe("task", (KINDS | EXPERT_KINDS)[kind], kind, difficulty, 0, number).sample()
    return replace(problem, state=None)


def sample(kind, difficulty, count):
    return [problem_of(kind, difficulty, number) for number in range(1, count + 1)]


def test_the_measure_catches_a_guessable_set():
    overlapping = [Problem(None, "?", str(n), (n - 5, n + 5)) for n in range(20)]
    reordered = [Problem(None, "?", answer) for answer in ("a, b", "b, a", "c", "d")]
    assert best_constant_guess(overlapping) == 11 / 20
    assert best_constant_guess(reordered) == 2 / 4


def test_each_domain_has_three_kinds_or_more_with_names_of_their_own():
    assert min(len(domain.kinds()) for domain in DOMAINS) >= 3
    assert len(KINDS) == sum(len(domain.kinds()) for domain in DOMAINS)


@pytest.mark.parametrize(
    ("kind", "difficulty"), [*product(KINDS, DIFFICULTIES), *product(EXPERT_KINDS, ["expert"])]
)
def test_no_single_answer_is_often_right(kind, difficulty):
    # Sampling stops early at a share so low that a kind at the limit would show it under once in 100 times.
    for count, surely_balanced in ((25, 0.08), (50, 0.14), (100, 0.19), (200, 0)):
        problems = sample(kind, difficulty, count)
        if best_constant_guess(problems) <= surely_balanced and len(SEEDS) == 1:
            break
    assert best_constant_guess(problems) <= 0.30
    for problem in problems:
        if problem.bounds:
            assert problem.bounds[0] < float(problem.answer) < problem.bounds[1]


@pytest.mark.parametrize("difficulty", [*DIFFICULTIES, "expert"])
def test_no_single_answer_is_often_right_in_a_mixed_set(difficulty):
    problems = [
        problem_of(each.kind_name, difficulty, each.number) for each in plan(161, 0, DOMAINS, difficulty)
    ]
    assert best_constant_guess(problems) <= 0.15


@pytest.mark.parametrize("kind", KINDS | EXPERT_KINDS)
def test_the_rules_pass_an_answer_and_fail_the_answers_of_other_tasks(kind):
    problems = sample(kind, "medium" if kind in KINDS else "expert", 8)
    for problem in problems:
        lower, upper = problem.bounds or (None, None)
        task = Task(
            id="1", question=problem.question, answer=problem.answer, images=(), lower=lower, upper=upper
        )
        for other in problems:
            same = sorted(other.answer.split(", ")) == sorted(problem.answer.split(", "))
            right = lower <= float(other.answer) <= upper if problem.bounds else same
            assert compare(task, other.answer).correct == right, (task, other.answer)
