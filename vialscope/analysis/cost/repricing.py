"""A finished run's calls at other prices."""

from collections.abc import Iterable, Iterator, Mapping

from pydantic import JsonValue

from vialscope.errors import InputError
from vialscope.models.catalog import split_name
from vialscope.models.metering.prices import PriceBook
from vialscope.records import Call, Price


def new_prices(overrides: Mapping[str, JsonValue], models: Iterable[str]) -> dict[str, Price]:
    """For those of the run's models that a prices file names. The rest keep the prices they were run with."""
    book, called = PriceBook(overrides), sorted(models)
    named = {split_name(model) for model in overrides}
    prices = {model: price for model in called if split_name(model) in named and (price := book.price(model))}
    if called and not prices:
        raise InputError(f"the prices file names none of the run's models, which are: {', '.join(called)}")
    return prices


def repriced(calls: Iterable[Call], prices: Mapping[str, Price]) -> Iterator[Call]:
    for call in calls:
        if call.billed and (price := prices.get(call.model)):
            yield call.model_copy(update={"price": price, "cost_usd": call.usage and price.cost(call.usage)})
        else:
            yield call
