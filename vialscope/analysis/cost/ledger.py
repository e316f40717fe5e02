"""Adding up ledger rows, part by part."""

import math
import operator
from typing import NamedTuple

from vialscope.analysis.cost.money import Total, ratio, total_of
from vialscope.records import Call, InputParts, Price, Record, Spend, Usage

UNATTRIBUTED = "unattributed"

_NO_USAGE = Usage(input_tokens=0, output_tokens=0)
_NO_PRICE = Price(input=0, output=0, cached_input=0, cache_write=0)


class Costs(Record):
    input: float  # neither read from the cache nor written to it
    cached_input: float
    cache_write: float
    output: float  # reasoning included
    reasoning: float | None
    unsplit: float  # stated by the provider as one sum, for a model whose rates are unknown


class TokenBreakdown(Total):
    """Cached and cache-write tokens are part of the input, and reasoning tokens part of the output."""

    retries: int = 0
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    unknown_reasoning_calls: int = 0  # with output, of which the provider didn't say how much was reasoning
    costs: Costs | None = None
    cache_hit_rate: float | None = None
    cache_saved_usd: float | None = None  # against paying the plain input rate throughout; can be negative


class Tally(NamedTuple):
    """Sums over some calls. It is a tuple, since an audit adds each call to five of them."""

    calls: int = 0
    retries: int = 0
    unknown_usage_calls: int = 0
    unpriced_calls: int = 0
    unknown_reasoning_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    cost_usd: float = 0
    cache_saved_usd: float = 0
    # The parts of the cost, as in `Costs`:
    input: float = 0
    cached_input: float = 0
    cache_write: float = 0
    output: float = 0
    reasoning: float = 0
    unsplit: float = 0

    @classmethod
    def of(cls, call: Call) -> "Tally":
        usage, price, cost = call.usage or _NO_USAGE, call.price or _NO_PRICE, call.cost_usd or 0
        parts = price.parts(usage)
        paid_for_input = parts["input"] + parts["cached_input"] + parts["cache_write"]
        return cls(
            calls=1,
            retries=call.retry > 0,
            unknown_usage_calls=call.usage_is_unknown,
            unpriced_calls=call.is_unpriced,
            unknown_reasoning_calls=usage.reasoning_tokens is None and usage.output_tokens > 0,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cached_tokens=usage.cached_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            reasoning_tokens=usage.reasoning_tokens or 0,
            cost_usd=cost,
            cache_saved_usd=usage.input_tokens * price.input / 1e6 - paid_for_input,
            **parts,
            reasoning=(usage.reasoning_tokens or 0) * price.output / 1e6,
            unsplit=0 if call.usage and call.price else cost,
        )

    def __add__(self, other: "Tally") -> "Tally":  # type: ignore[override]
        return Tally._make(map(operator.add, self, other))

    def spend(self) -> Spend:
        return Spend(**{name: getattr(self, name, 0) for name in Spend.model_fields})

    def breakdown(self) -> TokenBreakdown:
        spend = self.spend()
        known = spend.tokens_are_known
        reasoning_known = known and bool(self.reasoning_tokens or not self.unknown_reasoning_calls)
        costs = Costs(**{name: getattr(self, name) for name in Costs.model_fields})
        costs = costs if reasoning_known else costs.replace(reasoning=None)
        return TokenBreakdown(
            **dict(total_of(spend)),
            retries=self.retries,
            cached_tokens=self.cached_tokens if known else None,
            cache_write_tokens=self.cache_write_tokens if known else None,
            reasoning_tokens=self.reasoning_tokens if reasoning_known else None,
            unknown_reasoning_calls=self.unknown_reasoning_calls,
            costs=costs if spend.cost_is_known else None,
            cache_hit_rate=ratio(self.cached_tokens, self.input_tokens),
            cache_saved_usd=self.cache_saved_usd if spend.cost_is_known else None,
        )


class InputOrigins:
    """Metered input tokens, split call by call in the proportions that were estimated for its request."""

    def __init__(self) -> None:
        self._shares = dict.fromkeys([*InputParts.model_fields, UNATTRIBUTED], 0.0)

    def add(self, call: Call) -> None:
        tokens = call.usage.input_tokens if call.usage else 0
        weights = vars(call.input_parts) if call.input_parts else {}
        whole = sum(weights.values())
        for origin, weight in weights.items() if whole else [(UNATTRIBUTED, 1)]:
            self._shares[origin] += tokens * weight / (whole or 1)

    def rounded(self, metered: int) -> dict[str, int]:
        """Whole tokens that add up to the metered input, by the largest remainders."""
        tokens = {origin: math.floor(share) for origin, share in self._shares.items()}
        by_remainder = sorted(tokens, key=lambda origin: tokens[origin] - self._shares[origin])
        for origin in by_remainder[: metered - sum(tokens.values())]:
            tokens[origin] += 1
        return tokens
