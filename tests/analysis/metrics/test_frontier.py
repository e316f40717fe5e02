"""The accuracy–cost frontier, and the cheapest arm that is as good as the best."""

import pytest

from tests.support.cli import vialscope
from tests.support.reports import report_of
from tests.support.runs import building, used
from vialscope.analysis.figures.costs import against_cost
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
    assert [arm.on_frontier for arm in report_of(tmp_path).arms] == [
        True,
        True,
        False,
        True,
        False,
        None,
    ]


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
    arms = report_of(tmp_path).arms
    assert [arm.on_frontier for arm in arms] == [True, True, None]
    assert [bool(arm.cost_caps) for arm in arms] == [True, True, False]


def test_a_rounding_error_puts_no_dearer_arm_on_the_frontier(tmp_path):
    with building(tmp_path) as run:
        cheap, costly = run.arm(label="cheap"), run.arm(label="costly")
        for task, (ours, theirs) in {"a": ("00000", "10000"), "b": ("11100", "11000")}.items():
            run.rollouts(cheap, run.task(task), ours, usages=costing(1))
            run.rollouts(costly, task, theirs, usages=costing(2))
    cheap, costly = report_of(tmp_path).arms
    assert cheap.accuracy < costly.accuracy == pytest.approx(cheap.accuracy)
    assert (cheap.on_frontier, costly.on_frontier) == (True, False)


def test_the_frontier_joins_only_arms_that_had_the_same_tasks(tmp_path):
    with building(tmp_path) as run:
        hard, easy = run.task("hard"), run.task("easy")
        for label, task, marks, cost in [("a", hard, "00", 1), ("b", easy, "11", 2), ("c", hard, "10", 3)]:
            run.rollouts(run.arm(label=label), task, marks, usages=costing(cost))
    report = report_of(tmp_path)
    (plot,) = against_cost(report, ArmNames(report))
    assert [list(line.get_ydata()) for line in plot.axes.lines if line.get_linestyle() == "--"] == [[0, 0.5]]


def test_the_cheapest_good_arm_is_neither_clearly_worse_nor_barely_run_nor_hinted(tmp_path):
    arms = {"direct": (10, 40), "few": (3, 3), "look": (28, 40), "code": (29, 40), "loop": (30, 40)}
    with building(tmp_path / "run") as run:
        tasks = [run.task(f"t{number}") for number in range(40)]
        hinted = run.arm("direct", variant="readings")
        for rank, (agent, (right, scored)) in enumerate(arms.items(), 1):
            arm = run.arm(agent)
            for number, task in enumerate(tasks):
                mark = "-" if number >= scored else "01"[number < right]
                run.rollouts(arm, task, mark, usages=[used(1000 * rank, 0)])
        for task in tasks:
            run.attempt(hinted, task, usages=[used(10, 0)])
    report = report_of(tmp_path / "run")
    (found,) = report.cheapest
    assert (found.arm, found.best) == ("openai/vlm:look", "openai/vlm:loop")
    assert (found.difference.delta, found.cost_ratio) == pytest.approx((-0.05, 0.6))
    assert report.arms[0].on_frontier is None


@pytest.mark.parametrize(("tasks", "too_few"), [(4, True), (120, False)])
def test_a_small_run_does_not_recommend_a_cheaper_arm(tmp_path, tasks, too_few):
    with building(tmp_path / "run") as run:
        direct, loop = run.arm("direct"), run.arm("loop")
        for number in range(tasks):
            task = run.task(f"t{number}")
            run.attempt(direct, task, number > 2)
            run.attempt(loop, task, number > 0, usages=[used(9000, 0)])
    text = " ".join(vialscope("report", tmp_path / "run", "--format", "markdown").out.split())
    assert "worse than the best, openai/vlm:loop (" in text
    assert ("Too few tasks to choose" in text) == too_few


def test_a_control_is_never_named_the_cheapest_arm(tmp_path):
    with building(tmp_path) as run:
        tasks = [run.task(f"t{number}") for number in range(4)]
        for agent, variant, tokens, marks in [
            ("direct", "no-image", 10, "10"),
            ("direct", "base", 100, "10"),
            ("loop", "base", 1000, "11"),
        ]:
            arm = run.arm(agent, label="m", variant=variant)
            for task in tasks:
                run.rollouts(arm, task, marks, usages=[used(tokens, 0)])
    (cheapest,) = vialscope("report", tmp_path, "--format", "json").json()["cheapest"]
    assert (cheapest["arm"], cheapest["best"]) == ("m:direct", "m:loop")
