"""Whose verdicts count, and how far judges agree."""

import pytest

from tests.support.cli import vialscope
from tests.support.reports import report_of
from tests.support.runs import JUDGE, building, loaded
from vialscope.records import USER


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
    user, second = report_of(judged_twice(tmp_path)).agreement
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


def test_a_second_judge_speaks_only_under_its_latest_prompts(tmp_path):
    with building(tmp_path) as run:
        arm = run.arm()
        for task in ("a", "b"):
            run.attempt(arm, run.task(task))
            run.verdict(task, "4", False, judge="second", basis="old")
        run.verdict("a", "4", True, judge="second", basis="new")
    assert [result.correct for result in loaded(tmp_path, "second").results] == [True, None]
    (agreement,) = report_of(tmp_path).agreement
    assert (agreement.answers, agreement.agreement) == (1, 1)
