"""Cache hits, wherever a provider reports them."""

import pytest

from vialscope.models.usage import usage_in


@pytest.mark.parametrize(
    "counts",
    [
        {"prompt_tokens": 1000, "completion_tokens": 10, "cached_tokens": 900},
        {"prompt_tokens": 1000, "completion_tokens": 10, "prompt_cache_hit_tokens": 900},
        {"input_tokens": 100, "output_tokens": 10, "cache_read_input_tokens": 900},
    ],
    ids=["moonshot", "deepseek", "an imitation of anthropic"],
)
def test_cached_tokens_are_counted_as_such(counts):
    usage = usage_in({"usage": counts})
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (1000, 900, 10)
