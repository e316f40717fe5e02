"""The study that docs/running.md describes, from a pilot to the paper's table."""

import re
from collections import Counter

import pytest

from tests.support.cli import vialscope
from tests.support.study import MODEL, red_of

SECOND = "anthropic/claude-sonnet-4-5"
AGENTS = ["-a", "direct", "-a", "loop", "--sandbox", "local"]


def test_nothing_is_bought_twice(living):
    living.rows[1]["answer"] = "120"  # the typo
    pilot = living.run(*AGENTS, "--limit", 2)
    assert "t2" in pilot.out.partition("Suspect references")[2]
    living.run(*AGENTS)

    living.rows[1]["answer"] = "102"
    assert "--amend" in living.run(*AGENTS, expect=2).err
    living.run(*AGENTS, "--amend", "--reason", "typo in t2")
    living.rows.pop()
    living.run(*AGENTS, "--amend", "--reason", "t3 is ambiguous")

    living.run(*AGENTS, "-m", SECOND, into="second")
    living.merge("run", "second", into="study")
    living.import_("task_id,rater,answer\nt1,Ann,101\nt2,Ann,100\nt1,Bo,101\nt2,Bo,102\n", into="study")
    living.run(*AGENTS, "-m", MODEL, "-m", SECOND, into="study")
    latex = vialscope("report", living.root / "study", "--format", "latex").out

    table = latex.partition(r"\midrule")[2].partition(r"\bottomrule")[0]
    rows = [[cell.strip(" \\") for cell in line.split("&")] for line in table.strip().splitlines()]
    assert [[cell for cell in row if "%" in cell] for row in rows] == [
        [r"75.0\% (1.0--99.9)", r"100.0\%", r"100.0\%"]
    ] * 2
    assert "Model & humans & Direct" in latex
    assert all(words in latex for words in ("2 amendments", "typo in t2", r"66.7\%"))

    asked = [one for one in living.provider.requests if not one.is_preflight]
    solving = [one for one in asked if not one.wants_json]
    direct = Counter((one.route == "anthropic", red_of(one.images[-1])) for one in solving if not one.tools)
    assert direct == dict.fromkeys([(False, 101), (False, 102), (False, 103), (True, 101), (True, 102)], 1)
    assert Counter(one.turn for one in solving if one.tools) == {0: 5, 1: 5, 2: 5}
    # Three answers, the typo's again, the second folder's two, and the one that only a rater gave.
    assert sum(one.wants_json and "red value" in one.text for one in asked) == 7
    living.assert_audit_is_the_bill("study")


def test_an_amendment_has_one_estimate_which_includes_the_preflight(living):
    living.run()
    living.rows[1]["answer"] = "120"
    said = living.run("--amend", "--dry-run")
    likely, spread = re.search(r"It will cost about (\S+) \((.+?)\)", " ".join(said.err.split())).groups()
    assert f"Total {likely} {spread}" in " ".join(said.out.split())
    before = living.audit()["total"]["cost_usd"]
    living.run("--amend")
    assert living.audit()["total"]["cost_usd"] - before == pytest.approx(float(likely[1:]), rel=0.1)


def test_an_arm_that_was_added_while_a_task_was_away_is_incomplete_when_it_returns(living):
    living.run()
    third = living.rows.pop()
    living.run("--amend", "--variant", "cot")
    living.run("-m", SECOND, "--limit", 1)
    living.rows.append(third)
    assert "Leave 1 attempt for" in living.run("--amend", expect=1).err
    complete = {arm["arm"]: arm["complete"] for arm in living.report()["arms"]}
    assert complete == {f"{MODEL}:direct": True, f"{MODEL}:direct+cot": False, f"{SECOND}:direct": True}
