"""Stated confidence and failure modes."""

import pytest

from tests.support.cli import vialscope
from tests.support.reports import report_of
from tests.support.runs import building


def test_accuracy_is_split_at_a_confidence_of_four(tmp_path):
    with building(tmp_path) as run:
        varied, sure, plain = (
            run.arm(label="varied", confidence=True),
            run.arm(label="sure", confidence=True),
            run.arm(),
        )
        run.task("t")
        for confidence, marks in {1: "00000", 3: "11000", 4: "1111100000", 5: "1" * 20, None: "11"}.items():
            run.rollouts(varied, "t", marks, confidence=confidence)
        run.rollouts(sure, "t", "1" * 12, confidence=5)
        run.attempt(plain, "t")
    report = report_of(tmp_path)
    varied, sure, plain = (arm.confidence for arm in report.arms)
    assert (varied.low_accuracy, varied.high_accuracy, varied.high_share) == pytest.approx(
        (0.2, 25 / 30, 0.75)
    )
    assert (varied.unstated, varied.too_few) == (2, False)
    assert (sure.low_accuracy, sure.too_few, plain) == (None, True, None)
    assert [note.arm for note in report.notes if note.kind == "confidence_too_few"] == ["sure:direct"]


def test_only_the_latest_labels_of_attempts_that_are_still_wrong_count(tmp_path):
    with building(tmp_path) as run:
        arm = run.arm()
        first, second = run.rollouts(arm, run.task("relabelled"), "00")
        run.label(first, "FABRICATED_FINDING")
        run.label(first, "ASSAY_COUNTING_ERROR")
        run.label(first, "PERCEPTION_ERROR", scheme="plantmicro")
        run.label(second, "FABRICATED_FINDING")
        run.label(run.attempt(arm, run.task("regraded"), False), "FABRICATED_FINDING")
        run.verdict("regraded", "0", True)
        run.label(run.attempt(arm, run.task("redone"), status="no_answer"), "FABRICATED_FINDING")
        run.attempt(arm, "redone", False, rollout=1)
    vials, plants = report_of(tmp_path).arms[0].failure_modes
    assert (vials.counts, vials.wrong_tasks) == ({"ASSAY_COUNTING_ERROR": 1}, 2)
    assert plants.counts == {"PERCEPTION_ERROR": 1}
    printed = vialscope("report", tmp_path, "--format", "markdown").out
    assert "Visual quantification error" in printed
    assert "Model-labelled, by openai/classifier" in printed
