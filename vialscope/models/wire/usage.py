"""Token counts and costs, from the shapes in which providers report them."""

from collections.abc import Callable, Mapping
from typing import Any

from vialscope.models.messages import Receipt
from vialscope.records import Usage

Counts = Mapping[str, Any]

_MAX_TOKENS = 20_000_000  # twice the longest context that any model has
_MAX_DOLLARS = 10_000
_XAI_TICKS_PER_DOLLAR = 1e10


def openai_receipt(body: Counts) -> Receipt:
    counts = mapping(body.get("usage"))
    return Receipt(
        usage=believable(_openai_usage, counts),
        served_model=word(body.get("model")),
        served_tier=tier(body.get("service_tier")),
        stated_cost_usd=_stated_cost(counts),
    )


def written_usage(usage: Usage, input_name: str, output_name: str) -> dict[str, Any]:
    """As OpenAI reports it, under chat's names or Responses'."""
    return {
        f"{input_name}_tokens": usage.input_tokens,
        f"{output_name}_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        f"{input_name}_tokens_details": {"cached_tokens": usage.cached_tokens},
        f"{output_name}_tokens_details": {"reasoning_tokens": usage.reasoning_tokens or 0},
    }


def believable(read: Callable[[Counts], Usage], counts: Counts) -> Usage | None:
    """None where counts are missing, or can't be true."""
    try:
        usage = read(counts)
    except (AttributeError, KeyError, TypeError, ValueError):
        return None
    is_possible = (
        0 < usage.input_tokens <= _MAX_TOKENS  # no request is empty
        and 0 <= (usage.reasoning_tokens or 0) <= usage.output_tokens <= _MAX_TOKENS
        and usage.cached_tokens + usage.cache_write_tokens <= usage.input_tokens
        and usage.cache_write_1h_tokens <= usage.cache_write_tokens
    )
    return usage if is_possible else None


def mapping(value: Any) -> Counts:
    return value if isinstance(value, dict) else {}


def word(value: Any) -> str | None:
    return value[:200] or None if isinstance(value, str) else None


def tier(value: Any) -> str | None:
    name = (word(value) or "").lower().removeprefix("service_tier_").removeprefix("on_demand_")
    return "default" if name in ("standard", "on_demand") else None if "unspecified" in name else name or None


def _openai_usage(counts: Counts) -> Usage:
    """Chat's counts or Responses'."""
    is_chat = "prompt_tokens" in counts
    input_key, output_key = (
        ("prompt_tokens", "completion_tokens") if is_chat else ("input_tokens", "output_tokens")
    )
    cache = counts.get(f"{input_key}_details") or {}
    reasoning = (counts.get(f"{output_key}_details") or {}).get(
        "reasoning_tokens", counts.get("reasoning_tokens")
    )
    # Some servers leave reasoning out of the output, and some out of the total too, though it is on the bill.
    output = max(counts[output_key], (counts.get("total_tokens") or 0) - counts[input_key])
    return Usage(
        input_tokens=counts[input_key],
        output_tokens=output + reasoning if (reasoning or 0) > output else output,
        # Moonshot and DeepSeek have places of their own for it.
        cached_tokens=cache.get("cached_tokens")
        or counts.get("cached_tokens")
        or counts.get("prompt_cache_hit_tokens")
        or 0,
        cache_write_tokens=cache.get("cache_write_tokens") or cache.get("cache_creation_tokens") or 0,
        cache_write_1h_tokens=_one_hour_writes(cache.get("cache_creation_token_details")),
        reasoning_tokens=reasoning,
    )


def anthropic_usage(counts: Counts) -> Usage:
    # Where the provider ran the model more than once, the outer counts leave some of that out.
    passes = counts.get("iterations") or [counts]
    cached = sum(each.get("cache_read_input_tokens") or 0 for each in passes)
    written = sum(each.get("cache_creation_input_tokens") or 0 for each in passes)
    return Usage(
        input_tokens=sum(each["input_tokens"] for each in passes) + cached + written,
        output_tokens=sum(each["output_tokens"] for each in passes),
        cached_tokens=cached,
        cache_write_tokens=written,
        cache_write_1h_tokens=sum(_one_hour_writes(each.get("cache_creation")) for each in passes),
        reasoning_tokens=(counts.get("output_tokens_details") or {}).get("thinking_tokens"),
    )


def gemini_usage(counts: Counts) -> Usage:
    thoughts = counts.get("thoughtsTokenCount", 0)
    prompt = counts["promptTokenCount"] + counts.get("toolUsePromptTokenCount", 0)
    # Whether the candidates' count holds the thoughts has varied; the total always does.
    total = counts.get("totalTokenCount") or prompt + counts.get("candidatesTokenCount", 0) + thoughts
    return Usage(
        input_tokens=prompt,
        output_tokens=total - prompt,
        cached_tokens=counts.get("cachedContentTokenCount", 0),
        reasoning_tokens=thoughts,
    )


def _one_hour_writes(writes: Counts | None) -> int:
    return (writes or {}).get("ephemeral_1h_input_tokens") or 0


def _stated_cost(counts: Counts) -> float | None:
    match counts:
        # With the user's own key at OpenRouter, `cost` is only its fee.
        case {"is_byok": True, "cost": int() | float() as fee}:
            upstream = mapping(counts.get("cost_details")).get("upstream_inference_cost")
            dollars = fee + upstream if isinstance(upstream, int | float) else -1
        case {"cost": int() | float() as dollars}:
            pass
        case {"cost_in_usd_ticks": int(ticks)} if ticks < _MAX_DOLLARS * _XAI_TICKS_PER_DOLLAR:
            dollars = ticks / _XAI_TICKS_PER_DOLLAR
        case _:
            return None
    return float(dollars) if 0 <= dollars <= _MAX_DOLLARS else None
