"""Two arms side by side, on runs small enough to work out by hand."""

import re

import pytest
from statsmodels.stats.multitest import multipletests

from tests.support.cli import vialscope
from tests.support.reports import report, report_of, two_arms
from tests.support.runs import building, used
from vialscope.analysis.statistics import holm


def kinds(folder):
    return {note.kind: note.text for note in report_of(folder).notes if note.kind != "few_clusters"}


def test_tasks_are_sorted_by_the_majority_of_their_rollouts(tmp_path):
    marks = {
        "a": ("110", "111"),
        "b": ("100", "011"),
        "c": ("111", "001"),
        "d": ("000", "100"),
        "tie": ("10-", "111"),
    }
    assert report(two_arms(tmp_path, marks))["comparisons"][0]["outcomes"] == {
        "right_both": ["a"],
        "rescued": ["b"],
        "broken": ["c"],
        "wrong_both": ["d"],
        "tied": ["tie"],
    }


def test_no_more_is_rescued_than_was_gained(tmp_path):
    marks = {f"t{number}": ("10", "11") if number < 10 else ("00", "00") for number in range(14)}
    (comparison,) = report(two_arms(tmp_path, marks))["comparisons"]
    shares = {"right_both": 5 / 14, "rescued": 5 / 14, "broken": 0, "wrong_both": 4 / 14}
    assert (comparison["delta"], comparison["outcome_shares"]) == (
        pytest.approx(5 / 14),
        pytest.approx(shares),
    )
    assert re.search(r"5 \(35.7%\) +5 \(35.7%\) +0 \(0.0%\) +4 \(28.6%\)", vialscope("report", tmp_path).out)


def test_a_ratio_weighs_the_paired_tasks_alike(tmp_path):
    """Otherwise an arm that had finished more of the cheap tasks would look cheaper for it."""
    with building(tmp_path) as run:
        direct, loop = run.arm("direct"), run.arm("loop")
        for task, tokens, marks in [("short", 100, "111"), ("long", 900, "1--")]:
            run.rollouts(direct, run.task(task), "111", usages=[used(tokens, 0)])
            run.rollouts(loop, task, marks, usages=[used(2 * tokens, 0)])
    found = report(tmp_path)
    assert [arm["tokens_per_attempt"] for arm in found["arms"]] == [500, 600]
    assert found["comparisons"][0]["token_ratio"] == 2


def test_p_values_are_adjusted_over_the_reports_comparisons(study):
    comparisons = report(study, "--compare", "a:codex,b:direct")["comparisons"]
    expected = multipletests([each["p_value"] for each in comparisons], method="holm")[1]
    assert [each["p_adjusted"] for each in comparisons] == pytest.approx(expected)
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
    assert "Holm p" in vialscope("report", study).out


@pytest.mark.parametrize(
    ("direct", "agent", "different"),
    [
        ({"max_completion_tokens": 9, "temperature": 1.0}, {"max_output_tokens": 9, "temperature": 1}, []),
        (
            {"reasoning_effort": "low"},
            {"reasoning": {"effort": "low", "summary": "auto"}, "stream": True},
            [],
        ),
        ({"reasoning_effort": "high"}, {"output_config": {"effort": "high"}}, []),
        ({}, {"reasoning": {"effort": "low"}}, ["reasoning effort"]),
        (
            {"thinking": {"type": "enabled", "budget_tokens": 1024}},
            {"thinking": {"type": "enabled", "budget_tokens": 4096}},
            ["reasoning effort"],
        ),
        ({"thinkingConfig": {"thinkingLevel": "low"}}, {}, ["reasoning effort"]),
        ({"temperature": 0, "max_tokens": 9}, {"maxOutputTokens": 8}, ["temperature", "output limit"]),
    ],
)
def test_settings_are_compared_as_sent_whatever_their_names(tmp_path, direct, agent, different):
    with building(tmp_path) as run:
        run.attempt(run.arm("direct"), run.task("t"), sent=direct)
        attempt = run.attempt(run.arm("codex"), "t", sent=agent)
        run.call("solver", attempt, used(0, 0), outcome="failed", parameters={"temperature": 7})
        run.call("judge", attempt, parameters={"temperature": 7})
    assert report_of(tmp_path).comparisons[0].sent_differently == different
    assert ("sent_differently" in kinds(tmp_path)) == bool(different)


@pytest.mark.parametrize(
    ("direct", "loop", "ratio", "bound", "shown"),
    [
        ([used()], [used(), used(), None], 2, "at_least", "≥2.0×"),
        ([used(), None], [used(), used()], 2, "at_most", "≤2.0×"),
        ([used(partial=True)], [used(), used(), None], 2, "uncertain", "~2.0×"),
        ([None], [used()], None, "at_most", "unknown"),
    ],
)
def test_a_ratio_of_partial_sums_is_qualified(tmp_path, direct, loop, ratio, bound, shown):
    with building(tmp_path) as run:
        run.attempt(run.arm("direct"), run.task("t"), usages=direct)
        run.attempt(run.arm("loop"), "t", usages=loop)
    (comparison,) = report_of(tmp_path).comparisons
    assert (comparison.token_ratio, comparison.cost_ratio) == (ratio, ratio)
    assert (comparison.token_ratio_bound, comparison.cost_ratio_bound) == (bound, bound)
    row = next(line for line in vialscope("report", tmp_path).out.splitlines() if "vs direct" in line)
    assert row.split()[-2:] == [shown, shown]


def test_a_comparison_that_is_also_asked_for_turned_round_is_one_test(tmp_path):
    with building(tmp_path) as run:
        direct, loop = run.arm("direct"), run.arm("loop")
        for number in range(20):
            run.rollouts(direct, run.task(f"t{number}"), "01"[number % 2])
            run.rollouts(loop, f"t{number}", "1")
    usual, turned = report(tmp_path, "--compare", f"{direct},{loop}")["comparisons"]
    assert turned["delta"] == -usual["delta"]
    assert usual["p_adjusted"] == turned["p_adjusted"] == pytest.approx(usual["p_value"])
