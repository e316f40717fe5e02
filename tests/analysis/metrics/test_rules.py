"""Choices, counts and boxes, on runs small enough to work out by hand."""

import io
import math

import pytest
from PIL import Image

from tests.support.cli import vialscope
from tests.support.reports import report_of
from tests.support.runs import building

INVALID = {"right": False, "candidate": "dunno", "verdict": {"valid": False}}


def test_micro_both_macros_and_the_baselines(tmp_path):
    hosts, stains = ["wheat", "rice", "oat", "rye"], ["DAPI", "GFP"]
    questions = [
        ("host", hosts, "wheat", {}),
        ("host", hosts, "wheat", {}),
        ("host", hosts, "wheat", {}),
        ("host", hosts, "rice", INVALID),
        ("stain", stains, "DAPI", {}),
        ("stain", stains, "GFP", {"right": False}),
    ]
    with building(tmp_path) as run:
        arm = run.arm()
        for number, (category, choices, answer, reply) in enumerate(questions):
            task = run.task(f"t{number}", kind="choice", category=category, choices=choices, answer=answer)
            run.attempt(arm, task, **reply)
    (found,) = report_of(tmp_path).arms

    def figures(scores):
        return scores.micro, scores.macro_category, scores.macro_class

    assert figures(found.rules.choice) == pytest.approx((4 / 6, (3 / 4 + 1 / 2) / 2, 1 / 2))
    assert figures(found.rules.choice_baselines.chance) == pytest.approx((2 / 6, 3 / 8, 3 / 8))
    assert figures(found.rules.choice_baselines.most_frequent) == pytest.approx((4 / 6, 5 / 8, 1 / 2))
    assert found.by_category == {"host": 0.75, "stain": 0.5}
    assert (found.counts.invalid, found.mae, found.map50) == (1, None, None)
    lines = [" ".join(line.split()) for line in vialscope("report", tmp_path).out.splitlines()]
    assert "chance 33.3% 37.5% 37.5% 25.0% 50.0%" in lines
    assert "most frequent label 66.7% 62.5% 50.0% 75.0% 50.0%" in lines


def test_count_errors_leave_out_unreadable_replies_and_count_them(tmp_path):
    with building(tmp_path) as run:
        arm = run.arm()
        for number, (truth, error) in enumerate([(10, 0), (10, 3), (20, -4), (5, None)]):
            task = run.task(
                f"t{number}", kind="count", answer=str(truth), category="spores" if number else "cells"
            )
            run.attempt(
                arm,
                task,
                **(INVALID if error is None else {"right": not error, "verdict": {"count_error": error}}),
            )
    (found,) = report_of(tmp_path).arms
    assert (found.mae, found.rmse, found.accuracy) == pytest.approx((7 / 3, math.sqrt(25 / 3), 1 / 4))
    assert found.rules.count.failures == 1
    assert {name: each.mae for name, each in found.rules.count_by_category.items()} == {
        "cells": 0,
        "spores": 3.5,
    }
    assert found.rules.count_most_frequent.mae == (0 + 0 + 10 + 5) / 4


def test_count_errors_weigh_tasks_alike_and_survive_absurd_replies(tmp_path):
    with building(tmp_path) as run:
        even, absurd, mute = (run.arm(label=label) for label in ("even", "absurd", "mute"))
        run.rollouts(even, run.task("a", kind="count"), "111", verdict={"count_error": 0})
        run.rollouts(even, run.task("b", kind="count"), "0--", verdict={"count_error": -4})
        run.attempt(absurd, "a", False, candidate="9" * 400, verdict={"count_error": 10**400})
        run.attempt(mute, "a", status="no_answer")
    even, absurd, mute = report_of(tmp_path).arms
    assert (even.mae, absurd.rmse, mute.mae) == (2, pytest.approx(1e150), None)


def test_an_unreadable_or_missing_box_has_no_overlap(tmp_path):
    replies = [
        {"verdict": {"iou": 0.9}},
        {"verdict": {"iou": 0.5}},
        {"right": False, "verdict": {"iou": 0.1}},
        INVALID,
        {"status": "no_answer"},
        {"status": "error"},
    ]
    with building(tmp_path) as run:
        arm = run.arm()
        for number, reply in enumerate(replies):
            run.attempt(arm, run.task(f"t{number}", kind="box", answer="[0, 0, 9, 9]"), **reply)
    (found,) = report_of(tmp_path).arms
    assert (found.mean_iou, found.map50, found.rules.box.failures) == pytest.approx((0.3, 0.4, 2))
    assert "0.300" in vialscope("report", tmp_path).out


def test_a_baseline_has_a_row_for_each_arm_only_where_it_differs(tmp_path):
    with building(tmp_path) as run:
        ahead, behind = run.arm(label="ahead"), run.arm(label="behind")
        for answer in "xy":
            run.attempt(ahead, run.task(answer, kind="choice", choices=["x", "y"], answer=answer))
        run.attempt(behind, "x")
    lines = [" ".join(line.split()) for line in vialscope("report", tmp_path).out.splitlines()]
    assert [line for line in lines if line.startswith(("chance", "most frequent"))] == [
        "chance 50.0% 50.0% 50.0%",
        "most frequent label, on the tasks of ahead:direct 50.0% 50.0% 50.0%",
        "most frequent label, on the tasks of behind:direct 100.0% 100.0% 100.0%",
    ]


@pytest.mark.parametrize(
    ("write", "y_first", "map50"),
    [
        (lambda x1, y1, x2, y2: f"[{x1 / 2}, {y1 * 2}, {x2 / 2}, {y2 * 2}]", False, 1),
        (lambda x1, y1, x2, y2: f'[{{"box_2d": [{y1 * 2}, {x1 / 2}, {y2 * 2}, {x2 / 2}]}}]', True, 1),
        (lambda x1, y1, x2, y2: f"[{x1 / 2}, {y1 * 2}, {x2 / 2}, {y2 * 2}] (normalized to 0-1000)", False, 1),
        (
            lambda x1, y1, x2, y2: (
                f"[{x1 / 2}, {y1 * 2}, {x2 / 2}, {y2 * 2}]" if x1 % 200 else "[1, 1, 9, 9]"
            ),
            False,
            0.5,
        ),
        (lambda *box: str(list(box)), None, None),
        (lambda x1, y1, x2, y2: f"[{x1 % 700 + 150}, {y1 + 90}, {x1 % 700 + 250}, {y2 + 90}]", None, None),
    ],
)
def test_boxes_on_the_grid_are_told_from_bad_ones(tmp_path, write, y_first, map50):
    Image.new("L", (2000, 500)).save(file := io.BytesIO(), "PNG")
    with building(tmp_path, "rules") as run:
        arm = run.arm()
        for number in range(8):
            box = [900 + 100 * number, 30 * number + 100, 1100 + 100 * number, 30 * number + 180]
            task = run.task(f"t{number}", kind="box", answer=str(box), images=[file.getvalue()])
            run.attempt(arm, task, None, candidate=write(*box))
    vialscope("grade", tmp_path)
    found = vialscope("report", tmp_path, "--format", "json").json()
    grid, notes = found["arms"][0]["rules"]["box"]["grid"], [note["kind"] for note in found["notes"]]
    assert ("box_grid" in notes) is (y_first is not None)
    assert grid == (map50 and {"y_first": y_first, "mean_iou": pytest.approx(map50), "map50": map50})
    assert ("mAP on the grid" in vialscope("report", tmp_path).out) is bool(grid)
    assert not grid or found["arms"][0]["map50"] == 0


def test_verdicts_by_earlier_rules_stand_until_they_are_graded_again(tmp_path):
    with building(tmp_path, "rules", basis="2") as run:
        run.attempt(run.arm(), run.task("t", kind="count", answer="1"), True, candidate="One moment.")

    def report():
        found = vialscope("report", tmp_path, "--format", "json").json()
        return found["arms"][0]["accuracy"], "earlier_rules" in [note["kind"] for note in found["notes"]]

    assert report() == (1, True)
    assert "1 verdict changed" in vialscope("grade", tmp_path).out
    assert report() == (0, False)
