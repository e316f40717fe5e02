"""Where what a provider says of a call meets the prices."""

from vialscope.models.messages import Receipt
from vialscope.models.metering.prices import PriceBook
from vialscope.models.spec import ModelSpec
from vialscope.records import Call


def bill(call: Call, receipt: Receipt, spec: ModelSpec, prices: PriceBook) -> Call:
    """An ended call, with its price and cost in place of the estimates made before it was sent."""
    usage = receipt.usage
    if usage and (usage.input_tokens or usage.output_tokens):
        price = prices.price(spec.model, usage.input_tokens, call.parameters)
        cost = price.cost(usage) if price else None
        counted = max(call.budget_usd, cost or 0) if usage.partial else cost or 0
        return call.replace(price=price, cost_usd=cost, budget_usd=counted)
    return call.replace(cost_usd=0.0, budget_usd=0.0) if usage and not usage.partial else call
