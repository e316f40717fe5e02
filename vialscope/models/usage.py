"""Token counts, from the shapes in which providers and litellm report them."""

from collections.abc import Mapping
from typing import Any

from vialscope.records import Usage

_ANTHROPIC_CACHE = {"cache_read_input_tokens", "cache_creation_input_tokens"}


def usage_in(reply: Mapping[str, Any]) -> Usage | None:
    """Of a whole reply in any of the four wire formats. None where it has no count that can be believed."""
    counts = reply.get("usage") or reply.get("usageMetadata") or {}
    try:
        if "promptTokenCount" in counts:
            usage = _gemini(counts)
        elif "prompt_tokens" in counts:
            usage = _openai(counts, "prompt_tokens", "completion_tokens")
        elif reply.get("type") == "message" or counts.keys() & _ANTHROPIC_CACHE:
            usage = _anthropic(counts)
        else:
            usage = _openai(counts, "input_tokens", "output_tokens")
    except (AttributeError, KeyError, TypeError, ValueError):
        return None
    # No request is empty, so a zero is a count that is missing.
    return usage if usage.input_tokens else None


def _openai(counts: Mapping[str, Any], given: str, made: str) -> Usage:
    cache = counts.get(f"{given}_details") or {}
    return Usage(
        input_tokens=counts[given],
        # Some servers leave reasoning out of the output, though it is in the total and on the bill.
        output_tokens=max(counts[made], (counts.get("total_tokens") or 0) - counts[given]),
        # Moonshot and DeepSeek have places of their own for it.
        cached_tokens=cache.get("cached_tokens")
        or counts.get("cached_tokens")
        or counts.get("prompt_cache_hit_tokens")
        or 0,
        cache_write_tokens=cache.get("cache_write_tokens") or cache.get("cache_creation_tokens") or 0,
        cache_write_1h_tokens=_kept_an_hour(cache.get("cache_creation_token_details")),
        reasoning_tokens=(counts.get(f"{made}_details") or {}).get("reasoning_tokens"),
    )


def _anthropic(counts: Mapping[str, Any]) -> Usage:
    cached, written = (
        counts.get("cache_read_input_tokens") or 0,
        counts.get("cache_creation_input_tokens") or 0,
    )
    return Usage(
        input_tokens=counts["input_tokens"] + cached + written,
        output_tokens=counts["output_tokens"],
        cached_tokens=cached,
        cache_write_tokens=written,
        cache_write_1h_tokens=_kept_an_hour(counts.get("cache_creation")),
        reasoning_tokens=(counts.get("output_tokens_details") or {}).get("thinking_tokens"),
    )


def _gemini(counts: Mapping[str, Any]) -> Usage:
    thoughts = counts.get("thoughtsTokenCount", 0)
    given = counts["promptTokenCount"] + counts.get("toolUsePromptTokenCount", 0)
    # Whether the candidates' count holds the thoughts has varied; the total always does.
    total = counts.get("totalTokenCount") or given + counts.get("candidatesTokenCount", 0) + thoughts
    return Usage(
        input_tokens=given,
        output_tokens=total - given,
        cached_tokens=counts.get("cachedContentTokenCount", 0),
        reasoning_tokens=thoughts,
    )


def _kept_an_hour(writes: Mapping[str, Any] | None) -> int:
    return (writes or {}).get("ephemeral_1h_input_tokens") or 0
