import json
import subprocess
import sys

import pytest

from vialscope.errors import InputError
from vialscope.models.catalog import retirement, split_name
from vialscope.models.metering.prices import PriceBook, Service, read_prices
from vialscope.models.transport.litellm_loader import load_litellm
from vialscope.records import Price

PRICED = [
    "gpt-5.6-sol",
    "openai/gpt-5",
    "claude-opus-5",
    "anthropic/claude-sonnet-4-5",
    "gemini/gemini-3.1-pro-preview",
    "gemini/gemini-3.7-flash",
    "vertex_ai/gemini-3.1-pro-preview",
    "xai/grok-4.6",
    "moonshot/kimi-k3",
    "novita/zai-org/glm-4.6v",
    "minimax/MiniMax-M3",
    "mistral/mistral-medium-3.5",
    "meta/muse-spark-1.2",
    "azure/gpt-4o",
    "bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0",
]


@pytest.mark.parametrize("model", PRICED)
def test_names_resolve_as_in_litellm(model):
    theirs, ours = load_litellm().get_model_info(model), PriceBook().price(model)
    assert ours.input == pytest.approx(theirs["input_cost_per_token"] * 1e6)
    assert ours.output == pytest.approx(theirs["output_cost_per_token"] * 1e6)


def test_the_api_is_no_part_of_a_name():
    assert split_name("openai/responses/gpt-5") == split_name("gpt-5") == ("openai", "gpt-5")
    assert PriceBook().price("openai/responses/gpt-5") == PriceBook().price("gpt-5") is not None


@pytest.mark.parametrize(
    "model",
    [
        "openai/my-vlm",
        "gpt-5-tuned",
        "anthropic/claude-opus-99",
        "hosted_vllm/gpt-4o",
        "ollama/llama3",
        "",
        "a/",
    ],
)
def test_an_unknown_or_self_hosted_model_is_unpriced(model):
    assert PriceBook().price(model) is None


def test_tiers_and_surcharges():
    price = PriceBook().price
    assert [price("gemini/gemini-3.1-pro-preview", tokens).output for tokens in (200_000, 200_001)] == [
        12,
        18,
    ]
    assert price("gpt-5.6-sol", 300_000, Service("flex")).input == 5
    assert price("gpt-5.6-sol", 0, Service("priority")).input == 10
    assert price("claude-opus-5", 0, Service(surcharges=("fast",))).output == 50
    assert price("claude-opus-5").cache_write_1h == 10


def test_deprecation():
    assert "2026-11-30" in retirement("anthropic/claude-sonnet-4-5")
    assert retirement("openai/my-vlm") is None


def test_a_file_as_saved_on_windows_overrides_the_table(tmp_path):
    path = tmp_path / "prices.toml"
    path.write_bytes(
        b'\xef\xbb\xbf["gpt-5"]\r\ninput = 2\r\noutput = 10.0\r\n["openai/own"]\r\ninput=0\r\noutput=0\r\n'
    )
    book = PriceBook(json.loads(json.dumps(read_prices(path))))
    assert book.price("openai/responses/gpt-5", 10**6) == Price(
        input=2, output=10, cached_input=2, cache_write=2
    )
    assert book.price("openai/own").output == 0


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[openai/own]\ninput = 1", "in quotes"),
        ("[gpt-5.6-sol]\ninput = 1\noutput = 1", "in quotes"),
        ("input = 1\noutput = 1", "must be a table"),
        ("[own]\ninput = 1", "needs output"),
        ("[own]\ninput = 1\noutput = 1\ncached = 1", "no rate named 'cached'"),
        ("[own]\ninput = -1\noutput = 1", "input of own"),
        ("[own]\ninput = 1\noutput = '$2'", "output of own"),
        ("[own]\ninput = 1\noutput = nan", "output of own"),
        ("[own]\ninput = true\noutput = 1", "input of own"),
        ("", "no prices"),
    ],
)
def test_a_wrong_file_is_explained(tmp_path, text, complaint):
    (path := tmp_path / "prices.toml").write_text(text)
    with pytest.raises(InputError, match=f"prices.toml.*{complaint}"):
        read_prices(path)


def test_prices_and_the_meter_do_not_import_litellm():
    program = (
        "import sys, vialscope.models.pool, vialscope.models.metering.prices as prices;"
        "print(prices.PriceBook().price('gpt-5').output, 'litellm' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "10.0 False\n"
