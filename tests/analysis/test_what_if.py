"""The frontier, cost caps, and calling the agent only in doubt."""

import pytest

from tests.support.cli import vialscope
from tests.support.runs import building, loaded, used
from vialscope.analysis.figures.costs import against_cost
from vialscope.analysis.report.build import build_report
from vialscope.analysis.tables.names import ArmNames


def costing(dollars):
    return [used(0, round(dollars * 100_000))]


def test_the_frontier_holds_the_arms_that_none_beats(tmp_path):
    with building(tmp_path) as run:
        run.task("t")
        for label, marks, cost in [
            ("a", "1000", 1),
            ("b", "1100", 2),
            ("c", "1100", 3),
            ("d", "1110", 9),
            ("e", "1000", 2),
        ]:
            run.rollouts(run.arm(label=label), "t", marks, usages=costing(cost))
        run.rollouts(run.arm(label="unpriced"), "t", "1111", price=None)
    assert [arm.on_frontier for arm in build_report([loaded(tmp_path)]).arms] == [
        True,
        True,
        False,
        True,
        False,
        None,
    ]


def test_an_attempt_past_a_cap_is_wrong_and_costs_the_cap(tmp_path):
    with building(tmp_path) as run:
        arm = run.arm("loop")
        for number, (right, cost) in enumerate([(True, 0.15), (False, 0.3), (True, 0.5), (True, 1.5)]):
            run.attempt(arm, run.task(f"t{number}"), right, usages=costing(cost))
        run.attempt(run.arm("direct"), "t0")
    loop, direct = build_report([loaded(tmp_path)]).arms
    assert [(cap.cap_usd, cap.accuracy, cap.stopped) for cap in loop.cost_caps] == [
        (0.1, 0, 4),
        (0.2, 0.25, 3),
        (0.5, 0.5, 1),
        (1, 0.5, 1),
        (2, 0.75, 0),
    ]
    assert loop.cost_caps[2].cost_per_attempt == pytest.approx((0.15 + 0.3 + 0.5 + 0.5) / 4)
    assert direct.cost_caps == []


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
    return {each.policy: each for each in build_report([loaded(folder)]).comparisons[0].routing}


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


@pytest.mark.parametrize("lack", [{"price": None}, {"usages": [None]}])
def test_an_arm_with_much_of_its_cost_unknown_does_not_pass_for_cheap(tmp_path, lack):
    with building(tmp_path) as run:
        run.task("t")
        whole, nearly, patchy = (run.arm("loop", label=label) for label in ("whole", "nearly", "patchy"))
        run.rollouts(whole, "t", "10", usages=costing(1))
        run.rollouts(nearly, "t", "1" * 9, usages=costing(3))
        run.rollouts(nearly, "t", "1", **lack)
        run.rollouts(patchy, "t", "1", usages=costing(5))
        run.rollouts(patchy, "t", "1" * 9, **lack)
    arms = build_report([loaded(tmp_path)]).arms
    assert [arm.on_frontier for arm in arms] == [True, True, None]
    assert [bool(arm.cost_caps) for arm in arms] == [True, True, False]


def test_a_rounding_error_puts_no_dearer_arm_on_the_frontier(tmp_path):
    with building(tmp_path) as run:
        cheap, costly = run.arm(label="cheap"), run.arm(label="costly")
        for task, (ours, theirs) in {"a": ("00000", "10000"), "b": ("11100", "11000")}.items():
            run.rollouts(cheap, run.task(task), ours, usages=costing(1))
            run.rollouts(costly, task, theirs, usages=costing(2))
    cheap, costly = build_report([loaded(tmp_path)]).arms
    assert cheap.accuracy < costly.accuracy == pytest.approx(cheap.accuracy)
    assert (cheap.on_frontier, costly.on_frontier) == (True, False)


def test_missing_direct_rollouts_make_routing_no_cheaper(tmp_path):
    with building(tmp_path) as run:
        direct, loop = run.arm("direct"), run.arm("loop")
        for task, marks in {"agreed": "11-", "alone": "0--"}.items():
            run.rollouts(direct, run.task(task), marks, usages=costing(1))
            run.attempt(loop, task, usages=costing(10))
    (found,) = build_report([loaded(tmp_path)]).comparisons[0].routing
    assert (found.escalated, found.accuracy, found.cost_per_task) == pytest.approx((0.5, 1, 3 + 10 / 2))
    assert "vs direct *, if rollouts disagree" in vialscope("report", tmp_path).out


def test_the_frontier_joins_only_arms_that_had_the_same_tasks(tmp_path):
    with building(tmp_path) as run:
        hard, easy = run.task("hard"), run.task("easy")
        for label, task, marks, cost in [("a", hard, "00", 1), ("b", easy, "11", 2), ("c", hard, "10", 3)]:
            run.rollouts(run.arm(label=label), task, marks, usages=costing(cost))
    report = build_report([loaded(tmp_path)])
    (plot,) = against_cost(report, ArmNames(report))
    assert [list(line.get_ydata()) for line in plot.axes.lines if line.get_linestyle() == "--"] == [[0, 0.5]]
