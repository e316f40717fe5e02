"""Cost caps, and calling the agent only in doubt."""

import pytest

from tests.support.cli import vialscope
from tests.support.reports import report_of
from tests.support.runs import building, used


def costing(dollars):
    return [used(0, round(dollars * 100_000))]


# Each task's two direct replies, with their confidence. The reference is "four".
REPLIES = {
    "agreed and right": [("four", 5), ("Four.", 5)],
    "agreed and wrong": [("six", 5), ("six", 4)],
    "split": [("four", 5), ("five", 2)],
    "agreed but unsure": [("nine", 3), ("nine", None)],
    "silent": [(None, None), (None, None)],
}


def routed(folder, is_right):
    with building(folder) as run:
        direct, loop = run.arm("direct", confidence=True), run.arm("loop")
        for task, replies in REPLIES.items():
            run.task(task, answer="four")
            for candidate, confidence in replies:
                status = "answered" if candidate else "no_answer"
                right = is_right(candidate or "")
                run.attempt(
                    direct,
                    task,
                    right,
                    status=status,
                    candidate=candidate,
                    confidence=confidence,
                    usages=costing(1),
                )
            run.attempt(loop, task, True, candidate="4", usages=costing(8))
            run.attempt(loop, task, False, usages=costing(12))
    return {each.policy: each for each in report_of(folder).comparisons[0].routing}


def test_an_attempt_past_a_cap_is_wrong_and_costs_the_cap(tmp_path):
    with building(tmp_path) as run:
        arm = run.arm("loop")
        for number, (right, cost) in enumerate([(True, 0.15), (False, 0.3), (True, 0.5), (True, 1.5)]):
            run.attempt(arm, run.task(f"t{number}"), right, usages=costing(cost))
        run.attempt(run.arm("direct"), "t0")
    loop, direct = report_of(tmp_path).arms
    assert [(cap.cap_usd, cap.accuracy, cap.stopped) for cap in loop.cost_caps] == [
        (0.1, 0, 4),
        (0.2, 0.25, 3),
        (0.5, 0.5, 1),
        (1, 0.5, 1),
        (2, 0.75, 0),
    ]
    assert loop.cost_caps[2].cost_per_attempt == pytest.approx((0.15 + 0.3 + 0.5 + 0.5) / 4)
    assert direct.cost_caps == []


def test_each_policy_scores_and_costs_what_it_would_have(tmp_path):
    found = routed(tmp_path, lambda candidate: "four" in candidate.lower())
    figures = {name: (each.escalated, each.accuracy, each.cost_per_task) for name, each in found.items()}
    assert figures == {
        "disagree": pytest.approx((2 / 5, (1 + 0 + 0.5 + 0 + 0.5) / 5, 2 + 10 * 2 / 5)),
        "low_confidence": pytest.approx((2.5 / 5, (1 + 0 + 0.75 + 0.5 + 0.5) / 5, 1 + 10 * 2.5 / 5)),
        "either": pytest.approx((3 / 5, (1 + 0 + 0.5 + 0.5 + 0.5) / 5, 2 + 10 * 3 / 5)),
    }


def test_the_choice_to_call_the_agent_ignores_the_verdicts(tmp_path):
    lenient, harsh = routed(tmp_path / "a", lambda _: True), routed(tmp_path / "b", lambda _: False)
    assert [each.escalated for each in lenient.values()] == [each.escalated for each in harsh.values()]
    assert lenient["disagree"].accuracy > harsh["disagree"].accuracy


def test_missing_direct_rollouts_make_routing_no_cheaper(tmp_path):
    with building(tmp_path) as run:
        direct, loop = run.arm("direct"), run.arm("loop")
        for task, marks in {"agreed": "11-", "alone": "0--"}.items():
            run.rollouts(direct, run.task(task), marks, usages=costing(1))
            run.attempt(loop, task, usages=costing(10))
    (found,) = report_of(tmp_path).comparisons[0].routing
    assert (found.escalated, found.accuracy, found.cost_per_task) == pytest.approx((0.5, 1, 3 + 10 / 2))
    assert "vs direct *, if rollouts disagree" in vialscope("report", tmp_path).out
