"""Confidence, failure modes, and whose verdicts count."""

import pytest

from tests.support.cli import vialscope
from tests.support.runs import JUDGE, building, loaded
from vialscope.analysis.report.build import build_report
from vialscope.records import USER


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
    report = build_report([loaded(tmp_path)])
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
    vials, plants = build_report([loaded(tmp_path)]).arms[0].failure_modes
    assert (vials.counts, vials.wrong_tasks) == ({"ASSAY_COUNTING_ERROR": 1}, 2)
    assert plants.counts == {"PERCEPTION_ERROR": 1}
    printed = vialscope("report", tmp_path, "--format", "markdown").out
    assert "Visual quantification error" in printed
    assert "Model-labelled, by openai/classifier" in printed


def judged_twice(folder):
    with building(folder) as run:
        arm = run.arm()
        for number, (judge, user) in enumerate(
            [(True, True)] * 4 + [(False, False)] * 3 + [(True, False), (False, True), (False, True)]
        ):
            run.rollouts(arm, run.task(f"t{number}"), "11" if judge else "00")
            run.verdict(f"t{number}", "4" if judge else "0", user, judge=USER, reasoning="My own reading.")
        run.rollouts(arm, run.task("unreviewed"), "11")
        run.verdict("unreviewed", "4", False, judge="second")
        run.rollouts(arm, run.task("by rule", kind="count"), "11", verdict={"count_error": 0})
        run.verdict("by rule", "4", True, judge=USER)
    return folder


def test_agreement_counts_each_open_answer_once_and_lists_the_disagreements(tmp_path):
    user, second = build_report([loaded(judged_twice(tmp_path))]).agreement
    assert (user.judge, user.other, user.answers) == (JUDGE, USER, 10)
    assert (user.agreement, user.kappa) == pytest.approx((0.7, 0.4))
    assert [(each.task_id, each.correct, len(each.attempts)) for each in user.disagreements] == [
        ("t7", True, 2),
        ("t8", False, 2),
        ("t9", False, 2),
    ]
    assert (second.other, second.answers, second.agreement) == ("second", 1, 0)
    assert "Wrong. My own reading." in vialscope("report", tmp_path).out


def test_the_report_uses_and_names_the_verdicts_asked_for(tmp_path):
    judged_twice(tmp_path)

    def scored(*options):
        arm = vialscope("report", tmp_path, "--format", "json", *options).json()["arms"][0]
        said = next(
            line for line in vialscope("report", tmp_path, *options).out.splitlines() if "Verdicts:" in line
        )
        return arm["right"], arm["scored"], said.partition("Verdicts: ")[2]

    assert scored() == (14, 24, f"the judge {JUDGE}.")
    assert scored("--verdicts", USER) == (
        16,
        24,
        f"the user's own on 22 attempts, and the judge {JUDGE} on the rest.",
    )
    assert scored("--verdicts", "second") == (2, 4, "the judge second.")
    assert "second" in vialscope("report", tmp_path, "--verdicts", "third", expect=2).err


@pytest.mark.parametrize(("basis", "flagged"), [("strict", []), ("lenient", [None, "m:direct"])])
def test_one_judge_under_other_prompts_is_another_judge(tmp_path, basis, flagged):
    for agent, its_basis in (("direct", "strict"), ("loop", basis)):
        with building(tmp_path / agent, basis=its_basis) as run:
            run.attempt(run.arm(agent, label="m"), run.task("t"))
    notes = build_report([loaded(tmp_path / "direct"), loaded(tmp_path / "loop")]).notes
    found = [note for note in notes if note.kind == "different_judges"]
    assert [note.baseline for note in found] == flagged
    assert all("prompts or parameters" in note.text for note in found)


def test_a_second_judge_speaks_only_under_its_latest_prompts(tmp_path):
    with building(tmp_path) as run:
        arm = run.arm()
        for task in ("a", "b"):
            run.attempt(arm, run.task(task))
            run.verdict(task, "4", False, judge="second", basis="old")
        run.verdict("a", "4", True, judge="second", basis="new")
    assert [result.correct for result in loaded(tmp_path, "second").results] == [True, None]
    (agreement,) = build_report([loaded(tmp_path)]).agreement
    assert (agreement.answers, agreement.agreement) == (1, 1)
