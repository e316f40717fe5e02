"""A report of some tasks, at other prices, or of a run that is still live."""

import pytest

from tests.support.cli import vialscope
from tests.support.reports import report, two_arms
from tests.support.runs import MODEL
from vialscope import load
from vialscope.store.folder import open_run


def test_a_report_can_be_of_some_tasks_and_keeps_the_whole_bill(study):
    whole, gels = report(study), report(study, "--domain", "GELS")
    assert [(arm["tasks"], arm["accuracy"]) for arm in gels["arms"][:2]] == [(4, 0.5), (4, 1)]
    assert gels["runs"][0]["total"] == pytest.approx(whole["runs"][0]["total"])
    assert gels["notes"][0]["text"] == "Only 4 of the 8 tasks are reported."
    assert report(study, "--task", "t0", "--task", "t7")["comparisons"][0]["tasks"] == 2
    assert "no task t9" in vialscope("report", study, "--task", "t9", expect=2).err
    assert "are: Flow plots, gels" in vialscope("report", study, "--domain", "blots", expect=2).err


def test_other_prices_reach_every_cost_and_agree_with_the_audit(study, tmp_path):
    (prices := tmp_path / "prices.toml").write_text('["openai/other"]\ninput = 10\noutput = 100\n')
    before, after = report(study), report(study, "--prices", prices)
    assert (before["arms"][3]["cost_per_attempt"], after["arms"][3]["cost_per_attempt"]) == (
        None,
        pytest.approx(0.02),
    )
    assert after["arms"][0]["cost_per_attempt"] == before["arms"][0]["cost_per_attempt"]
    audited = vialscope("audit", study, "--prices", prices, "--format", "json").json()
    assert after["runs"][0]["total"]["cost_usd"] == pytest.approx(audited["total"]["cost_usd"])
    assert report(study) == before


def test_attempts_that_wait_in_a_live_run_are_no_errors_however_it_is_read(tmp_path):
    folder = two_arms(tmp_path / "run", {"a": ("1-", "--")})
    (prices := tmp_path / "prices.toml").write_text(f'["{MODEL}"]\ninput = 1\noutput = 1')
    with open_run(folder, "own"):
        assert load(folder).arms["error"].tolist() == [0, 0]
        for flags in ((), ("--prices", prices)):
            assert [arm["counts"]["error"] for arm in report(folder, *flags)["arms"]] == [0, 0]
    assert load(folder).arms["error"].tolist() == [1, 2]
