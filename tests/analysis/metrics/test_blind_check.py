import itertools
import random
from dataclasses import replace
from math import comb
from statistics import fmean

import pytest

from tests.support.cli import vialscope
from tests.support.runs import JUDGE, building, loaded
from vialscope.analysis.metrics.blind_check import (
    Estimate,
    blind_check,
    overturned_weight,
    serving_order,
    strata,
)
from vialscope.analysis.study import build_study
from vialscope.harness.revising.user_verdicts import record_blind_verdict, record_own_verdict
from vialscope.records import (
    USER,
    Arm,
    Attempt,
    Result,
    RunData,
    Spend,
    StoredImage,
    Task,
    TaskImage,
    Verdict,
)
from vialscope.store.folder import open_run


@pytest.fixture
def folder(tmp_path):
    """The judge calls 10 answers right and 40 wrong. Each task's id gives its answer away."""
    with building(tmp_path / "run") as run:
        arm = run.arm()
        for number in range(50):
            run.attempt(arm, run.task(f"monocyte-{number}", answer="monocyte"), number < 10)
    return tmp_path / "run"


def check(folder, right, wrong):
    """Each gives the user's verdicts on the start of that stratum."""
    order = strata(loaded(folder))
    with open_run(folder, "annotate") as store:
        for said, verdicts in ((True, right), (False, wrong)):
            for answer, verdict in zip(order[said], verdicts, strict=False):
                record_blind_verdict(store, answer, verdict == "1")


def reported(folder, *flags):
    return vialscope("report", folder, "--format", "json", *flags).json()


def test_the_strata_are_weighted_by_their_sizes_and_only_blind_verdicts_count(folder):
    check(folder, "11110", "00011")
    with open_run(folder, "annotate") as store:
        for number in range(1, 51):
            record_own_verdict(store, f"a{number}", False, "With the judge's in sight.")

    for flags in ((), ("--verdicts", "user"), ("--no-answers",)):
        (found,) = reported(folder, *flags)["blind_checks"]
        assert found["judged_wrong"] == {"answers": 40, "checked": 5, "overturned": 2}
        assert found["agreement"] == pytest.approx(1 - (10 * 0.2 + 40 * 0.4) / 50)
        (arm,) = found["arms"]
        assert (arm["judge_accuracy"], arm["corrected"]) == pytest.approx((0.2, (8 + 16) / 50))
        assert arm["ci95"][0] < arm["ci95_judge"][0] < 0.48 < arm["ci95_judge"][1] < arm["ci95"][1]


def test_the_plain_agreement_leaves_out_the_stratified_sample(folder):
    check(folder, "10", "00")
    assert reported(folder)["agreement"] == []


def test_checking_everything_leaves_no_doubt_and_one_stratum_alone_gives_no_figure(folder):
    check(folder, "1" * 9 + "0", "")
    (found,) = reported(folder)["blind_checks"]
    assert (found["agreement"], found["arms"][0]["corrected"]) == (None, None)
    assert "An arm needs a checked answer" in vialscope("report", folder).out

    check(folder, "", "1" * 3 + "0" * 37)
    (found,) = reported(folder)["blind_checks"]
    assert found["ci95"] == pytest.approx([0.92, 0.92])
    assert found["arms"][0]["ci95_judge"] == pytest.approx([0.24, 0.24])


def test_a_sample_that_new_answers_have_broken_counts_again_once_its_gaps_are_filled(folder):
    check(folder, "1" * 10, "0" * 20)
    with building(folder) as run:
        later = run.arm("loop")
        for task in list(run.tasks):
            run.attempt(later, task, False, candidate="basophil")
    (found,) = reported(folder)["blind_checks"]
    assert found["not_counted"] > 10
    assert found["not_counted"] + found["judged_wrong"]["checked"] == 20
    assert (found["arms"][0]["checked"], found["arms"][0]["corrected"]) == (30, pytest.approx(0.2))

    check(folder, "", "0" * 70)
    assert reported(folder)["blind_checks"][0]["not_counted"] == 0


def test_the_order_of_serving_does_not_give_the_verdict_away(folder):
    run = loaded(folder)
    verdicts = [run.verdicts[JUDGE][answer].correct for answer in serving_order(run)]
    last_right = max(place for place, verdict in enumerate(verdicts) if verdict)
    assert last_right < 35  # the small stratum is served as often as the large one
    assert {one == other for one, other in itertools.pairwise(verdicts[:last_right])} == {True, False}


def simulated(chance, errors, checks):
    """A run of 120 tasks, with each arm's true accuracy there and on endless tasks.

    The judge never errs on `terse`'s right answers, which repeat the reference. `wordy`'s all differ.
    """
    skills = {"terse": 0.35, "wordy": 0.6}
    tasks, results, truth, judged = {}, [], {}, {}
    for number in range(120):
        image = StoredImage(blob=f"{chance.random()}", mime="image/png", width=1, height=1)
        shown = TaskImage(name="", original=image.blob, suffix=".png", rendered=image)
        task = tasks[f"t{number}"] = Task(id=f"t{number}", question="?", answer="4", images=[shown])
        for arm, skill in skills.items():
            ease = chance.betavariate(2 * skill, 2 * (1 - skill))
            for rollout in (1, 2):
                right = chance.random() < ease
                answer = task.id, f"words {rollout}" if arm == "wordy" else "4" if right else f"0{rollout}"
                if answer not in truth:
                    errs = answer[1] != "4" and chance.random() < errors[arm]
                    truth[answer] = right
                    judged[answer] = Verdict(
                        task_id=task.id, candidate=answer[1], judge=JUDGE, correct=right != errs, at=0
                    )
                attempt = Attempt(
                    id="a", task_id=task.id, arm=arm, rollout=rollout, status="answered", candidate=answer[1]
                )
                results.append(Result(attempt, judged[answer], Spend()))
    arms = {name: Arm(name=name, model="m", label=name, agent="direct") for name in skills}
    run = RunData("run", tasks, arms, results, JUDGE, [], {}, {JUDGE: judged})
    blind = {
        each: judged[each].replace(judge=USER, correct=truth[each]) for each in serving_order(run)[:checks]
    }
    here = {
        arm: fmean(
            truth[each.attempt.task_id, each.attempt.candidate] for each in results if each.attempt.arm == arm
        )
        for arm in arms
    }
    return replace(run, blind_verdicts=blind), here, skills


def test_the_corrected_accuracy_is_unbiased_and_covered_where_the_judge_errs_on_one_arm():
    chance, here_covered, elsewhere_covered, misses = random.Random(0), [], [], []
    for _ in range(60):
        run, here, elsewhere = simulated(chance, {"terse": 0.02, "wordy": 0.25}, 150)
        for arm in blind_check(build_study([run]), "run").arms:
            here_covered.append(arm.ci95_judge[0] - 1e-9 <= here[arm.arm] <= arm.ci95_judge[1] + 1e-9)
            elsewhere_covered.append(arm.ci95[0] <= elsewhere[arm.arm] <= arm.ci95[1])
            misses.append(arm.corrected - here[arm.arm])
    assert min(fmean(here_covered), fmean(elsewhere_covered)) >= 0.93
    assert abs(fmean(misses)) < 0.01


@pytest.mark.parametrize("checks", [10, 30, 100])
@pytest.mark.parametrize("rates", [(0.005, 0.005), (0.02, 0.01), (0.03, 0.03), (0.01, 0.1), (0.2, 0.3)])
def test_the_agreements_interval_covers_the_truth(rates, checks):
    """Exactly, by going through every count of errors that each stratum's sample can hold."""
    sizes, outcomes = (200, 600), []
    errors = [round(rate * size) for rate, size in zip(rates, sizes, strict=True)]
    for size, wrong in zip(sizes, errors, strict=True):
        outcomes.append(
            [
                (
                    comb(wrong, seen) * comb(size - wrong, checks - seen) / comb(size, checks),
                    overturned_weight(
                        [(1 / 800, n < seen) for n in range(checks)], [1 / 800] * (size - checks)
                    ),
                )
                for seen in range(checks + 1)
            ]
        )
    coverage = 0
    for (chance, too_high), (other_chance, too_low) in itertools.product(*outcomes):
        low, high = Estimate(1).minus(too_high).minus(too_low).interval
        coverage += chance * other_chance * (low - 1e-9 <= 1 - sum(errors) / 800 <= high + 1e-9)
    assert coverage >= 0.93
