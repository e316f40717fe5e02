"""Adding up ledger rows, part by part."""

import math
from collections import Counter

from vialscope.analysis.cost.money import Total, ratio, total_of
from vialscope.records import Call, InputParts, Record, Spend

UNATTRIBUTED = "unattributed"


class Costs(Record):
    input: float  # neither read from the cache nor written to it
    cached_input: float
    cache_write: float
    output: float  # reasoning included
    reasoning: float | None
    unsplit: float  # stated by the provider as one sum, for a model whose rates are unknown


class TokenBreakdown(Total):
    """Cached and cache-write tokens are part of the input, and reasoning tokens part of the output."""

    retries: int
    cached_tokens: int | None
    cache_write_tokens: int | None
    reasoning_tokens: int | None
    unknown_reasoning_calls: int  # with output, of which the provider didn't say how much was reasoning
    costs: Costs | None
    cache_hit_rate: float | None
    cache_saved_usd: float | None  # against paying the plain input rate throughout; can be negative


def unsplit(spend: Spend) -> TokenBreakdown:
    """Of imported answers, which give only sums."""
    parts = dict.fromkeys(TokenBreakdown.model_fields.keys() - Total.model_fields.keys())
    return TokenBreakdown.model_validate(parts | dict(total_of(spend), retries=0, unknown_reasoning_calls=0))


class Tally:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._dollars = dict.fromkeys([*Costs.model_fields, "cost_usd", "saved"], 0.0)
        self._origins = dict.fromkeys([*InputParts.model_fields, UNATTRIBUTED], 0.0)

    def add(self, call: Call) -> None:
        counts, usage = self._counts, call.usage
        counts["calls"] += 1
        counts["retries"] += call.retry > 0
        counts["unknown_usage_calls"] += call.usage_is_unknown
        counts["unpriced_calls"] += call.is_unpriced
        self._dollars["cost_usd"] += call.cost_usd or 0
        if not (usage and call.price):
            self._dollars["unsplit"] += call.cost_usd or 0
        if usage is None:
            return
        for name in (
            "input_tokens",
            "output_tokens",
            "cached_tokens",
            "cache_write_tokens",
            "reasoning_tokens",
        ):
            counts[name] += getattr(usage, name) or 0
        counts["unknown_reasoning_calls"] += usage.reasoning_tokens is None and usage.output_tokens > 0
        weights = vars(call.input_parts) if call.input_parts else {}
        whole = sum(weights.values())
        for origin, weight in weights.items() if whole else [(UNATTRIBUTED, 1)]:
            self._origins[origin] += usage.input_tokens * weight / (whole or 1)
        if price := call.price:
            parts = price.parts(usage)
            for name, dollars in parts.items():
                self._dollars[name] += dollars
            self._dollars["reasoning"] += (usage.reasoning_tokens or 0) * price.output / 1e6
            paid = parts["input"] + parts["cached_input"] + parts["cache_write"]
            self._dollars["saved"] += usage.input_tokens * price.input / 1e6 - paid

    def spend(self) -> Spend:
        counts = {name: self._counts[name] for name in Spend.model_fields if name != "cost_usd"}
        return Spend(**counts, cost_usd=self._dollars["cost_usd"])

    def breakdown(self) -> TokenBreakdown:
        counts, spend = self._counts, self.spend()
        known = spend.tokens_are_known
        reasoning_known = known and bool(counts["reasoning_tokens"] or not counts["unknown_reasoning_calls"])
        costs = Costs(**{name: self._dollars[name] for name in Costs.model_fields})
        return TokenBreakdown(
            **dict(total_of(spend)),
            retries=counts["retries"],
            cached_tokens=counts["cached_tokens"] if known else None,
            cache_write_tokens=counts["cache_write_tokens"] if known else None,
            reasoning_tokens=counts["reasoning_tokens"] if reasoning_known else None,
            unknown_reasoning_calls=counts["unknown_reasoning_calls"],
            costs=(costs if reasoning_known else costs.replace(reasoning=None))
            if spend.cost_is_known
            else None,
            cache_hit_rate=ratio(counts["cached_tokens"], counts["input_tokens"]),
            cache_saved_usd=self._dollars["saved"] if spend.cost_is_known else None,
        )

    def input_origins(self) -> dict[str, int] | None:
        """Whole tokens that add up to the metered input, by the largest remainders."""
        if not self.spend().tokens_are_known:
            return None
        tokens = {origin: math.floor(share) for origin, share in self._origins.items()}
        by_remainder = sorted(tokens, key=lambda origin: tokens[origin] - self._origins[origin])
        for origin in by_remainder[: self._counts["input_tokens"] - sum(tokens.values())]:
            tokens[origin] += 1
        return tokens
