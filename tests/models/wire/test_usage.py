"""Usage and costs, wherever a provider reports them, and those that can't be true."""

import pytest

from vialscope.models.wire.registry import WIRES

COUNTS = {"prompt_tokens": 1000, "completion_tokens": 10}


def receipt(counts, wire="chat"):
    return WIRES[wire].read_receipt({"usage": counts})


@pytest.mark.parametrize(
    ("wire", "counts"),
    [
        ("chat", COUNTS | {"cached_tokens": 900}),
        ("chat", COUNTS | {"prompt_cache_hit_tokens": 900}),
        ("anthropic", {"input_tokens": 100, "output_tokens": 10, "cache_read_input_tokens": 900}),
    ],
    ids=["moonshot", "deepseek", "anthropic"],
)
def test_cached_tokens_are_counted_as_such(wire, counts):
    usage = receipt(counts, wire).usage
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (1000, 900, 10)


@pytest.mark.parametrize("total", [1010, 1510], ids=["outside the total too", "inside the total"])
def test_reasoning_that_is_left_out_of_the_output_is_counted(total):
    counts = COUNTS | {"total_tokens": total, "completion_tokens_details": {"reasoning_tokens": 500}}
    assert receipt(counts).usage.output_tokens == 510


@pytest.mark.parametrize(
    "odd",
    [
        {"prompt_tokens": 10**20},
        {"completion_tokens": 10**9},
        {"total_tokens": 1e400},
        {"prompt_tokens": 0},
        {"completion_tokens": -1},
        {"completion_tokens": "many"},
        {"cached_tokens": 1001},
        {"completion_tokens_details": {"reasoning_tokens": -5}},
    ],
    ids=str,
)
def test_impossible_usage_is_unknown(odd):
    assert receipt(COUNTS | odd).usage is None


@pytest.mark.parametrize(
    ("stated", "dollars"),
    [
        ({"cost": 0.0075, "is_byok": False}, 0.0075),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}, 5.25),
        ({"cost": 0.25, "is_byok": True}, None),
        ({"cost_in_usd_ticks": 75_000_000}, 0.0075),
        ({"cost": -1}, None),
        ({"cost": 10**400}, None),
        ({"cost": float("nan")}, None),
    ],
)
def test_a_stated_cost(stated, dollars):
    assert receipt(COUNTS | stated).stated_cost_usd == dollars
