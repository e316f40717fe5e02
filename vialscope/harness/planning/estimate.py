"""A rough cost range for a plan, from no calls at all."""

from dataclasses import dataclass

from vialscope.harness.planning.plan import PlannedAttempt
from vialscope.models.metering.prices import PriceBook
from vialscope.records import Usage

Range = tuple[float, float]


@dataclass(frozen=True)
class _Appetite:
    """Tokens an attempt, frugal and greedy, with images aside."""

    frugal: Usage
    greedy: Usage


# Guesses, sized to the VIALS paper: a few thousand tokens a direct attempt, and up to 1.6M with an agent.
_DIRECT = _Appetite(Usage(input_tokens=300, output_tokens=200), Usage(input_tokens=600, output_tokens=12_000))
_LOOP = _Appetite(
    Usage(input_tokens=5_000, output_tokens=500),
    Usage(input_tokens=400_000, cached_tokens=300_000, output_tokens=20_000),
)
_PROGRAM = _Appetite(
    Usage(input_tokens=40_000, cached_tokens=25_000, output_tokens=800),
    Usage(input_tokens=1_600_000, cached_tokens=1_300_000, output_tokens=40_000),
)
_JUDGE = _Appetite(Usage(input_tokens=700, output_tokens=60), Usage(input_tokens=1_200, output_tokens=1_500))
_TOKENS_AN_IMAGE = (300, 3_000)


def attempt_cost(planned: PlannedAttempt, prices: PriceBook) -> Range | None:
    """None where the model is unpriced."""
    arm = planned.arm_plan.arm
    appetite = {"direct": _DIRECT, "loop": _LOOP}.get(arm.agent, _PROGRAM)
    cost = _cost(appetite, arm.model, prices, images=len(planned.presented.question.images))
    if cost is None or arm.limits.max_cost_usd is None:
        return cost
    return cost[0], max(cost[0], min(cost[1], arm.limits.max_cost_usd))


def verdict_cost(judge: str, prices: PriceBook) -> Range | None:
    return _cost(_JUDGE, judge, prices, images=0)


def _cost(appetite: _Appetite, model: str, prices: PriceBook, images: int) -> Range | None:
    price = prices.price(model)
    if price is None:
        return None
    low, high = (images * tokens * price.input / 1e6 for tokens in _TOKENS_AN_IMAGE)
    return price.cost(appetite.frugal) + low, price.cost(appetite.greedy) + high
