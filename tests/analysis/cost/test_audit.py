"""Where every token and dollar went."""

import shutil

import pytest

from tests.support.cli import vialscope
from tests.support.example_runs import example_run
from tests.support.reports import figures
from tests.support.runs import JUDGE, MODEL, building, used
from vialscope.records import InputParts, SelfReport, Spend


def audit(*arguments):
    return vialscope("audit", *arguments, "--format", "json").json()


@pytest.fixture
def eventful(tmp_path):
    """At $2 for input, $0.50 cached, $2.50 for a cache write and $10 for output."""
    with building(tmp_path / "run") as run:
        run.call("preflight", usage=used(10, 1))
        arm = run.arm("codex")
        turns = [
            used(10_000, 1000, cache_write_tokens=8000, reasoning_tokens=600),
            used(12_000, 500, cached_tokens=8000, reasoning_tokens=100),
        ]
        claim = SelfReport(input_tokens=14_000, cost_usd=0.05)
        first = run.attempt(arm, run.task("a"), usages=turns, self_report=claim)
        run.call("solver", first, used(0, 0), outcome="rate_limited")
        run.call("solver", first, used(1000, 0), retry=1)
        run.call("judge", first, used(500, 50), model=JUDGE)
        run.attempt(arm, run.task("b"), status="error", usages=[used(3000, 0), None])
        second = run.attempt(arm, "b", False, rollout=1, usages=[used(1000, 100, reasoning_tokens=0)])
        run.call("classifier", second, used(700, 70), price=None, model="local/classifier")
        run.attempt(arm, run.task("c"), None, usages=[used(2000, 0)])
    return tmp_path / "run"


def test_every_call_is_under_one_purpose_and_they_add_up(eventful):
    found = audit(eventful)
    assert {purpose: (part["calls"], part["input_tokens"]) for purpose, part in found["spend"].items()} == {
        "preflight": (1, 10),
        "scored": (5, 24_000),
        "judge": (1, 500),
        "abandoned": (2, 3000),
        "classifier": (1, 700),
        "unscored": (1, 2000),
    }
    for name in Spend.model_fields.keys() - {"stated_cost_calls"}:
        assert found["total"][name] == pytest.approx(sum(part[name] or 0 for part in found["spend"].values()))
    assert (found["total"]["unknown_usage_calls"], found["total"]["unpriced_calls"]) == (1, 1)
    assert found["spend"]["classifier"]["cost_usd"] is None
    reported = vialscope("report", eventful, "--format", "json").json()["runs"][0]["total"]
    assert reported == pytest.approx({name: found["total"][name] for name in reported})
    total = next(line for line in vialscope("audit", eventful).out.splitlines() if line.startswith("total"))
    assert total.split() == ["total", "11", "≥30,210", "≥1,721", "≥$0.0675", "1"]


def test_an_arms_tokens_and_costs_part_by_part(eventful):
    (arm,) = audit(eventful)["arms"]
    tokens = [arm[f"{part}_tokens"] for part in ("input", "cached", "cache_write", "output", "reasoning")]
    assert tokens == [24_000, 8000, 8000, 1600, 700]
    assert arm["costs"] == pytest.approx(
        {
            "unsplit": 0,
            "input": 0.016,
            "cached_input": 0.004,
            "cache_write": 0.02,
            "output": 0.016,
            "reasoning": 0.007,
        }
    )
    assert (arm["cost_usd"], arm["cost_per_correct"], arm["retries"]) == pytest.approx((0.056, 0.056, 1))
    assert (arm["cache_hit_rate"], arm["cache_saved_usd"]) == pytest.approx((1 / 3, 0.012 - 0.004))
    assert arm["cost_per_attempt"] == pytest.approx({"median": 0.028, "p95": 0.0505})
    assert [(each["cost_usd"], each["correct"], each["abandoned"]) for each in arm["dearest"]] == [
        (pytest.approx(0.053), True, False),
        (pytest.approx(0.006), None, True),
        (pytest.approx(0.004), None, False),
    ]
    assert (arm["abandoned"]["cost_usd"], arm["unscored"]["cost_usd"]) == pytest.approx((0.006, 0.004))


def test_a_programs_own_count_stands_beside_ours_for_the_same_attempts(eventful):
    gaps = audit(eventful)["arms"][0]["self_report"]
    assert list(gaps) == ["input_tokens", "cost_usd"]
    assert [gaps["input_tokens"][key] for key in ("attempts", "reported", "metered", "gap")] == [
        1,
        14_000,
        23_000,
        -9000,
    ]
    assert gaps["cost_usd"]["gap"] == pytest.approx(-0.003)


def test_estimates_are_scaled_call_by_call_and_add_up_exactly(tmp_path):
    with building(tmp_path / "small") as run:
        attempt = run.attempt(run.arm(), run.task("t"), usages=[])
        run.call("solver", attempt, used(100), input_parts=InputParts(fixed_prompt=5, task=5, images=5))
        run.call("solver", attempt, used(1000), input_parts=InputParts(tool_output=0.1, history=0.3))
        run.call("solver", attempt, used(7), input_parts=InputParts())
        run.call("solver", attempt, None, input_parts=InputParts(history=999))
    assert audit(tmp_path / "small")["arms"][0]["estimated_input"] == {
        "fixed_prompt": 34,
        "task": 33,
        "images": 33,
        "tool_output": 250,
        "history": 750,
        "unattributed": 7,
    }
    for arm in audit(example_run(tmp_path / "large", tasks=8, steps=False))["arms"]:
        assert sum(arm["estimated_input"].values()) == arm["input_tokens"]


def test_what_no_provider_said_is_null(tmp_path):
    with building(tmp_path) as run:
        run.attempt(
            run.arm(label="silent"), run.task("t"), usages=[None], self_report=SelfReport(input_tokens=5)
        )
        run.attempt(run.arm(label="unpriced"), "t", price=None)
    silent, unpriced = audit(tmp_path)["arms"]
    for key in ("input_tokens", "cached_tokens", "cost_usd", "tokens_per_attempt", "estimated_input"):
        assert silent[key] is None
    assert silent["self_report"]["input_tokens"]["gap"] is None
    for key in (
        "cost_usd",
        "costs",
        "cost_per_correct",
        "cost_per_attempt",
        "cache_saved_usd",
        "reasoning_tokens",
    ):
        assert unpriced[key] is None
    assert "$0.0" not in vialscope("audit", tmp_path).out


def test_new_prices_change_the_models_named_and_not_the_folder(eventful, tmp_path):
    before, stored = audit(eventful), (eventful / "run.db").read_bytes()
    prices = tmp_path / "prices.toml"
    prices.write_text(f'["{MODEL}"]\ninput = 1\noutput = 0\n["local/classifier"]\ninput = 10\noutput = 100\n')
    found = audit(eventful, "--prices", prices)
    assert found["repriced"] == ["local/classifier", MODEL]
    assert (found["arms"][0]["cost_usd"], found["arms"][0]["dearest"][0]["cost_usd"]) == pytest.approx(
        (0.024, 0.023)
    )
    assert (found["spend"]["classifier"]["cost_usd"], found["total"]["unpriced_calls"]) == (
        pytest.approx(0.014),
        0,
    )
    assert found["spend"]["judge"] == before["spend"]["judge"]
    assert (eventful / "run.db").read_bytes() == stored
    prices.write_text('["openai/misspelt"]\ninput = 1\noutput = 1\n')
    assert MODEL in vialscope("audit", eventful, "--prices", prices, expect=2).err


def test_a_gap_to_a_partial_count_is_only_a_bound(tmp_path):
    with building(tmp_path) as run:
        claim = SelfReport(input_tokens=1100)
        run.attempt(run.arm("codex"), run.task("t"), usages=[used(), None], self_report=claim)
    printed = vialscope("audit", tmp_path).out
    row = next(line for line in printed.splitlines() if ", input tokens" in line)
    assert row.split()[-4:] == ["1,100", "≥1,000", "≤100", "≤+10.0%"]
    assert "≤ at most" in " ".join(printed.split())


def test_an_audit_of_several_runs_counts_each_call_once_and_shows_its_rates(study, tmp_path):
    alone = vialscope("audit", study, "--format", "json").json()
    with building(shutil.copytree(study, tmp_path / "copy")) as run:
        run.now = lambda: 1.0
        run.attempt(run.arm("direct", label="c"), "t0", price=None, usages=[used(7, 0)])
    both = vialscope("audit", study, tmp_path / "copy", "--format", "json").json()
    assert both["total"]["input_tokens"] == alone["total"]["input_tokens"] + 7
    assert (both["shared_calls"], both["runs"]["run"]["calls"]) == (alone["total"]["calls"],) * 2
    assert {"run/a:loop", "copy/a:loop", "c:direct"} < {arm["arm"] for arm in both["arms"]}
    assert sum(rate["cost_usd"] or 0 for rate in both["rates"]) == pytest.approx(both["total"]["cost_usd"])
    rates = figures("rates", "audit", study)
    assert (rates[MODEL, "input"], rates[MODEL, "output"], rates["openai/other", "input"]) == (
        "2.0",
        "10.0",
        "",
    )
