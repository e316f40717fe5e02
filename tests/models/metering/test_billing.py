"""The bill follows what the reply says was served."""

import pytest

from tests.support.metering import ask, metered
from tests.support.provider.script import Say, Tokens
from vialscope.analysis.cost.ledger import Tally
from vialscope.analysis.cost.repricing import repriced
from vialscope.models.messages import Receipt
from vialscope.models.metering import billing
from vialscope.models.metering.account import Account
from vialscope.models.metering.billing import Billing
from vialscope.models.metering.budget import BudgetError
from vialscope.models.metering.prices import PriceBook
from vialscope.models.spec import ModelSpec
from vialscope.records import Call, Price, Usage

USAGE = Usage(input_tokens=1000, output_tokens=100)
SOL, OPUS, GEMINI = "gpt-5.6-sol", "claude-opus-5", "gemini/gemini-3.1-pro-preview"


def billed(model, sent=None, outcome="ok", usage=USAGE, spec=None, prices=None, **said):
    call = Call(role="solver", model=model, started_at=0, parameters=sent or {}, outcome=outcome, usage=usage)
    return Billing(ModelSpec(model=model, **spec or {}), PriceBook(prices)).bill(
        call, Receipt(usage=usage, **said)
    )


@pytest.mark.parametrize(
    ("model", "sent", "said", "dollars"),
    [
        (SOL, {}, {}, 0.008),
        (SOL, {"service_tier": "fast"}, {"served_tier": "priority"}, 0.016),
        (SOL, {"service_tier": "fast"}, {}, 0.016),
        (SOL, {"service_tier": "priority"}, {"served_tier": "default"}, 0.008),
        (SOL, {"service_tier": "auto"}, {"served_tier": "flex"}, 0.004),
        (GEMINI, {}, {"served_tier": "flex"}, 0.0016),
        (GEMINI, {"serviceTier": "FLEX"}, {}, 0.0016),
        (OPUS, {}, {"region": "us"}, 0.00825),
        (OPUS, {"speed": "fast"}, {"speed": "standard", "region": "global"}, 0.0075),
        (OPUS, {"speed": "fast"}, {"speed": "fast"}, 0.015),
    ],
)
def test_the_tier_speed_and_region_that_were_served(model, sent, said, dollars):
    assert billed(model, sent, **said).cost_usd == pytest.approx(dollars)


def test_a_regional_endpoint_costs_more(monkeypatch):
    assert billed(SOL, spec={"endpoint": "https://eu.api.openai.com/v1"}).cost_usd == pytest.approx(0.0088)
    for location, dollars in [("global", 0.0075), ("europe-west1", 0.00825)]:
        monkeypatch.setenv("VERTEXAI_LOCATION", location)
        assert billed(f"vertex_ai/{OPUS}").cost_usd == pytest.approx(dollars)


def test_a_deployment_takes_its_base_models_price():
    assert billed("azure/ours").cost_usd is None
    assert billed("azure/ours", spec={"base_model": SOL}).price == PriceBook().price(f"azure/{SOL}")
    own = {SOL: {"input": 1, "output": 0}}
    assert billed("azure/ours", spec={"base_model": SOL}, prices=own).cost_usd == 0.001


@pytest.mark.parametrize(
    "model", ["openrouter/anthropic/not-in-the-table", "openrouter/deepseek/deepseek-v4-pro"]
)
def test_a_stated_cost_is_the_cost_and_the_audits_parts_add_up_to_it(model):
    call = billed(model, stated_cost_usd=0.0075)
    parts = Tally.of(call).breakdown().costs.model_dump(exclude={"reasoning"})
    assert (call.cost_usd, call.budget_usd, call.is_unpriced) == (0.0075, 0.0075, False)
    assert sum(parts.values()) == pytest.approx(0.0075)


@pytest.mark.parametrize(
    ("model", "category", "output_tokens", "dollars"),
    [
        (OPUS, "general_harms", 0, 0),
        (OPUS, None, 0, 0),
        (OPUS, "bio", 0, 0.005),
        (OPUS, "reasoning_extraction", 0, 0.005),
        (OPUS, "cyber", 100, 0.0075),
        (SOL, None, 0, 0.005),
    ],
)
def test_a_refusal_costs_what_its_provider_charges_at_any_prices(model, category, output_tokens, dollars):
    usage = USAGE.replace(output_tokens=output_tokens)
    call = billed(model, outcome="refused", usage=usage, refusal_category=category)
    [again] = repriced([call], {model: Price(input=1, output=1, cached_input=1, cache_write=1)})
    assert (call.cost_usd, again.cost_usd > 0) == (pytest.approx(dollars), dollars > 0)


@pytest.mark.parametrize(
    ("host", "counted"),
    [
        *[(host, 0) for host in ("localhost", "127.0.0.1", "[::1]", "192.168.1.5", "gpu-7", "mac.local")],
        *[(host, 0.0225) for host in ("vlm.example.org", "8.8.8.8")],
    ],
)
def test_an_unpriced_model_counts_against_the_budget_unless_it_is_local(host, counted):
    call = billed("openai/my-vlm", spec={"endpoint": f"http://{host}:8000/v1"})
    assert (call.cost_usd, call.is_unpriced, call.budget_usd) == (None, True, pytest.approx(counted))


async def test_an_assumed_price_stops_the_run_and_never_limits_an_attempt(tmp_path, monkeypatch):
    monkeypatch.setattr(billing, "_is_private", lambda host: False)
    async with metered(tmp_path, monkeypatch, max_cost_usd=25) as rig:
        rig.provider.script = lambda request: Say("4", usage=Tokens(input=100_000, output=100_000))
        model, account = rig.model("openai/my-vlm"), Account("solver", max_cost_usd=1)
        for _ in range(3):
            await ask(model, account)
        with pytest.raises(BudgetError, match=r"\$27.00 counted"):
            await ask(model, account)
        assert {call.cost_usd for call in rig.calls} == {None}
