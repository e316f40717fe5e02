"""An arm's figures, on runs small enough to work out by hand."""

import subprocess
import sys

import pytest

from tests.support.cli import vialscope
from tests.support.example_runs import published_run
from tests.support.reports import notes, report, two_arms
from tests.support.runs import building


def test_the_published_row(tmp_path):
    run = published_run(tmp_path / "run")
    found = report(run)
    direct, codex = found["arms"]
    assert (direct["tasks"], direct["attempts"], direct["scored"]) == (161, 483, 483)
    assert (direct["accuracy"], direct["pass_any"], direct["pass_all"]) == pytest.approx(
        (128 / 483, 65 / 161, 20 / 161)
    )
    assert direct["by_domain"] == pytest.approx(
        {
            "blotting": 21 / 69,
            "cell counting": 11 / 69,
            "flow cytometry": 20 / 69,
            "molecular structure": 19 / 60,
            "phylogenetics": 30 / 69,
            "plasmid maps": 14 / 63,
            "protein structure": 10 / 63,
            "other": 3 / 21,
        }
    )
    assert (
        direct["ci95"][0] < direct["ci95_rerun"][0] < 128 / 483 < direct["ci95_rerun"][1] < direct["ci95"][1]
    )
    assert codex["accuracy"] == pytest.approx(237 / 483)
    assert found["notes"] == []
    lines = [line.split() for line in vialscope("report", run).out.splitlines()]
    assert ["gpt-5.6-sol:direct", "26.5%", "21.2–32.5", "40.4%", "12.4%", "4.1k", "$0.0282"] in lines
    row, of_model = [line for line in lines if "+22.6" in line]
    assert of_model[1:5] == ["26.5%", "49.1%", "+22.6", "40×"]
    assert "40×" in row


def test_every_task_weighs_the_same_however_many_rollouts_are_scored(tmp_path):
    found = report(two_arms(tmp_path, {"a": ("111", "111"), "b": ("0?-", "111"), "c": ("---", "000")}))
    direct, comparison = found["arms"][0], found["comparisons"][0]
    assert (direct["attempts"], direct["scored"], direct["complete"]) == (9, 4, False)
    assert direct["accuracy"] == 0.5
    assert (direct["accuracy_all_wrong"], direct["accuracy_all_right"]) == pytest.approx((3 / 9, 8 / 9))
    assert (direct["counts"]["error"], direct["counts"]["ungraded"]) == (4, 1)
    assert [each["tasks"] for each in direct["pass_at"]] == [2, 1, 1]
    assert direct["tokens_per_attempt"] == 1100
    assert (comparison["tasks"], comparison["delta"], comparison["token_ratio"]) == (2, 0.5, 3)
    assert "33.3% with them all wrong, 88.9%" in notes(found, "incomplete")[0]["text"]
    assert notes(found, "error")[0]["text"] == "Left for a resume: 4 not started."
    assert notes(found, "pass_subset")
    assert notes(found, "partly_paired")
    assert "(scored attempts $0.0930, unscored attempts $0.0030)" in vialscope("report", tmp_path).out


@pytest.mark.parametrize("form", ["table", "json", "csv", "markdown", "html"])
def test_a_run_with_nothing_scored_has_a_report(tmp_path, form):
    with building(tmp_path / "empty"):
        pass
    vialscope("report", tmp_path / "empty", "--format", form)
    printed = vialscope("report", two_arms(tmp_path / "run", {"a": ("--", "--")}), "--format", form)
    assert "No task is scored in both arms" in printed.out
    if form == "json":
        arm = printed.json()["arms"][0]
        assert {
            arm[key] for key in ("accuracy", "ci95", "pass_any", "tokens_per_attempt", "cost_per_attempt")
        } == {None}


def test_no_interval_is_falsely_certain(tmp_path):
    run = two_arms(tmp_path, {f"t{n}": ("000", "111") for n in range(10)})
    found = report(run)
    assert [arm["ci95"] for arm in found["arms"]] == [
        pytest.approx([0, 0.308], abs=1e-3),
        pytest.approx([0.692, 1], abs=1e-3),
    ]
    assert found["comparisons"][0]["ci95"] == pytest.approx([0.383, 1], abs=1e-3)
    assert len(notes(found, "no_spread")) == 2
    assert "no spread" in vialscope("report", run).out


def test_one_rollout_has_no_rerun_interval(tmp_path):
    assert report(two_arms(tmp_path, {"a": ("1", "1"), "b": ("0", "1")}))["arms"][0]["ci95_rerun"] is None


def test_the_seed_moves_only_the_bootstrap(tmp_path):
    run = two_arms(tmp_path, {f"t{n}": ("1101000"[: 2 + n % 6], "1") for n in range(20)})
    first, again, other = (report(run, "--seed", seed)["arms"][0] for seed in (1, 1, 2))
    assert first == again
    assert [key for key in first if first[key] != other[key]] == ["ci95_rerun"]


def test_the_summary_needs_no_heavy_library():
    program = (
        "import sys, vialscope.analysis.report.build, vialscope.analysis.render.terminal\n"
        "print(*{'scipy', 'pandas', 'matplotlib', 'litellm'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""


def test_the_papers_own_interval_is_reproduced(tmp_path):
    direct = report(published_run(tmp_path / "run"))["arms"][0]
    assert direct["ci95_one_rollout"] == pytest.approx([0.227, 0.304], abs=1 / 161)
