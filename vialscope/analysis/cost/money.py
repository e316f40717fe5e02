"""Sums of tokens and dollars, and their bounds where some calls' usage or price is unknown."""

from collections.abc import Iterable
from operator import attrgetter

from pydantic import Field

from vialscope.formatting import Bound
from vialscope.records import Record, Spend

_MOST_UNCOSTED = 0.1  # of an arm's calls


def add_up(spends: Iterable[Spend]) -> Spend:
    listed = list(spends)
    return Spend(**{name: sum(map(attrgetter(name), listed)) for name in Spend.model_fields})


def tokens_of(spend: Spend) -> int | None:
    return spend.input_tokens + spend.output_tokens if spend.tokens_are_known else None


def cost_of(spend: Spend) -> float | None:
    return spend.cost_usd if spend.cost_is_known else None


def cost_is_mostly_known(spend: Spend) -> bool:
    """Whether the cost can be compared with others. A sum that lacks many calls would pass for cheap."""
    return spend.uncosted_calls <= _MOST_UNCOSTED * spend.calls


def tokens_bound(spend: Spend) -> Bound | None:
    return "at_least" if spend.unknown_usage_calls else None


def cost_bound(spend: Spend) -> Bound | None:
    return "at_least" if spend.uncosted_calls else None


def ratio(top: float | None, bottom: float | None) -> float | None:
    return top / bottom if top is not None and bottom else None


def ratio_bound(top: Bound | None, bottom: Bound | None) -> Bound | None:
    if bottom:
        return "uncertain" if top else "at_most"
    return top


class Total(Record):
    """A `Spend` for publication: a sum of which nothing is known is null."""

    calls: int
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    unknown_usage_calls: int
    unpriced_calls: int
    stated_cost_calls: int = Field(0, exclude=True)

    @property
    def spend(self) -> Spend:
        return Spend(**{name: getattr(self, name) or 0 for name in Spend.model_fields})


def total_of(spend: Spend) -> Total:
    return Total(
        calls=spend.calls,
        input_tokens=spend.input_tokens if spend.tokens_are_known else None,
        output_tokens=spend.output_tokens if spend.tokens_are_known else None,
        cost_usd=cost_of(spend),
        unknown_usage_calls=spend.unknown_usage_calls,
        unpriced_calls=spend.unpriced_calls,
        stated_cost_calls=spend.stated_cost_calls,
    )
